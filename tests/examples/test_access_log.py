import gzip
import zipfile

from support.examples import copy_example, run_script
from support.project import real_data
from support.web import Response

LOG = "timestamp#latitude#longitude#visitorid#mobile\n2031-03-02 14:05:00#-16.5# 132.25#ab-1#Yes\n"


def packed(project):
    return zipfile.Path(project.root / "data/log.zip", "capitalized.txt").read_text().splitlines()


def test_it_runs_on_its_sample_once_a_day(embedded_project):
    project = copy_example("access_log", embedded_project)
    run_script(project)
    assert len(packed(project)) == 13
    assert all(line == line.upper() for line in packed(project)[1:])
    assert run_script(project).count("not due") == 3


def test_a_download_that_fails_once_is_loaded_typed_and_packed(project, warehouse, web):
    answers = [Response(status=503)]
    web.routes["/log.txt.gz"] = lambda request: answers.pop() if answers else gzip.compress(LOG.encode(), mtime=0)
    run_script(copy_example("access_log", project), ACCESS_LOG_URL=web.url + "/log.txt.gz")
    assert list(warehouse.types("access_log").values()) == [
        "timestamp without time zone",
        *["double precision"] * 2,
        "text",
    ]
    assert warehouse.texts("access_log") == [("2031-03-02 14:05:00", "-16.5", "132.25", "ab-1")]
    assert packed(project) == ["timestamp,visitorid", "2031-03-02 14:05:00,AB-1"]


def test_the_check_notices_a_wrong_archive(project):
    script = copy_example("access_log", project).root / "etl_pipeline.py"
    project.write(script, script.read_text().replace('"].str.upper())', '"].str.lower())'))
    output = run_script(project, status=1, ACCESS_LOG_URL=str(project.write("log.txt", LOG)))
    assert "data/log.zip has 0 of the 1 visits in capitals" in output


def test_the_real_log_gives_100_rows(project, warehouse):
    log = real_data("access_log/web-server-access-log.txt.gz")
    run_script(copy_example("access_log", project), ACCESS_LOG_URL=str(log))
    assert warehouse.value("SELECT count(*) FROM access_log") == len(packed(project)) - 1 == 100
