import re
import shutil
import signal
import sqlite3
import threading

import pytest

from headrace import Table
from support.project import REPOSITORY, wait_until


def declare(project, site, title="page.h1.string", extra=""):
    project.declare(
        f"""
        class T(Pipeline):
            source = Website("{site.url}/news/{{page}}", links="h2 a", delay=0, connections=1,
                             parse=lambda page: {{"title": {title}}})
            into = Table("t")
            {extra}
        """
    )


@pytest.fixture
def stalled(site):
    """Of the articles a, b and c, b does not answer until this event is set."""
    released = threading.Event()
    site.publish("a")
    site.publish("b", page=lambda request: released.wait(60) and site.article("b"))
    site.publish("c")
    yield released
    released.set()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_crawl_ends_without_waiting_and_resumes(project, site, titles, stalled, stop):
    declare(project, site)
    process = project.start("run")
    wait_until(lambda: "/b" in site.web.paths)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode != 0
    stalled.set()
    site.asked()
    site.links = ["/c"]
    assert project.cli("run").returncode == 0
    assert site.asked_articles() == ["/b", "/c"]
    assert titles() == list("abc")


def test_a_pipelines_timeout_ends_a_crawl_that_waits(project, site, stalled):
    assert project.run(site.source(), timeout=1).error == "The run took longer than its timeout of 1 s."


def test_a_change_of_code_parses_every_kept_page_with_no_request(project, site, titles):
    site.publish("a", "b")
    declare(project, site)
    assert project.cli("run").returncode == 0
    site.links.remove("/a")
    site.asked()
    declare(project, site, title="page.h1.string.upper()")
    assert project.cli("run").returncode == 0
    assert site.asked() == ["/news/1"]
    assert titles() == ["A", "B"]


def test_a_dropped_table_is_filled_from_the_kept_pages_or_else_from_the_site(project, site, titles, warehouse):
    site.publish("a", "b")
    project.load(site.source())
    site.asked()
    warehouse.execute("DROP TABLE t")
    project.load(site.source())
    assert (titles(), site.asked_articles()) == (["a", "b"], [])
    warehouse.execute("DROP TABLE t")
    shutil.rmtree(project.root / "data")
    project.load(site.source())
    assert titles() == ["a", "b"]


@pytest.mark.parametrize(("mode", "fetched"), [("append", ["/c"]), ("mirror", ["/a", "/b", "/c"])])
def test_a_deleted_store_loses_and_doubles_nothing(project, site, titles, mode, fetched):
    site.publish("a", "b")
    into = Table("t", mode=mode)
    project.load(site.source(), into)
    shutil.rmtree(project.root / "data")
    site.links.remove("/a")
    site.publish("c")
    site.asked()
    project.load(site.source(expect="p"), into)
    assert site.asked_articles() == fetched
    project.load(site.source(expect="p"), into, force=True)
    assert titles() == list("abc")


def test_one_dead_link_after_the_store_was_deleted_does_not_fail_the_run(project, site, rejects):
    site.publish("a")
    project.load(site.source())
    shutil.rmtree(project.root / "data")
    site.links.insert(0, "/gone")
    project.load(site.source())
    assert list(rejects()) == ["gone"]


def test_a_damaged_store_is_named(project, site):
    project.write("data/pages/t/pages.db", "not a database, " * 100)
    outcome = project.run(site.source())
    assert "pages.db cannot be used: file is not a database" in outcome.error
    assert "delete its folder" in outcome.way_on


def test_a_dry_run_loads_nothing_and_spares_the_real_one_its_requests(project, site, titles, warehouse):
    site.publish("a", "b")
    assert project.load(site.source(), dry_run=True).added == 2
    assert warehouse.value("SELECT to_regclass('t')") is None
    site.asked()
    project.load(site.source())
    assert (titles(), site.asked_articles()) == (["a", "b"], [])


def test_with_exclude_no_page_is_kept_and_none_is_fetched_twice(project, site, warehouse):
    site.publish("a", page=site.article("a", "4111-1111"))
    project.load(site.source(), Table("before"), dry_run=True)
    site.publish("odd", page="<p>4111-1111")
    site.publish("b", page=site.article("b", "4111-1111"))
    project.load(site.source(exclude="body"))
    site.asked()
    assert project.load(site.source(exclude="body")).state == "unchanged"
    assert site.asked() == ["/news/1"]
    assert warehouse.texts("t") == [(f"{site.url}/a", "a", "desk"), (f"{site.url}/b", "b", "desk")]
    assert sqlite3.connect(project.root / "data/pages/t/pages.db").execute("SELECT * FROM pages").fetchall() == []
    assert not any(b"4111" in path.read_bytes() for path in project.root.rglob("*") if path.is_file())


@pytest.mark.parametrize("options", [{"hash": "body"}, {"include": ["url", "title"]}])
def test_nor_is_one_kept_with_hash_or_include(project, site, warehouse, monkeypatch, options):
    monkeypatch.setenv("HASH_KEY", "a key for the tests")
    site.publish("a", page=site.article("a", "4111-1111"))
    project.load(site.source(**options))
    assert (warehouse.column("SELECT title FROM t"), "4111-1111" in str(warehouse.texts("t"))) == (["a"], False)
    assert sqlite3.connect(project.root / "data/pages/t/pages.db").execute("SELECT * FROM pages").fetchall() == []
    assert not any(b"4111-1111" in path.read_bytes() for path in project.root.rglob("*") if path.is_file())


def test_the_example_in_the_docs_runs(project, site, warehouse):
    code = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/websites.md").read_text(), re.DOTALL)[1]
    project.write("etl_pipeline.py", code.replace("https://blog.example.org", site.url))
    site.routes["/archive?page=1"] = '<article><h2><a href="/hello">Hello</a></h2></article>'
    site.routes["/hello"] = '<article><h1>Hello</h1><time datetime="2031-05-06"></time><p>One.</p><p>Two.</p></article>'
    result = project.cli("run")
    assert result.returncode == 0, result.stderr
    assert warehouse.texts("posts") == [(f"{site.url}/hello", "Hello", "2031-05-06", "One.\n\nTwo.")]
    assert warehouse.types("posts")["published_on"] == "date"
