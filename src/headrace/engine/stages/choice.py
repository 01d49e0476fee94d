"""Choosing how each stream's rows travel, and how the stages run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from headrace.engine.checkpoints.folder import Steps
from headrace.engine.stages.copy_load import CopyLoad, passes_through
from headrace.engine.stages.flow import Flow
from headrace.engine.stages.load import Load
from headrace.engine.stages.tables_flow import TablesFlow
from headrace.engine.target import Target
from headrace.engine.targets import Targets


@contextmanager
def flow_of(changing: Sequence[Target], targets: Targets, commit: Callable[[Sequence[Load]], Steps]) -> Iterator[Flow]:
    """Arrow is imported only if a stream needs it."""
    with ExitStack() as stack:
        copied = [CopyLoad(each) for each in changing if passes_through(each)]
        copied.sort(key=lambda each: each.listed_rows)
        loads: list[Load] = [*copied]
        if others := [each for each in changing if not passes_through(each)]:
            from headrace.engine.cluster import workers_for
            from headrace.engine.stages.batch_flow import BatchFlow
            from headrace.engine.stages.batch_load import BatchLoad

            workers = stack.enter_context(workers_for(others[0].spec, others[0].context.project.root))
            batches = [BatchLoad(each, workers) for each in others]
            loads[:0] = batches
        if others and not others[0].name:
            flow: Flow = BatchFlow(targets.session, batches[0], partial(commit, loads))
        else:
            flow = TablesFlow(targets.session, loads, partial(commit, loads), targets.holding)
        yield stack.enter_context(closing(flow))
