"""An option as a message spells it, so that it can be pasted into Python or a command."""

import json
import shlex


def option(name: str, value: str | int) -> str:
    """`sheet="Q 1" (--sheet 'Q 1')`"""
    return f"{name}={json.dumps(value, ensure_ascii=False)} (--{name.replace('_', '-')} {shlex.quote(str(value))})"
