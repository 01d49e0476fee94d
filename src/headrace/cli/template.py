"""What a new project is made of. The wheel's build reads this module too, so it imports nothing of Headrace."""

from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
IN_WHEEL = PACKAGE / "_project"
_PROJECT = [
    ".env.example",
    ".gitignore",
    "crontab.txt",
    "data/sample",
    "etl_pipeline.py",
    "extract",
    "load",
    "requirements.txt",
    "run_pipeline.sh",
    "scripts/setup_venv.sh",
    "tasks",
    "tests/test_pipelines.py",
    "transform",
    "validate",
]


def project_files(root: Path | None = None) -> dict[str, Path]:
    """The files by their names in the project, from the wheel or, in an editable install, from the checkout."""
    root = root or (IN_WHEEL if IN_WHEEL.is_dir() else PACKAGE.parents[1])
    return {path.relative_to(root).as_posix(): path for name in _PROJECT for path in files_in(root / name)}


def files_in(path: Path) -> Iterator[Path]:
    """The file itself, or those below a folder, without bytecode."""
    for each in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if not each.is_dir() and each.parent.name != "__pycache__":
            yield each
