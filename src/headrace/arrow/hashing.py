"""The digests of the option `hash`, and the text of a value that they are taken of."""

import re
from decimal import Decimal
from hashlib import sha256
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text
from headrace.arrow.decimals import without_end_zeros
from headrace.arrow.types import is_numeric_text
from headrace.arrow.values import plain_text, to_json

_BLOCK_BYTES = 64
_DIGEST = re.compile(rb"[0-9a-f]{64}")


class Hasher:
    """HMAC-SHA256 in hex. It keeps the key's two states itself, as `hmac` is much slower for short values."""

    def __init__(self, key: bytes) -> None:
        block = (key if len(key) <= _BLOCK_BYTES else sha256(key).digest()).ljust(_BLOCK_BYTES, b"\0")
        self._inner, self._outer = (sha256(bytes(byte ^ pad for byte in block)) for pad in (0x36, 0x5C))

    def column(self, field: pa.Field, values: pa.Array) -> pa.Array:
        """For a column that is not JSON."""
        encoded = _texts(field, values).dictionary_encode()
        distinct = encoded.dictionary.view(pa.binary()).to_numpy(zero_copy_only=False)
        return pa.array(list(map(self._digest, distinct)), pa.string()).take(encoded.indices)

    def value(self, value: Any) -> str | None:
        """For a value of JSON, whose numbers are Decimals."""
        if value is None:
            return None
        text = to_json(_canonical(value)) if isinstance(value, dict | list) else plain_text(_canonical(value))
        return self._digest(text.encode(errors="backslashreplace"))

    def _digest(self, text: bytes) -> str:
        inner, outer = self._inner.copy(), self._outer.copy()
        inner.update(text)
        outer.update(inner.digest())
        return outer.hexdigest()


class OnceHasher(Hasher):
    """For stored values of which some were hashed before. It leaves those as they are."""

    def _digest(self, text: bytes) -> str:
        return text.decode() if _DIGEST.fullmatch(text) else super()._digest(text)


def _texts(field: pa.Field, values: pa.Array) -> pa.Array:
    """A number has no exponent and no zeros at the end of its fraction, as those depend on the rest of its batch."""
    text = as_text(values)
    if not (pa.types.is_floating(field.type) or pa.types.is_decimal(field.type) or is_numeric_text(field)):
        return text
    has_exponent = pc.match_substring(text, "e", ignore_case=True).fill_null(False)
    if has_exponent.true_count:
        plain = [plain_text(Decimal(each)) for each in text.filter(has_exponent).to_pylist()]
        text = pc.replace_with_mask(text, has_exponent, pa.array(plain, pa.string()))
    return without_end_zeros(text)


def _canonical(value: Any) -> Any:
    """With sorted keys, and numbers as `_texts` writes them."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_canonical, value))
    if isinstance(value, Decimal) and "E" not in (text := plain_text(value)):
        return Decimal(text.rstrip("0") if "." in text else text)
    return value
