import json

from support.examples import copy_example, run_script
from support.web import Response


def serve(web, *temperatures):
    remaining = list(temperatures)
    web.routes["/now"] = lambda request: json.dumps({"temperature": remaining.pop(0)})
    web.routes["/report"] = ""
    return {"SENSOR_URL": web.url + "/now", "REPORT_URL": web.url + "/report"}


def reports(web):
    posted = (json.loads(request.body) for request in web.requests if request.method == "POST")
    return [(each["min"], each["mean"], each["max"], each["readings"]) for each in posted]


def test_made_up_readings_are_never_reported_and_leave_for_real_ones(embedded_project, web):
    project, settings = copy_example("sensor", embedded_project), serve(web, 20)
    assert "REPORT_URL is not set, so this was not sent" in run_script(project)
    assert "SENSOR_URL is not set" in run_script(project, status=1, REPORT_URL=settings["REPORT_URL"])
    run_script(project, **settings)
    assert reports(web) == [(20, 20, 20, 1)]
    assert project.cli("sql", "SELECT temperature FROM readings").stdout.split() == ["temperature", "20"]


def test_a_failed_post_is_sent_again_and_the_last_60_readings_count_once_each(project, warehouse, web):
    project, settings = copy_example("sensor", project), serve(web, 20, None, 23.5, 23.5)
    answers = [Response(status=503), "", Response(status=400), ""]
    web.routes["/report"] = lambda request: answers.pop(0)
    run_script(project, **settings)
    assert reports(web) == [(20, 20, 20, 1)] * 2
    run_script(project, status=1, **settings)
    run_script(project, status=1, **settings)
    warehouse.execute(
        "INSERT INTO readings (taken_at, temperature)"
        " SELECT now() - n * interval '1 hour', CASE WHEN n <= 57 THEN 19 ELSE -40 END FROM generate_series(1, 70) n"
    )
    run_script(project, **settings)
    assert reports(web)[2:] == [(20, 21.75, 23.5, 2), (19, (57 * 19 + 67) / 60, 23.5, 60)]
    assert warehouse.value("SELECT count(*) FROM last_60") == 60
    assert len(warehouse.rejects()) == 1
