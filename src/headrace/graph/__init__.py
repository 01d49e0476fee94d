"""The Luigi task graph: a pipeline, its four stages, and their checkpoints."""

from headrace.system.imports import hidden

with hidden("requests"), hidden("tornado"):  # Luigi can do without, and they are a quarter of an idle run
    import luigi  # noqa: F401
