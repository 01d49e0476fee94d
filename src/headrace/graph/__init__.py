"""The Luigi task graph: a pipeline, its four stages, and the scheduler that runs them."""

from headrace.system.imports import hidden
from headrace.system.process import is_own_process

if is_own_process():
    with hidden("requests"), hidden("tornado"):  # Luigi can do without, and they are a quarter of an idle run
        import luigi  # noqa: F401
