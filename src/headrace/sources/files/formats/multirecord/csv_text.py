"""A block's records as CSV text, type by type, vectorized."""

import csv
import io
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headrace.sources.files.formats.multirecord.fields import Fields, integers, pieces, strings
from headrace.sources.files.formats.multirecord.records import BLANK, REASONS, Records
from headrace.sources.files.options import FileOptions

_COMMA, _QUOTE = ord(","), ord('"')


class Lines(NamedTuple):
    """Records of one type, each padded to `width` fields."""

    type: str
    width: int
    records: int
    text: memoryview


class SetAside(NamedTuple):
    reasons: dict[str, tuple[int, int]]
    """For each reason, how many records and the line of the first."""
    text: bytes


def to_csv(records: Records, options: FileOptions) -> tuple[list[Lines], SetAside]:
    by_type = _by_type(records, options)
    if options.parent is None:
        by_type = [_without_blanks(lines) if lines.width == 2 else lines for lines in by_type]
    return by_type, _set_aside(records)


def _without_blanks(lines: Lines) -> Lines:
    """Quote empty lines: a row of one empty value would be a blank line, which readers skip."""
    return lines._replace(text=memoryview(re.sub(rb"(?m)^\n", b'""\n', lines.text)))


def _by_type(records: Records, options: FileOptions) -> list[Lines]:
    """Each type's lines, built from three pieces: the key, the record from its first delimiter on, and padding with an
    LF.
    """
    nowhere = len(records.types)
    codes = np.where(records.faults, nowhere, records.codes).astype(np.uint16)
    sizes = np.bincount(codes, minlength=nowhere + 1)[:nowhere]
    order = np.argsort(codes, kind="stable")[: sizes.sum()]
    if not len(order):
        return []
    present = np.flatnonzero(sizes)
    sizes = sizes[present]
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    fields = _quoted(records.fields)
    counts = fields.counts.take(order)
    starts, stops = fields.ends.take(fields.first), fields.ends.take(fields.last)
    keys = [_cell(records.key_above or "")]
    if options.parent is None:  # with no key, the first delimiter goes too
        starts, counts = np.minimum(starts + 1, stops), np.maximum(counts, 2)
    widths = np.maximum.reduceat(counts, bounds[:-1])
    missing = np.repeat(widths, sizes) - counts
    is_parent = np.diff(records.owners, prepend=0)
    stock = [
        pieces(_with_commas(fields), starts, stops),
        strings(keys),
        records.keys if fields is records.fields else fields.values(options.key_field or 2, np.flatnonzero(is_parent)),
        strings([b"," * count + b"\n" for count in range(missing.max() + 1)]),
    ]
    picks = np.empty((len(order), 3), np.int32)
    picks[:, 0] = records.owners.take(order) + len(stock[0])
    picks[:, 1] = 2 * order
    picks[:, 2] = missing + sum(map(len, stock[:3]))
    _, offsets, text = pa.concat_arrays(stock).take(integers(picks.ravel())).buffers()
    cuts = np.frombuffer(offsets, np.int32)[3 * bounds].tolist()
    return [
        Lines(records.types[code], width, size, memoryview(text)[start:stop])
        for code, width, size, start, stop in zip(
            present.tolist(), widths.tolist(), sizes.tolist(), cuts, cuts[1:], strict=False
        )
    ]


def _quoted(fields: Fields) -> Fields:
    """The fields, with quotes around each that holds a comma or a quote, and that quote doubled."""
    octets = np.frombuffer(fields.data, np.uint8)
    quotes, commas = (
        np.flatnonzero(octets == mark) if mark != ord(fields.delimiter) and mark in fields.data else np.empty(0, int)
        for mark in (_QUOTE, _COMMA)
    )
    if not len(quotes) and not len(commas):
        return fields
    inside = np.searchsorted(fields.ends, quotes)
    added = np.zeros(len(fields.ends), np.int32)
    added[inside] = added[np.searchsorted(fields.ends, commas)] = 2
    special = np.flatnonzero(added != 0)
    np.add.at(added, inside, 1)
    openings = np.where(special, fields.ends.take(special - 1) + 1, 0)
    places = np.sort(np.concatenate([openings, quotes, fields.ends.take(special)]), kind="stable")
    is_old = np.ones(len(octets) + len(places), bool)
    is_old[places + np.arange(len(places))] = False
    longer = np.full(len(is_old), _QUOTE, np.uint8)
    longer[is_old] = octets
    return replace(fields, data=longer.tobytes(), ends=fields.ends + np.cumsum(added, dtype=np.int32))


def _with_commas(fields: Fields) -> np.ndarray:
    octets = np.frombuffer(fields.data, np.uint8)
    result = (octets == ord(fields.delimiter)).view(np.uint8)
    result *= _COMMA ^ ord(fields.delimiter)
    result ^= octets
    return result


def _cell(value: str) -> bytes:
    return ('"' + value.replace('"', '""') + '"' if '"' in value or "," in value else value).encode()


def _set_aside(records: Records) -> SetAside:
    chosen = np.flatnonzero(records.faults > BLANK)
    if not len(chosen):
        return SetAside({}, b"")
    faults, lines = records.faults[chosen], records.lines[chosen]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        zip(
            lines.tolist(),
            map(REASONS.get, faults.tolist()),
            records.fields.texts(chosen, records.delimiter),
            strict=True,
        )
    )
    found = zip(*(each.tolist() for each in np.unique(faults, return_index=True, return_counts=True)), strict=True)
    return SetAside(
        {REASONS[fault]: (count, int(lines[first])) for fault, first, count in found}, text.getvalue().encode()
    )
