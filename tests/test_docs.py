"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import re
import shlex
import subprocess
import sys

import pytest

import headrace
from support.examples import copy_program, run_script
from support.project import REPOSITORY, copy_root_project

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md"), *REPOSITORY.glob("examples/*/README.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


def without_times(text):
    return re.sub(r" +[\d.]+ s$", "", text, flags=re.MULTILINE)


def test_the_first_pipeline_prints_what_its_page_shows(project):
    project.write("inbox/orders-1.csv", blocks("docs/first-pipeline.md", "csv")[0])
    copy_program("first-pipeline.md", "add_tax", project)
    _, run, query = re.split(r"^\$ ", blocks("docs/first-pipeline.md", "console")[0], flags=re.MULTILINE)
    assert without_times(run_script(project)) == without_times(run.partition("\n")[2])
    command, _, rows = query.partition("\n")
    assert project.cli(*shlex.split(command)[1:3]).stdout == rows


def test_the_transform_example(project, warehouse):
    project.write("orders.csv", "order_id,customer,amount\n1, lima tools,2.50\n1,Lima Tools,2.50\n2,LIMA TOOLS,1\n")
    run_script(copy_program("transforms.md", "per_customer", project))
    assert warehouse.texts("totals") == [("Lima Tools", "3.50")]
    project.write("test.py", "from etl_pipeline import *\n" + blocks("docs/transforms.md", "python")[1])
    assert subprocess.run([sys.executable, "test.py"], cwd=project.root, check=False).returncode == 0


def test_the_readmes_pipeline(project, warehouse):
    project.write("inbox/orders-1.csv", "id,amount\n1,£5\n2,-1\n")
    project.write("etl_pipeline.py", blocks("README.md", "python")[0])
    assert project.cli("run").returncode == 0
    assert warehouse.texts("orders") == [("1", "5.00")]


@pytest.mark.parametrize(("page", "block", "columns"), [("README.md", 1, 3), ("docs/whole-databases.md", 0, 2)])
def test_the_whole_database_examples(project, source, warehouse, page, block, columns):
    source.execute("""
        CREATE TABLE customer AS SELECT 1 AS id, 'a@b.example' AS email, '555' AS phone;
        CREATE TABLE staff (password text, name text); CREATE TABLE audit_log (id int)
    """)
    project.declare(blocks(page, "python")[block])
    assert project.cli("run", env={"HASH_KEY": "a key"}).returncode == 0
    assert [len(row) for row in warehouse.texts("app.customer")] == [columns]


def test_the_readmes_new_row_arrives(embedded_project):
    run_script(copy_root_project(embedded_project))
    for line in blocks("README.md", "sh")[1].splitlines():
        output = run_script(embedded_project, *shlex.split(line)[1:])
    assert output.splitlines()[1].startswith("Kettle,1200.00,")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in headrace.__all__ if not re.search(rf"\b{name}\b", manual)] == []


def test_every_setting_that_the_engine_reads_is_in_the_table_of_settings():
    code = "".join(path.read_text() for path in REPOSITORY.glob("src/headrace/**/*.py"))
    settings = set(re.findall(r'(?:environ\.get\(|SETTING = )"(?!HEADRACE_)([A-Z_]+)"', code))
    assert {"ALERT_URL", "CLICKHOUSE_URL"} < settings
    assert [name for name in settings if f"`{name}`" not in (REPOSITORY / "docs/commands.md").read_text()] == []
