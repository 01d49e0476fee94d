"""`python etl_pipeline.py`, and its `.env`."""

import subprocess
import sys

import pytest

from support.project import copy_root_project

IMPORTS = "import os, luigi, headrace\nfrom headrace import *\n"
ORDERS = "class Orders(Pipeline):\n    source = Files('orders.csv')\n    into = Table('orders')\n"
MAIN = "headrace.main()\n"


def script(project, code, *arguments):
    project.write("orders.csv", "id\n1\n")
    command = [sys.executable, project.write("etl_pipeline.py", IMPORTS + code), *arguments]
    return subprocess.run(command, cwd="/", capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 2), (MAIN, 0), ("luigi.build([Orders()], local_scheduler=True)", 0), ("1 / 0", 1)],
)
def test_a_script_that_forgets_main_fails(project, ending, status):
    result = script(project, ORDERS + "print('printed')\n" + ending)
    assert (result.returncode, result.stdout.splitlines()[0]) == (status, "printed")
    assert ("No pipeline ran. End etl_pipeline.py with headrace.main()." in result.stderr) == (status == 2)


@pytest.mark.parametrize(
    ("name", "code", "status"),
    [
        ("orders.py", IMPORTS + ORDERS, 0),
        ("etl_pipeline.py", "from declared import Orders", 2),
        ("tool.py", "from declared import Orders", 0),
    ],
)
def test_only_the_entry_point_must_run_its_pipelines(project, name, code, status):
    project.write("declared.py", IMPORTS + ORDERS)
    result = subprocess.run([sys.executable, project.write(name, code)], capture_output=True, text=True, timeout=120)
    assert (result.returncode, f"End {name} with headrace.main()" in result.stderr) == (status, bool(status))


def test_a_class_below_main_is_not_left_out_in_silence(project):
    result = script(project, ORDERS + MAIN + ORDERS.replace("Orders", "Later"))
    assert result.returncode == 2
    assert result.stderr.endswith("Later comes after headrace.main(). Move that call to the end of the file.\n")


def test_the_scripts_own_lines_see_the_settings(project):
    project.write(".env", "\ufeffexport REGION = 'north #1'\r\n")
    result = script(project, "print(Setting('REGION').get(), os.environ['REGION'])\n" + ORDERS + MAIN, "--version")
    assert result.stdout.startswith("north #1 north #1\n")


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("stauts", "There is no command 'stauts'. Did you mean 'status'?"),
        ("ordrs", "There is no pipeline 'ordrs'. Did you mean 'orders'?"),
        ("help", "dashboard"),
        ("Report", "report  loaded"),
    ],
)
def test_the_first_word_is_a_pipeline_or_a_command(project, word, shown):
    result = script(project, ORDERS + ORDERS.replace("Orders", "Report") + MAIN, word)
    assert shown in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"A=1\n\n\nWAREHOUSE_URL='postgresql://u:hunter2@h/d\n", "Line 4 of"),
        (b"WAREHOUSE_URL: postgresql://u:hunter2@h/d\n", "Line 1 of"),
        (b"# ours\nWAREHOUSE_URL:postgresql://u:hunter2@h/d?sslmode=require\n", "Line 2 of"),
        ("A=1\n".encode("utf-16-le"), "Line 1 of"),
        (b"# caf\xe9\n", ".env is not UTF-8. Save it as UTF-8."),
    ],
)
def test_a_faulty_env_file_stops_the_run(project, content, message):
    project.write(".env", content)
    for result in (script(project, ORDERS + MAIN), project.cli("run")):
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert message in result.stderr
        assert "hunter2" not in result.stderr


def test_a_misspelt_warehouse_setting_gets_a_warning(embedded_project):
    embedded_project.write(".env", "WAREHOUSE_ULR=postgresql://localhost/shop\n")
    assert "WAREHOUSE_ULR is set, but WAREHOUSE_URL is not" in script(embedded_project, ORDERS + MAIN).stderr


def test_a_missing_import_in_the_root_project_names_its_line(project):
    copy_root_project(project).write("load/sales.py", "import not_installed\n")
    result = subprocess.run([sys.executable, project.root / "etl_pipeline.py"], capture_output=True, text=True)
    assert 'load/sales.py", line 1' in result.stderr
    assert "run_pipeline.sh" not in result.stderr


def test_main_does_nothing_when_the_script_is_only_imported(project, warehouse):
    project.write("orders.csv", "id\n1\n")
    project.write("etl_pipeline.py", IMPORTS + ORDERS + MAIN)
    luigi = [sys.executable, "-m", "luigi", "--module", "etl_pipeline", "Orders", "--local-scheduler"]
    subprocess.run(luigi, cwd=project.root, capture_output=True, check=True, timeout=120)
    assert project.cli("sql", "SELECT id FROM orders").stdout == "id\n1\n"


def test_an_exit_in_the_users_function_is_shown_with_its_line(project):
    result = script(project, "import sys\n" + ORDERS + "    transform = lambda rows: sys.exit('no')\n" + MAIN)
    assert result.returncode == 1
    assert 'raised SystemExit: no\n    File "' in result.stderr
    assert "Nothing was changed." in result.stderr


def test_a_real_source_does_not_wait_for_its_samples_schedule(embedded_project):
    code = ORDERS.replace("'orders.csv'", "Setting('ORDERS', sample='orders.csv')") + "    every = '1h'\n" + MAIN
    embedded_project.write("real.csv", "id\n7\n8\n")
    assert "loaded  1 read" in script(embedded_project, code).stdout
    assert "not due" in script(embedded_project, code).stdout
    embedded_project.write(".env", "ORDERS=real.csv\n")
    assert "2 added  1 removed" in script(embedded_project, code).stdout
    assert "not due" in script(embedded_project, code).stdout
