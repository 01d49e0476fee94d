import pytest

from headrace import HeadraceError, Integer, Money, Table, Text, Website
from support.web import Response

REDESIGNED = "<div class=headline>new</div><p>text</p>"


def test_w2_odd_articles_are_accounted_for_and_the_rest_load(project, site, warehouse, rejects):
    site.publish("a")
    site.publish("unsigned", page="<h1>unsigned</h1><p>text</p>")
    site.publish("other", page=REDESIGNED)
    site.links.insert(0, "/gone")
    outcome = project.load(site.source())
    assert (outcome.read, outcome.rejected) == (4, 2)
    assert warehouse.texts("t", ["title", "author"]) == [("a", "desk"), ("unsigned", None)]
    assert rejects() == {"gone": "the link answers HTTP 404", "other": "nothing matches 'h1'"}


def test_a_dead_link_that_stays_on_the_index_is_asked_for_once_a_day(project, site, titles, rejects, later):
    site.publish("a")
    site.links.insert(0, "/late")
    project.load(site.source())
    site.routes["/late"] = site.article("late")
    assert project.load(site.source()).state == "unchanged"
    later(86_401)
    project.load(site.source())
    assert (titles(), rejects()) == (["a", "late"], {})


def test_force_asks_again_for_rejected_links_only(project, site, titles):
    site.publish("a")
    site.publish("b", page=REDESIGNED)
    site.links.append("/c")
    project.load(site.source())
    site.routes |= {"/b": site.article("b"), "/c": site.article("c")}
    site.asked()
    project.load(site.source(), force=True)
    assert site.asked_articles() == ["/b", "/c"]
    assert titles() == list("abc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing matches 'h1'"),
        ({"expect": ()}, "`parse` raised AttributeError, and nothing matches '.by' or 'h1'"),
        (
            {"expect": (), "parse": lambda page: {"title": page.select_one("h1")}},
            "found nothing, and nothing matches 'h1'",
        ),
    ],
)
def test_w3_a_redesign_after_many_good_articles_names_the_selector(project, site, warehouse, options, message):
    site.publish(*(f"a{number}" for number in range(20)))
    source = site.source(**options)
    project.load(source)
    site.publish("x", "y", page=REDESIGNED)
    for _ in range(2):
        assert message in project.run(source).error
    assert (warehouse.value("SELECT count(*) FROM t"), warehouse.rejects()) == (20, [])


@pytest.mark.parametrize("page", [REDESIGNED, Response("no robots", 403)], ids=["redesign", "ban"])
def test_one_odd_article_a_run_is_rejected_until_they_are_three_in_a_row(project, site, titles, rejects, page):
    site.publish("a")
    project.load(site.source())
    results = []
    for name in "xyz":
        site.publish(name, page=page)
        results += [project.run(site.source()).ok, project.run(site.source()).ok]
    assert results == [True, True, True, True, False, False]
    site.publish("b")
    project.load(site.source())
    assert (titles(), sorted(rejects())) == (["a", "b"], ["x", "y", "z"])


def test_pages_that_were_a_passing_notice_are_fetched_again_when_the_newest_is_back(project, site, titles):
    site.publish(*"abc", page="<p>down for maintenance")
    assert not project.run(site.source()).ok
    site.asked()
    assert not project.run(site.source()).ok
    assert site.asked_articles() == ["/c"]
    site.routes |= {f"/{name}": site.article(name) for name in "abc"}
    project.load(site.source())
    assert titles() == list("abc")


def test_a_parser_that_is_fixed_for_a_redesign_reads_the_kept_pages(project, site, titles):
    site.publish("a")
    site.publish(*"xyz", page=REDESIGNED)
    assert not project.run(site.source()).ok
    site.asked()
    both = "h1, .headline"
    project.load(site.source(expect=both, parse=lambda page: {"title": page.select_one(both).string}))
    assert site.asked() == ["/news/1"]
    assert titles() == ["a", "new", "new", "new"]


def test_a_parser_that_no_longer_reads_old_pages_removes_no_row(project, site, titles, rejects):
    site.publish("a")
    project.load(site.source())
    site.publish("x", page=REDESIGNED)
    source = site.source(expect=".headline", parse=lambda page: {"title": page.select_one(".headline").string})
    assert project.run(source).error == f"{site.url}/a gave a row before, and now nothing matches '.headline'."
    assert titles() == ["a", "new"]
    project.load(source, allow_shrink=True)
    assert (titles(), list(rejects())) == (["new"], ["a"])


def test_a_parser_that_raises_on_one_page_rejects_it_with_the_line(project, site, warehouse):
    def parse(page):
        return {"number": int(page.h1.string), "price": page.p.string}

    site.publish("1", "two", "3", page=lambda request: site.article(request.path[1:], "£2.50"))
    project.load(site.source(parse=parse), columns={"price": Money()})
    assert warehouse.texts("t", ["number", "price"]) == [("1", "2.50"), ("3", "2.50")]
    ((_, _, reason, original),) = warehouse.rejects()
    assert reason == "`parse` raised ValueError"
    assert "int(page.h1.string)" in original["detail"]


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/html", '<meta charset="utf-8"><h1>crème</h1>'.encode()),
        ("text/html", "<h1>crème</h1>".encode()),
        ("text/html", '<meta charset="iso-8859-1"><h1>crème</h1>'.encode("latin-1")),
        ("text/html; charset=ISO-8859-1", '<meta charset="utf-8"><h1>crème</h1>'.encode("latin-1")),
        ("text/html", "<h1>crème</h1>".encode("utf-16")),
    ],
)
def test_w4_text_is_read_as_a_browser_would(project, site, titles, content_type, body):
    site.publish("a", page=Response(body, headers={"Content-Type": content_type}))
    project.load(site.source())
    assert titles() == ["crème"]


