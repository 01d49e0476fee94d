"""A user's own subclass of Destination."""

import json

from headrace import Destination, Files, HeadraceError, Records
from support.examples import copy_program, run_script
from support.web import Response

FOLDER = Files("in/*.csv")


class Inbox(Destination):
    def __init__(self, mode=None):
        self.mode, self.received, self.fault = mode, [], None

    def apply(self, change):
        if self.fault:
            raise self.fault
        self.received.append(change.frame()["n"].tolist())


def test_a_mirror_gets_all_rows_and_append_the_new_ones_only_on_a_change(project):
    whole, news = Inbox("mirror"), Inbox()
    for name, n in (("a", 1), ("b", 2), ("b", 2)):
        project.write(f"in/{name}.csv", f"n\n{n}\n")
        project.load(FOLDER, whole, name="whole")
        project.load(FOLDER, news, name="news")
    assert (whole.received, news.received) == ([[1], [1, 2]], [[1], [2]])


def test_after_a_fault_the_same_rows_are_offered_again_once(project):
    inbox, readings = Inbox("append"), iter([{"n": 1}, {"n": 2}, {"n": 3}])
    source = Records(lambda: next(readings))
    inbox.fault = KeyError("token")
    outcome = project.run(source, inbox)
    assert "Inbox.apply raised KeyError: 'token'" in outcome.error and "raise self.fault" in outcome.error
    assert outcome.effect == "The next run will offer the same rows again."
    inbox.fault = None
    project.load(source, inbox)
    project.load(source, inbox)
    assert inbox.received == [[1, 2], [3]]


def test_a_dry_run_does_not_call_it(project):
    inbox = Inbox()
    project.write("in/a.csv", "n\n1\n")
    assert project.load(FOLDER, inbox, dry_run=True).samples["added"] == [{"n": "1"}]
    assert inbox.received == []


def test_what_it_returns_by_habit_does_not_make_it_repeat(project):
    class Returns(Inbox):
        def apply(self, change):
            super().apply(change)
            return "200 OK"

    inbox = Returns()
    project.write("in/a.csv", "n\n1\n")
    project.load(FOLDER, inbox)
    project.load(FOLDER, inbox)
    assert inbox.received == [[1]]


def test_a_misspelt_mode_or_a_missing_apply_is_named(project):
    class Unfinished(Destination):
        pass

    project.write("in/a.csv", "n\n1\n")
    for into, message in ((Inbox("apend"), "Did you mean 'append'"), (Unfinished(), "has no method `apply`")):
        try:
            problem = project.run(FOLDER, into).error
        except HeadraceError as error:
            problem = str(error)
        assert message in problem


def test_the_manuals_program_posts_again_after_a_refusal(project, web):
    copy_program("apis.md", "(Destination)", project).write("inbox/orders-1.csv", "id,day\n1,2031-03-02\n")
    for answer, status in ((500, 1), (200, 0), (200, 0)):
        web.routes["/"] = Response(status=answer)
        run_script(project, status=status, HOOK_URL=web.url)
    assert [json.loads(request.body)[0]["id"] for request in web.requests] == [1, 1]
