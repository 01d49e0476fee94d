"""The Transform stage: the user's function, if there is one, and then the rows that the destination cannot take."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.batches import data_schema, even_batches, reject_rows
from headrace.basics.errors import HeadraceError, nearest
from headrace.basics.functions import rowwise
from headrace.basics.parallel import Done
from headrace.basics.types import unify
from headrace.graph.checkpoint import Checkpoint, Writer, schema_from_text, schema_to_text
from headrace.graph.plan import Plan


def transform(plan: Plan, validated: Checkpoint, out: Writer) -> None:
    required = plan.spec.into.required_columns()
    if plan.spec.transform is None and not required:
        for entry in validated.entries:
            out.link(validated, entry)
    else:
        for batch in even_batches(_transformed(plan, validated)):
            for name in required:
                missing = batch[name].is_null() if name in batch.schema.names else pa.repeat(True, len(batch))
                if pc.any(missing).as_py():
                    out.reject(reject_rows(batch.filter(missing), f"the key {name} is missing"))
                    batch = batch.filter(pc.invert(missing))
            out.add(batch)
    schema = unify(data_schema(each) for each in out.schemas)
    for name in required:
        if schema.names and name not in schema.names:
            raise HeadraceError(f"The rows have no column {name}, which is their key.", nearest(name, schema.names))
    out.facts.update(schema=schema_to_text(schema))


def _transformed(plan: Plan, validated: Checkpoint) -> Iterator[pa.Table]:
    function = plan.spec.transform
    if function is None or not validated.entries:
        yield from validated.batches()
        return
    from headrace.transforms import Transformer

    transformer = Transformer(function, schema_from_text(validated.facts["schema"]))
    if not isinstance(function, rowwise):
        plan.context.progress.show(f"transforming {validated.rows:,} rows")
        yield transformer.whole(validated.batches())
    elif validated.rows:
        rows = 0
        for batch in plan.workers.run_then(
            (Done(batch) for batch in validated.batches() if len(batch)), transformer.rowwise
        ):
            plan.context.progress.show(f"transforming, {(rows := rows + len(batch)):,} rows")
            yield batch
    elif plan.replaced is None or plan.starts_over:
        with suppress(HeadraceError):  # only the columns are wanted, and few functions are written for no rows
            yield transformer.rowwise(next(validated.batches()))
