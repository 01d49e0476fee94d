import os
import subprocess

import pytest

from support.project import Folder

FAKE = """#!/bin/sh
table="$(dirname "$0")/table"
if [ "$1" = - ]; then cat >"$table"
else cat "$table" 2>/dev/null || { echo "${COMPLAINT:-no crontab for me}" >&2; exit 1; }
fi
"""


@pytest.fixture
def table(tmp_path):
    """The file that a stand-in for the crontab program keeps."""
    program = Folder(tmp_path / "bin").write("crontab", FAKE)
    program.chmod(0o755)
    os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    return program.with_name("table")


def project_in(folder):
    project = Folder(folder)
    project.declare("")
    project.write("run_pipeline.sh", '#!/bin/sh\ntouch "$(dirname "$0")/ran"\n').chmod(0o755)
    return project


def test_install_and_remove_leave_every_other_line_as_it_was(tmp_path, table):
    project = project_in(tmp_path / "shop")
    script = f"{project.root}/run_pipeline.sh"
    others = f"MAILTO=me\n\n# * * * * * {script}\n* * * * * /srv{script}\n0 1 * * * {script}.old\n".encode()
    others += b"# caf\xe9\n"
    table.write_bytes(others)
    line = f"* * * * * {script} >/dev/null 2>&1\n"
    shown = project.cli("cron")
    assert (shown.stdout, shown.stderr.split(".")[0], table.read_bytes()) == (line, "Not installed", others)
    project.cli("cron", "--install")
    project.cli("cron", "--install")
    assert table.read_bytes() == others + line.encode()
    project.cli("cron", "--remove")
    assert table.read_bytes() == others


def test_a_line_whose_times_were_edited_is_still_the_project_s(tmp_path, table):
    project = project_in(tmp_path / "shop")
    line = f"*/5 * * * * {project.root}/run_pipeline.sh sales\n"
    table.write_text(line)
    assert project.cli("cron", "--install").stdout == table.read_text() == line
    project.cli("cron", "--remove")
    assert table.read_text() == ""


@pytest.mark.parametrize("unescape", [True, False], ids=["cron removes the backslash", "cron leaves it"])
def test_spaces_quotes_and_percent_signs_in_the_path_reach_the_shell(tmp_path, table, unescape):
    project = project_in(tmp_path / 'it\'s 100% "$HOME" %%')
    project.cli("cron", "--install")
    command = table.read_text().removeprefix("* * * * * ")
    assert command.count("%") == command.count("\\%") == 3
    subprocess.run(["sh", "-c", command.replace("\\%", "%") if unescape else command], check=True)
    assert (project.root / "ran").exists()
    project.cli("cron", "--remove")
    assert table.read_text() == ""


def test_a_crontab_that_cannot_be_read_is_not_written_over(tmp_path, table):
    result = project_in(tmp_path / "shop").cli("cron", "--install", env={"COMPLAINT": "Permission denied"})
    assert result.returncode == 1
    assert "crontab failed: Permission denied" in result.stderr
    assert not table.exists()
