"""The Luigi task graph: a pipeline, its four stages, and their checkpoints."""

from headrace.basics.imports import hidden

with hidden("requests"):  # Luigi can do without, and it is a sixth of an idle run
    import luigi  # noqa: F401
