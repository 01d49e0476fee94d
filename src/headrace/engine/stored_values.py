"""What a change of `exclude`, `include`, `hash` or its key means for the values that are stored already."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from headrace.contracts.column_rules import HASH_KEY, ColumnRules, Rule, key_digest
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger, LoadState
from headrace.contracts.names import no_such_column
from headrace.destinations.base import Destination, Mask
from headrace.engine.commit import committing
from headrace.errors import nearest
from headrace.warehouse import ledger as ledgers
from headrace.warehouse import rejects
from headrace.warehouse.runs import forget_profiles


def new_masks(last: LoadState, rules: ColumnRules) -> dict[str, Mask]:
    """By header, what the rules hide in the last load's columns that they did not then."""
    if not rules.options:
        return {}
    now, before = Rule.of(rules), Rule.of(ColumnRules(**last.rules))
    once = Rule.of(ColumnRules(hash=tuple(last.once_hashed)))
    labels = {header: (header, name) for header, name in last.names.items() if name}
    masks = {header: _mask(rules, now.at(at), before.at(at), bool(once.at(at).names)) for header, at in labels.items()}
    return {header: mask for header, mask in masks.items() if mask}


def rules_state(last: LoadState, rules: ColumnRules, *, keeps_rows: bool) -> dict[str, Any]:
    """What the LoadState is to say of the rules, once the stored rows follow them."""
    once_hashed = sorted({*last.once_hashed, *rules.hash}) if keeps_rows else []
    return {"rules": rules._asdict(), "hash_key": key_digest() if rules.hash else "", "once_hashed": once_hashed}


def has_new_key(last: LoadState, rules: ColumnRules) -> bool:
    return bool(rules.hash and last.hash_key) and last.hash_key != key_digest()


def guard_key(context: Context, ledger: Ledger) -> None:
    if not context.options.force:
        context.guard(
            f"{HASH_KEY} has changed, so new digests would not match those in {ledger.destination}.",
            "Put the earlier key back or, to hash what the source still has under the new one, run once with --force.",
        )
    elif not context.mode.equals_source:
        context.note(f"Rows that the source no longer has, and calls that were waiting, stay under the old {HASH_KEY}.")


def forget_values(context: Context, ledger: Ledger, headers: list[str]) -> None:
    """Take these columns out of the stored rejects and profiles."""
    if headers:
        rejects.withhold(context.cursor, ledger.id, headers)
        forget_profiles(context.cursor, context.owner, [ledger.last_load.names[header] for header in headers])


def protect_unloaded(context: Context, into: Destination, address: str, ledger: Ledger, rules: ColumnRules) -> None:
    """For a destination that this run has not loaded, as the source no longer has its rows."""
    last = ledger.last_load
    masks = new_masks(last, rules)
    if not masks and not has_new_key(last, rules):
        return
    _require_included(last.names, rules)
    with committing(context, address, [ledger], [ledger]) as generation:
        memory = into.protect(context, ledger, {last.names[header]: mask for header, mask in masks.items()})
        forget_values(context, ledger, list(masks))
        last = replace(last, destination=memory, **rules_state(last, rules, keeps_rows=True))
        ledgers.write_ledgers(context.cursor, [ledgers.Entry(replace(ledger, generation=generation, last_load=last))])


def _require_included(names: Mapping[str, str], rules: ColumnRules) -> None:
    """No rows have been read to show a misspelling, which would drop the column that was meant."""
    rule = Rule.of(rules)
    known = {each.text for header, name in names.items() for each in rule.at((header, name)).names}
    for name in (each for each in rules.include if each not in known):
        raise no_such_column(name, nearest(name, filter(None, names.values())), "include")


def _mask(rules: ColumnRules, now: Rule, before: Rule, was_once_hashed: bool) -> Mask | None:
    """What a column's rule hides that it did not before."""
    if before.is_dropped:
        return None
    if now.is_dropped:
        return Mask("exclude" if now.is_excluded else "include")
    named_now, named_before = ({(name.option, name.rest) for name in rule.names} for rule in (now, before))
    options = [option for option, _ in sorted(named_now - named_before) if option != "include"]
    includes_less = before.is_included or any(option == "include" for option, _ in named_before - named_now)
    if includes_less and not now.is_included:
        options.append("include")
    if before.is_hashed or not options:
        return None
    change = partial(_masked, rules, now.after_hashing(before.hashed_paths), was_once_hashed)
    return Mask(options[0], change, now.is_hashed)


def _masked(rules: ColumnRules, rule: Rule, keeps_digests: bool, values: list[str], sql: str) -> list[str | None]:
    import pyarrow as pa

    from headrace.arrow.masking import Masking
    from headrace.arrow.types import text_field

    field = text_field("", "jsonb" if sql == "jsonb" else "text")
    return Masking(rules, keeps_digests=keeps_digests).values(field, pa.array(values, pa.string()), rule).to_pylist()
