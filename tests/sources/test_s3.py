"""Buckets, on a real S3 server."""

import gzip
import os
import sys

import pytest

from headrace import Files
from headrace.errors import HeadraceError, TransientError
from headrace.sources.files.stores.s3 import S3Store, _refusal
from support.postgres import free_port


def ids(warehouse):
    return warehouse.column("SELECT id FROM t ORDER BY id")


def downloads(project):
    return list(project.root.glob("data/downloads/*"))


@pytest.fixture
def fetched(monkeypatch):
    """The names of the objects that runs have asked for."""
    names, fetch = set(), S3Store.fetch
    monkeypatch.setattr(S3Store, "fetch", lambda store, name: names.add(name) or fetch(store, name))
    return names


def test_f15_all_of_1001_objects_load_and_then_only_new_ones(project, warehouse, bucket, fetched):
    objects = {f"in/{n:04}.csv": f"id\n{n}\n" for n in range(2, 1001)}
    bucket.put_all(objects | {"in/a/same.csv": "id\n1001\n", "in/b/same.csv": "id\n1002\n"})
    source = Files(f"{bucket.url}/in/**/*.csv")
    project.load(source)
    assert ids(warehouse) == list(range(2, 1003))
    fetched.clear()
    assert (project.load(source).state, fetched) == ("unchanged", set())
    bucket.put("in/0001.csv", "id\n1\n")
    assert (project.load(source).added, fetched) == (1, {f"{bucket.url}/in/0001.csv"})
    assert downloads(project) == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", [1, 2, 3, 4, 5]),
        ("/in/", [1, 2, 3, 4]),
        ("/in/*.csv", [1, 2]),
        ("/in/?_ABC.csv", [1]),
        ("/in/*/*.csv", [3]),
        ("/**/*ABC.csv", [1, 3, 5]),
        ("/in/[x].csv.gz", [4]),
    ],
)
def test_a_pattern_picks_data_and_no_markers(project, warehouse, bucket, pattern, expected):
    data = {"in/a_ABC.csv": 1, "in/B.CSV": 2, "in/day/c_ABC.csv": 3, "inner_ABC.csv": 5}
    clutter = ["in/.a_ABC.csv", "in/d.csv.part", "in/_temporary/e_ABC.csv", "in/.trash/f_ABC.csv", "in/_SUCCESS"]
    bucket.put_all({key: f"id\n{id_}\n" for key, id_ in (data | dict.fromkeys(clutter, 9)).items()})
    bucket.put_all({"in/[x].csv.gz": gzip.compress(b"id\n4\n"), "in/empty/": "", "in/day_$folder$": ""})
    project.load(Files(bucket.url + pattern))
    assert ids(warehouse) == expected


def test_odd_keys_load_once(project, warehouse, bucket, fetched):
    keys = ["a b+c.csv", "a%20b.csv", "crème/日本.csv", "q?x=1&y#z.csv", "two\nlines.csv", "back\\slash.csv"]
    bucket.put_all({key: f"id\n{n}\n" for n, key in enumerate(keys)})
    project.load(Files(bucket.url))
    fetched.clear()
    bucket.put("z.csv", "id\n6\n")
    project.load(Files(bucket.url))
    assert (ids(warehouse), fetched) == (list(range(7)), {f"{bucket.url}/z.csv"})


def test_a_pattern_that_misses_the_folders_says_so(project, bucket):
    bucket.put("2031/a.csv", "id\n1\n")
    assert f"write {bucket.url}/**/*.csv" in project.load(Files(f"{bucket.url}/*.csv")).notes[0]


def test_an_object_that_is_moved_or_grows_counts_once(project, warehouse, bucket):
    bucket.put("new/a.csv", "id\n1\n")
    project.load(Files(bucket.url))
    bucket.put("done/a.csv", "id\n1\n")
    bucket.delete("new/a.csv")
    assert project.load(Files(bucket.url)).read == 0
    bucket.put("done/a.csv", "id\n1\n2\n")
    project.load(Files(bucket.url))
    assert ids(warehouse) == [1, 2]


def test_an_object_that_changes_after_the_listing_waits_for_the_next_run(project, warehouse, bucket, monkeypatch):
    bucket.put_all({"a.csv": "id\n1\n", "b.csv": "id\n2\n"})
    fetch = S3Store.fetch
    with monkeypatch.context() as patch:
        patch.setattr(S3Store, "fetch", lambda store, name: bucket.put("a.csv", "id\n3\n") or fetch(store, name))
        assert project.run(Files(bucket.url)).error == f"{bucket.url}/a.csv: it changed after it was listed."
    assert (ids(warehouse), downloads(project)) == ([2], [])
    project.load(Files(bucket.url))
    assert ids(warehouse) == [2, 3]


def test_what_a_killed_run_downloaded_goes_at_the_next(project, warehouse, bucket):
    bucket.put("a.csv", "id\n1\n")
    project.declare(
        f"""
        import os, signal
        class T(Pipeline):
            source = Files("{bucket.url}")
            transform = rowwise(lambda rows: os.kill(os.getpid(), signal.SIGKILL))
            into = Table("t")
        """
    )
    result = project.cli("run")
    assert downloads(project), result.stdout + result.stderr
    bucket.delete("a.csv")
    project.load(Files(bucket.url))
    assert downloads(project) == []


@pytest.mark.parametrize(
    ("path", "settings", "problem", "way_on"),
    [
        ("s3://no-such-bucket/*.csv", {}, "NoSuchBucket", "Check the path"),
        ("{url}/missing.csv", {}, "Not Found", "The path of a folder ends in /"),
        ("s3://*/a.csv", {}, "starts with the name of a bucket", "s3://bucket/folder/*.csv"),
        ("{url}", {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY"),
        ("{url}", {"AWS_ACCESS_KEY_ID": "wrong-key"}, "InvalidAccessKeyId", "AWS_ACCESS_KEY_ID"),
        ("{url}", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "Unable to locate cred", "AWS_PROFILE"),
        ("{url}", {"AWS_PROFILE": "nobody"}, "(nobody) could not be found", "AWS_PROFILE"),
        ("{url}", {"AWS_ENDPOINT_URL": "127.0.0.1:{port}"}, "Invalid endpoint", "AWS_"),
        ("{url}", {"AWS_ENDPOINT_URL": "http://127.0.0.1:{port}", "AWS_MAX_ATTEMPTS": "1"}, "connect", "ENDPOINT_URL"),
    ],
)
def test_a_fault_names_its_cause_and_the_setting(project, bucket, path, settings, problem, way_on):
    os.environ.update({name: value.format(port=free_port()) for name, value in settings.items()})
    outcome = project.run(Files(path.format(url=bucket.url)))
    assert problem in outcome.error
    assert way_on in outcome.way_on


@pytest.mark.parametrize(
    ("status", "code", "kind"), [(503, "SlowDown", TransientError), (403, "AccessDenied", HeadraceError)]
)
def test_only_a_refusal_that_may_pass_is_retried(status, code, kind):
    assert type(_refusal("", {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}})) is kind


def test_a_missing_extra_names_the_command(project, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "pip install 'boto3'" in project.run(Files(bucket.url)).way_on
