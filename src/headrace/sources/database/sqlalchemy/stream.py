"""One table, view or query, whose whole result is in the spool."""

from collections.abc import Iterator, Mapping, Sequence

from headrace.contracts.ledger import Ledger
from headrace.contracts.parts import Part, digest
from headrace.contracts.streams import Listing, Note, Piece, Rows, Stream
from headrace.errors import HeadraceError
from headrace.sources.database.column_choice import ColumnChoice
from headrace.sources.database.sqlalchemy.spool import Result
from headrace.sources.database.table_choice import Chosen

_WHOLE = "the whole result"


class SpooledStream(Stream):
    """`Reading` fills in the rest. Arrow is imported only for a stream that is listed, as its fingerprint is new."""

    columns: ColumnChoice
    result: Result
    key: tuple[str, ...] = ()
    is_referenced = False
    error: HeadraceError | None = None

    def __init__(self, chosen: Chosen, is_forced: bool) -> None:
        self.table, self.info, self.before = chosen
        self._earlier_kinds = {} if is_forced else self.before.get("kinds", {})

    def fingerprint(self) -> str:
        if self.error:
            return ""
        result = self.result
        return digest(result.names, result.types, result.batches.digest, self.key, self.columns.state)

    def listing(self, ledger: Ledger, known: Mapping[str, Part]) -> Listing:
        if self.error:
            raise self.error
        from headrace.sources.database.sqlalchemy.conversion import Conversion

        rules, notes, key = self.columns.rules, self.columns.notes, self.key
        self._conversion = conversion = Conversion(self.result, rules.hash, self._earlier_kinds)
        if key and (fault := conversion.fault_of_key(key)):
            notes, key = [*notes, f"It gets no primary key, as ({', '.join(key)}) {fault}."], ()
        fingerprint = digest(conversion.identity, rules.hash, key, self.result.batches.digest)
        return Listing(
            [Part(_WHOLE, fingerprint)],
            self.columns.state | {"kinds": conversion.state},
            notes=notes,
            rules=rules,
            key=key,
            is_referenced=self.is_referenced,
        )

    def read(self, parts: Sequence[Part], *, remote: bool) -> Iterator[Piece]:
        way_on = "Declare one in `columns`" + ", in a pipeline for this table alone" * bool(self.info.name)
        for name in self._conversion.mixed_columns:
            yield Note(f"{name} is text, since no other type holds all its values. {way_on}.")
        for table in self._conversion.tables():
            yield Rows(table, parts[0].id)