def test_garbled_text_is_rejected_until_the_encoding_is_named(project, site, titles, rejects):
    site.publish("a", page='<meta charset="utf-8"><h1>crème</h1>'.encode("cp1252"))
    site.publish("empty", page=b"")
    site.publish("b")
    project.load(site.source())
    assert rejects() == {"a": "the text is not in the encoding that the page declares", "empty": "nothing matches 'h1'"}
    project.load(site.source(encoding="cp1252"))
    assert titles() == ["b", "crème"]


def test_an_article_of_several_pages_loads_whole_or_not_at_all(project, site, warehouse, rejects):
    def page(text, after):
        return site.article("long", text) + f'<a rel=next href="{after}">next</a>'

    site.publish("long", page=page("one", "/long/2"))
    site.publish("torn", page=page("one", "/torn/2"))
    site.publish("a")
    site.routes |= {"/long/2": page("two", "3"), "/long/3": Response("", 503)}
    source = site.source(next_page="a[rel=next]")
    assert "/long/3 answers HTTP 503" in project.run(source).error
    assert warehouse.column("SELECT title FROM t") == ["a"]
    site.routes["/long/3"] = page("three", "/long")
    project.load(source)
    assert warehouse.value("SELECT body FROM t WHERE title = 'long'") == "one two three"
    assert rejects() == {"torn": "the link has a further page that answers HTTP 404"}


def test_within_leaves_out_the_rest_of_each_page(project, site, warehouse):
    main = '<main><h1>crème</h1><main><p>1 &lt; 2</p></main><a rel=next href="2">next</a></main>'
    site.publish("a", page=f'<head><base href="/a/"></head><p>menu</p>{main}tail<p>footer</p>')
    site.routes["/a/2"] = "<h1>no main</h1><p>whole</p>"
    project.load(site.source(within="main", next_page="a[rel=next]"))
    assert warehouse.texts("t", ["title", "body"]) == [("crème", "1 < 2 whole")]


def test_refresh_asks_conditionally_for_recent_articles(project, site, warehouse, later):
    versions = {"/a": "first", "/b": "first"}

    def versioned(request):
        version = versions[request.path]
        if request.headers.get("If-None-Match") == version:
            return Response("", 304)
        return Response(site.article(request.path, version), headers={"ETag": version, "Last-Modified": "then"})

    site.publish("a", "b", page=versioned)
    source = site.source(refresh="1h")
    project.load(source)
    assert project.load(source).state == "unchanged"
    assert site.web.requests[-1].headers["If-Modified-Since"] == "then"
    versions["/a"] = "second"
    assert project.load(source).read == 1
    assert warehouse.texts("t", ["title", "body"]) == [("/a", "second"), ("/b", "first")]
    later(3601)
    site.asked()
    project.load(source)
    assert site.asked() == ["/news/1"]


@pytest.mark.parametrize(
    ("page", "reason"), [(Response("", 404), "the link answers HTTP 404"), (REDESIGNED, "nothing matches 'h1'")]
)
def test_refresh_never_takes_a_row_away(project, site, titles, page, reason):
    site.publish("a")
    project.load(site.source(refresh="1h"))
    site.routes["/a"] = page
    assert project.load(site.source(refresh="1h"), force=True).notes == [
        f"{site.url}/a keeps its row, though now {reason}."
    ]
    assert titles() == ["a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"link": "a"}, "Did you mean 'links'?"),
        ({"parse": "h1"}, "`parse` must be a function"),
        ({"pages": 0}, "`pages` must be a whole number above 0"),
        ({"skip": "("}, "not a regular expression"),
        ({"hosts": "https://example.org/"}, "`hosts` must be names"),
        ({"delay": -1}, "delay cannot be -1"),
        ({"refresh": "soon"}, "refresh cannot be 'soon'"),
        ({"encoding": "utf-9"}, "no encoding 'utf-9'"),
    ],
)
def test_a_mistake_in_the_declaration_is_named(options, message):
    with pytest.raises(HeadraceError) as raised:
        Website("https://example.org/", **{"parse": dict} | options)
    assert message in str(raised.value)


def test_a_bad_selector_or_address_is_named_before_any_request(project, site):
    assert project.run(site.source(expect="h1[")).error == "'h1[' is not a CSS selector."
    assert project.run(site.source("example.org/news")).error == "The index is not an http(s) address."
    assert site.asked() == []


@pytest.mark.parametrize("mode", ["append", "mirror"])
def test_runs_fail_while_a_column_refuses_the_newest_articles(project, site, titles, mode):
    into, numbered = Table("t", mode=mode), {"title": Integer()}
    site.publish("1", "2")
    project.load(site.source(), into, columns=numbered)
    site.publish(*"abcd")
    assert project.load(site.source(), into, columns=numbered).rejected == 4
    site.publish("e")
    for _ in range(2):
        assert "refuses each of the newest 5 articles" in project.run(site.source(), into, columns=numbered).error
    project.load(site.source(), into, columns={"title": Text()})
    assert titles() == list("12abcde")
