"""Making what is stored already follow `exclude`, `include`, `hash` and its key, when those change."""

from dataclasses import replace
from functools import partial

from headrace.contracts.column_rules import HASH_KEY, ColumnRules, Rule, key_digest
from headrace.contracts.context import Context
from headrace.contracts.ledger import Ledger
from headrace.destinations.base import Mask
from headrace.engine.commit import committing
from headrace.pipeline.spec import Spec
from headrace.warehouse import ledger as ledgers
from headrace.warehouse import rejects
from headrace.warehouse.runs import forget_profiles


def protect_stored(spec: Spec, context: Context, address: str, ledger: Ledger, *, has_left: bool) -> Ledger:
    """Reach the ledger's rows, rejects and profiles, also where the source no longer has them. Returns the ledger."""
    last, rules = ledger.last_load, spec.source.rules_for(ledger)
    key = key_digest() if rules.hash else ""
    has_new_key = bool(key and last.hash_key) and key != last.hash_key
    if has_new_key:
        _guard_key(context, ledger, has_left=has_left)
    now, before = Rule.of(rules), Rule.of(ColumnRules(*map(tuple, last.rules)))
    masks = {
        header: mask
        for header, name in last.names.items()
        if name and (mask := _mask(rules, now.at([header, name]), before.at([header, name])))
    }
    if not masks and not has_new_key:
        return ledger
    with committing(context, address, [ledger], [ledger]) as generation:
        memory = spec.into.protect(context, ledger, {last.names[header]: mask for header, mask in masks.items()})
        if masks:
            rejects.withhold(context.cursor, ledger.id, list(masks))
            forget_profiles(context.cursor, context.owner, [last.names[header] for header in masks])
        hashed = {last.names[header] for header, mask in masks.items() if mask.is_hashed}
        readings = {name: reading for name, reading in last.readings.items() if name not in hashed}
        last = replace(last, destination=memory, readings=readings, rules=[list(each) for each in rules], hash_key=key)
        protected = replace(ledger, generation=generation, stamp="", last_load=last)
        ledgers.write_ledgers(context.cursor, [ledgers.Entry(protected)])
    return ledger if context.options.dry_run else protected


def _guard_key(context: Context, ledger: Ledger, *, has_left: bool) -> None:
    if not context.options.force:
        context.guard(
            f"{HASH_KEY} has changed, so new digests would not match those in {ledger.destination}.",
            "Put the earlier key back or, to hash what the source still has under the new one, run once with --force.",
        )
    elif has_left:
        context.note(f"{ledger.destination} has left the source, so its digests stay under the old {HASH_KEY}.")
    elif not context.mode.equals_source:
        context.note(f"Rows that the source no longer has, and calls that were waiting, stay under the old {HASH_KEY}.")


def _mask(rules: ColumnRules, now: Rule, before: Rule) -> Mask | None:
    """What a column's rule hides that it did not before."""
    if before.is_dropped:
        return None
    if now.is_dropped:
        return Mask("exclude" if now.is_excluded else "include")
    named_now, named_before = ({(name.option, name.rest) for name in rule.names} for rule in (now, before))
    options = [option for option, _ in sorted(named_now - named_before) if option != "include"]
    if not now.is_included and (
        before.is_included or any(option == "include" for option, _ in named_before - named_now)
    ):
        options.append("include")
    if before.is_hashed or not options:
        return None
    return Mask(options[0], partial(_masked, rules, now.after_hashing(before.hashed_paths)), now.is_hashed)


def _masked(rules: ColumnRules, rule: Rule, values: list[str], sql: str) -> list[str | None]:
    import pyarrow as pa

    from headrace.arrow.masking import Masking
    from headrace.arrow.types import text_field

    field = text_field("", "jsonb" if sql == "jsonb" else "text")
    return Masking(rules).values(field, pa.array(values, pa.string()), rule).to_pylist()
