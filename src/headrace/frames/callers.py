"""The places where pandas treats NumPy's dtypes better than an extension's, and offers no hook.

In those places an exact column poses as a NumPy column. That would be wrong elsewhere, so it checks its caller. If
pandas renames one of these functions, the operation raises pandas' own error, and a recipe in the tests fails.
"""

import sys

HASHING_MERGE_KEYS = "_convert_arrays_and_get_rizer_klass"
CHECKING_ASOF_KEYS = "_check_dtype_match"
JOINING_ASOF_KEYS = "_get_join_indexers"
SETTING_NUMPY_VALUES = "np_can_hold_element"


def is_called_by(function: str, *, depth: int = 1) -> bool:
    """Whether the caller was called by `function`. With a depth of 2, one other function lies between them."""
    return sys._getframe(depth + 1).f_code.co_name == function
