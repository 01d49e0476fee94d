"""The Luigi task graph: a pipeline, its four stages, and their checkpoints."""
