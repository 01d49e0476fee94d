import fcntl
import os
import pty
import re
import shutil
import subprocess
import sys
import time
import tomllib
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headrace.cli import command
from support.project import REPOSITORY, Folder

BARE = {"PATH": os.defpath, "PYTHON": sys.executable}
SHOWS_ITS_ARGUMENTS = """
import sys, time
print("out", sys.argv[1:], flush=True)
print("err", file=sys.stderr)
if sys.argv[1:] == ["wait"]:
    time.sleep(60)
if sys.argv[1:] == ["work"]:
    from headrace.system.progress import Progress
    progress = Progress("orders")
    time.sleep(0.3)
    progress.show("half way")
sys.exit(3)
"""


def contents(wheel):
    with ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def install(wheel, target):
    """Without its dependencies, which this environment has. Gives the settings that put it first on the path."""
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--no-index", "--no-deps", "-t", target, wheel],
        check=True,
    )
    return {"PYTHONPATH": str(target)}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=REPOSITORY, check=True
    )
    return next(folder.iterdir())


def test_the_wheel_holds_only_headrace_with_its_types_and_the_root_project(wheel):
    files = contents(wheel)
    assert {name.split("/")[0].split("-")[0] for name in files} == {"headrace"}
    assert {"headrace/py.typed", "headrace/cli/report/page.html"} <= files.keys()
    assert files["headrace/_project/transform/sales.py"] == (REPOSITORY / "transform/sales.py").read_bytes()
    assert [name for name in files if re.search(r"\.pyc$|\.env$|_project/data/(?!sample/)", name)] == []


@pytest.mark.parametrize("origin", ["wheel", "checkout"])
def test_a_new_project_runs_its_main_job_on_the_wheel_that_it_carries(embedded_project, tmp_path, wheel, origin):
    project = embedded_project
    assert project.cli("init", ".", env=install(wheel, tmp_path / "first") if origin == "wheel" else {}).returncode == 0
    requirements = (project.root / "requirements.txt").read_text().splitlines()
    assert [line for line in requirements if "==" not in line] == [f"./vendor/{wheel.name}"]
    assert os.access(project.root / "run_pipeline.sh", os.X_OK)
    assert f"* * * * * {project.root}/run_pipeline.sh" in (project.root / "crontab.txt").read_text()
    carried = project.root / "vendor" / wheel.name
    assert contents(carried).keys() == contents(wheel).keys()
    result = project.cli("run", env=install(carried, tmp_path / "second"))
    assert result.returncode == 0, result.stderr
    assert re.findall(r"(?m)^(\w+) +loaded", result.stdout) == ["products", "sales", "web_text"]
    test = [sys.executable, "-m", "unittest", "tests/test_pipelines.py"]
    assert "Ran 1 test" in subprocess.run(test, cwd=project.root, capture_output=True, text=True, check=True).stderr


def test_init_overwrites_nothing(tmp_path):
    folder = Folder(tmp_path / "mine")
    folder.write("tasks/sales.py", "mine")
    result = folder.cli("init", ".")
    assert (result.returncode, "tasks/sales.py exists already" in result.stderr) == (2, True)
    assert [path.name for path in folder.root.rglob("*")] == ["tasks", "sales.py"]


def test_the_locks_pin_what_pyproject_asks_for_and_agree():
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    needed, extras = declared["project"]["dependencies"], declared["project"]["optional-dependencies"]
    everything = [
        *needed,
        *(each for extra in extras.values() for each in extra),
        *declared["dependency-groups"]["dev"],
    ]
    locks = [(REPOSITORY / name).read_text().splitlines() for name in ("requirements.txt", "requirements-dev.txt")]
    assert set(locks[0]) <= set(locks[1])
    for (first, *lines), wanted in zip(locks, [needed, everything], strict=True):
        pins = dict(line.split(" ;")[0].split("==") for line in lines)
        assert first == "-e ."
        assert [
            str(each) for each in map(Requirement, wanted) if pins[canonicalize_name(each.name)] not in each.specifier
        ] == []


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """The real scripts, set up once, around a job that needs no package."""
    project = Folder(tmp_path_factory.mktemp("scripted") / "my project")
    for name in ("run_pipeline.sh", "scripts/setup_venv.sh"):
        project.write(name, (REPOSITORY / name).read_bytes()).chmod(0o755)
    project.write("requirements.txt", "pip\n")
    project.write("etl_pipeline.py", SHOWS_ITS_ARGUMENTS)
    assert "Setting up" in script(project.root).stderr
    return project


def script(root, *arguments, **settings):
    """As cron calls it."""
    call = [root / "run_pipeline.sh", *arguments]
    return subprocess.run(call, cwd="/", env=BARE | settings, capture_output=True, text=True)


def test_the_script_passes_arguments_output_and_status_through_and_logs_them_privately(scripted):
    old, recent = scripted.write("logs/2020-01-01.log", ""), scripted.write("logs/2020-01-02.log", "")
    os.utime(old, (0, 0))
    result = script(scripted.root, "a b", "--force")
    assert (result.returncode, result.stdout, result.stderr) == (3, "out ['a b', '--force']\n", "err\n")
    log = scripted.root / "logs" / time.strftime("%Y-%m-%d.log")
    assert sorted(log.read_text().splitlines()[-2:]) == ["err", "out ['a b', '--force']"]
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert (old.exists(), recent.exists()) == (False, True)


def test_the_script_logs_no_command_but_run(scripted):
    for name in command.list_commands(None):
        script(scripted.root, name, "marker")
    logged = "".join(log.read_text() for log in (scripted.root / "logs").iterdir())
    assert re.findall(r"out \['(\w+)', 'marker'", logged) == ["run"]


def test_progress_shows_on_the_scripts_terminal_and_stays_out_of_the_log(scripted):
    ours, theirs = pty.openpty()
    settings = BARE | {"PYTHONPATH": str(REPOSITORY / "src")}
    subprocess.run([scripted.root / "run_pipeline.sh", "work"], env=settings, stdout=theirs, stderr=theirs)
    os.close(theirs)
    assert b"\r\x1b[Korders: half way" in os.read(ours, 4096)
    os.close(ours)
    assert "half way" not in "".join(log.read_text() for log in (scripted.root / "logs").iterdir())


def test_a_signal_to_the_script_reaches_the_run(scripted):
    with subprocess.Popen([scripted.root / "run_pipeline.sh", "wait"], env=BARE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.terminate()
        run.communicate(timeout=30)
    assert run.returncode == -15


def test_a_changed_lock_sets_up_again_but_not_while_another_run_does(scripted):
    scripted.write("requirements.txt", "pip\n# changed\n")
    with (scripted.root / "scripts/setup_venv.sh").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        result = script(scripted.root)
    assert (result.returncode, result.stdout) == (75, "")
    assert ["Setting up" in script(scripted.root).stderr for _ in range(2)] == [True, False]


def test_a_copied_project_gets_a_venv_of_its_own_and_a_failed_setup_is_not_taken_for_done(scripted, tmp_path):
    copy = Folder(shutil.copytree(scripted.root, tmp_path / "copy", symlinks=True))
    assert "needs Python 3.11, 3.12 or 3.13" in script(copy.root, PYTHON="false").stderr
    copy.write("requirements.txt", "./missing.whl\n")
    for _ in range(2):
        result = script(copy.root)
        assert (result.returncode, "pip could not install" in result.stderr) == (1, True)
    assert str(scripted.root) not in (copy.root / ".venv/bin/pip").read_text()
