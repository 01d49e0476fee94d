"""Where a pipeline's jobs run."""

from collections.abc import Iterator
from contextlib import contextmanager

from headrace.basics.parallel import Workers
from headrace.graph.spec import Spec
from headrace.warehouse.context import Context


@contextmanager
def workers_for(spec: Spec, context: Context) -> Iterator[Workers]:
    yield Workers()
