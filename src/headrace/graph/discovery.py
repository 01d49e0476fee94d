"""Which pipelines a project has: those that its entry point makes or names, and those that they come after."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

import luigi

from headrace.errors import UsageError

Namespace = Mapping[str, Any]
PipelineClass = Any
"""A subclass of Pipeline, which registers itself here."""

_CONTAINERS = (list, tuple, set, frozenset, dict)


class _Origin(NamedTuple):
    """The module that was being run when a pipeline was made, and its current bytecode offset."""

    module: Namespace
    instruction: int


_origins: dict[PipelineClass, _Origin] = {}
"""Every pipeline but the bases, in order."""
_by_class_name: defaultdict[str, list[PipelineClass]] = defaultdict(list)


def register(pipeline: PipelineClass, module: FrameType) -> None:
    _origins[pipeline] = _Origin(module.f_globals, module.f_lasti)
    _by_class_name[pipeline.__name__].append(pipeline)


def namesakes(pipeline: PipelineClass) -> list[PipelineClass]:
    """The pipelines whose classes have this one's `__name__`, as those from one loop or one factory do."""
    return _by_class_name.get(pipeline.__name__, [])


def pipelines_of(entry_point: Namespace) -> list[PipelineClass]:
    own = [each for each, origin in _origins.items() if origin.module is entry_point and not each.adhoc]
    named = list(named_in(entry_point)) if len(own) < len(_origins) else []
    imported = _with_rest_of_loops([each for each in named if _origins[each].module is not entry_point])
    pipelines = list(dict.fromkeys(each for each in (*imported, *own) if each in named or not _is_replaced(each)))
    for pipeline in pipelines:
        earlier = (task if isinstance(task, type) else type(task) for task in pipeline.after)
        pipelines += [each for each in dict.fromkeys(earlier) if each in _origins and each not in pipelines]
    require_distinct_names(pipelines)
    return pipelines


def named_in(namespace: Namespace) -> Iterator[PipelineClass]:
    """The pipelines among a module's values, also inside its lists, tuples, sets and dicts."""
    seen: set[int] = set()

    def among(values: Iterable[Any]) -> Iterator[PipelineClass]:
        for value in values:
            kind = type(value)  # `isinstance` would evaluate a lazy proxy
            if issubclass(kind, _CONTAINERS):
                if id(value) not in seen:
                    seen.add(id(value))
                    yield from among([*value, *value.values()] if issubclass(kind, dict) else value)
            elif (task := value if issubclass(kind, luigi.task_register.Register) else kind) in _origins:
                yield task

    return among(value for name, value in namespace.items() if name != "__builtins__")


def require_distinct_names(pipelines: Iterable[PipelineClass]) -> None:
    by_name: dict[str, PipelineClass] = {}
    for each in pipelines:
        if by_name.setdefault(each.name, each) is not each:
            raise UsageError(f"Two pipelines are named {each.name}.", "Give each a `name` of its own.")


def _with_rest_of_loops(imported: list[PipelineClass]) -> Iterator[PipelineClass]:
    """A loop that keeps no list leaves only its last pipeline under a name that others can import."""
    loops: set[tuple[int, int]] = set()
    for pipeline in imported:
        origin = _origins[pipeline]
        if (loop := (id(origin.module), origin.instruction)) not in loops:
            loops.add(loop)
            of_loop = [each for each, its in _origins.items() if (id(its.module), its.instruction) == loop]
            has_name = set(named_in(origin.module) if len(of_loop) > 1 else of_loop)
            yield from (each for each in of_loop if each not in has_name)
        yield pipeline


def _is_replaced(pipeline: PipelineClass) -> bool:
    """Whether a subclass has taken its name, as with a class decorator."""
    return any(each in _origins and each.name == pipeline.name for each in pipeline.__subclasses__())
