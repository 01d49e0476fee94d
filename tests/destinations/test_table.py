"""A table's modes, its guards, and its columns over time."""

import pytest

from headrace import Database, Files, Integer, Table, Text, rowwise

FILE, FOLDER, T = Files("t.csv"), Files("in/*.csv"), Database("t")
BY_ID = Table("t", mode="merge", key="id")
BY_VERSION = Table("t", mode="merge", key="id", order_by="ver")


def numbered(count):
    return "id\n" + "".join(f"{number}\n" for number in range(count))


def test_a_replaced_file_writes_only_the_rows_that_differ(project, warehouse, monkeypatch):
    monkeypatch.setattr("headrace.destinations.postgres.pairing.ROWS_IN_MEMORY", 300)
    monkeypatch.setattr("headrace.destinations.postgres.load._MANY_ROWS", 300)
    project.write("t.csv", numbered(2000) + "7\n7\n")
    project.load(FILE)
    project.write("t.csv", numbered(2000).replace("\n5\n", "\n-5\n") + "7\n")
    outcome = project.load(FILE)
    assert (outcome.added, outcome.removed, outcome.rows) == (1, 2, 2001)
    assert warehouse.column("SELECT count(*) FROM t GROUP BY created_at ORDER BY created_at") == [2000, 1]
    assert warehouse.column("SELECT id FROM t WHERE id BETWEEN -5 AND 7 ORDER BY id") == [-5, 0, 1, 2, 3, 4, 6, 7, 7]


def test_a_longer_decimal_elsewhere_rewrites_no_other_row(project):
    project.write("t.csv", "price\n1.5\n")
    project.load(FILE)
    project.write("t.csv", "price\n1.5\n2.125\n")
    outcome = project.load(FILE)
    assert (outcome.added, outcome.removed) == (1, 0)


def test_s7_a_constraint_that_the_last_row_breaks_leaves_the_old_rows(project, warehouse):
    project.write("t.csv", "id\n1\n")
    project.load(FILE)
    warehouse.execute("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 10)")
    project.write("t.csv", "id\n2\n3\n99\n")
    outcome = project.run(FILE)
    assert (outcome.state, outcome.effect) == ("failed", "Nothing was changed.")
    assert '"small"' in outcome.error
    assert warehouse.texts("t") == [("1",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name\n", "from 1,000 rows to 0"),
        ("id,name\n" + "1,a\n" * 499, "to 499"),
        (numbered(1000), "lose the column name"),
    ],
)
def test_s9_a_mirror_does_not_shrink_by_accident(project, warehouse, content, message):
    project.write("t.csv", "id,name\n" + "1,a\n" * 1000)
    project.load(FILE)
    project.write("t.csv", content)
    outcome = project.run(FILE)
    assert message in outcome.error
    assert "--allow-shrink" in outcome.way_on
    assert warehouse.texts("t") == [("1", "a")] * 1000
    assert project.load(FILE, allow_shrink=True).rows == content.count("\n") - 1


def test_s9_a_missing_file_leaves_the_table(project, warehouse):
    project.load(Files(project.write("t.csv", "id\n1\n")))
    (project.root / "t.csv").unlink()
    assert "There is no file" in project.run(FILE).error
    assert warehouse.texts("t") == [("1",)]


def test_a_source_table_that_is_emptied_is_guarded_too(project, source):
    source.execute("CREATE TABLE t AS SELECT 1 AS id")
    project.load(T)
    source.execute("DELETE FROM t")
    assert "from 1 rows to 0" in project.run(T).error


def test_a_table_of_someone_else_is_left_alone_until_it_is_adopted(project, warehouse):
    warehouse.execute("CREATE TABLE t (id int, own text DEFAULT 'mine'); INSERT INTO t VALUES (1), (9)")
    project.write("t.csv", "id\n1\n2\n")
    assert "--adopt" in project.run(FILE).way_on
    outcome = project.load(FILE, adopt=True)
    assert (outcome.added, outcome.removed, warehouse.texts("t")) == (1, 1, [("1", "mine"), ("2", "mine")])
    assert project.load(FILE).state == "unchanged"


def test_adopting_in_append_keeps_the_rows_and_the_types_and_doubles_none(project, warehouse):
    warehouse.execute("CREATE TABLE t (id int, price numeric(6,2)); INSERT INTO t VALUES (1, 2.5), (9, 1)")
    project.write("in/a.csv", "id,price\n1,2.5\n2,3\n")
    project.load(FOLDER, adopt=True)
    assert warehouse.texts("t") == [("1", "2.50"), ("2", "3.00"), ("9", "1.00")]
    assert warehouse.types("t") == {"id": "integer", "price": "numeric(6,2)"}
    project.write("in/b.csv", "id,price\n3,0.125\n")
    project.load(FOLDER)
    assert warehouse.value("SELECT price::text FROM t WHERE id = 3") == "0.125"


def test_an_adopted_text_column_gets_a_files_text_as_it_is(project, warehouse):
    warehouse.execute(
        "CREATE TABLE t (p text, d varchar(10), ok text); INSERT INTO t VALUES ('1.5', '25/03/2031', 'yes')"
    )
    project.write("in/a.csv", "p,d,ok\n1.5,25/03/2031,yes\n2.25,26/03/2031,no\n")
    project.load(FOLDER, adopt=True)
    project.load(FOLDER, columns={"ok": Text()}, force=True)
    assert warehouse.texts("t") == [("1.5", "25/03/2031", "yes"), ("2.25", "26/03/2031", "no")]


def test_two_pipelines_do_not_fill_one_table(project):
    project.write("t.csv", "id\n1\n")
    project.load(FILE)
    assert "filled by the pipeline t" in project.run(FILE, name="other").error
    assert project.load(FILE, name="other", adopt=True).added == 0


def test_a_mirrors_types_are_those_of_a_fresh_load(project, warehouse):
    for value, sql in (("1", "bigint"), ("x", "text"), ("2031-01-02", "date"), ("1.5", "numeric"), ("yes", "boolean")):
        project.write("t.csv", f"a\n{value}\n")
        project.load(FILE)
        assert (warehouse.types("t"), warehouse.texts("t")) == ({"a": sql}, [(value.replace("yes", "true"),)])


def test_a_view_that_prevents_a_change_of_type_is_named(project, warehouse):
    project.write("t.csv", "a\n1\n")
    project.load(FILE)
    warehouse.execute("CREATE VIEW report AS SELECT a FROM t")
    project.write("t.csv", "a\nx\n")
    assert "view report" in project.run(FILE).error
    assert warehouse.texts("t") == [("1",)]


def test_a_reader_delays_a_change_of_columns_but_no_other_load(project, warehouse, monkeypatch):
    monkeypatch.setattr("headrace.destinations.postgres.relation.DDL_LOCK_TIMEOUT", "50ms")
    project.write("t.csv", "a\n1\n")
    project.load(FILE)
    with warehouse.connect() as reader:
        reader.cursor().execute("SELECT * FROM t")
        project.write("t.csv", "a\n2\n")
        project.load(FILE)
        project.write("t.csv", "a,b\n2,3\n")
        assert "open transaction" in project.run(FILE).error
    project.load(FILE)


def test_in_append_a_date_widens_and_an_empty_column_takes_its_type_later(project, warehouse):
    project.write("in/a.csv", "at,size\n2031-01-02,\n")
    project.load(FOLDER)
    project.write("in/b.csv", "at,size\n2031-01-03 10:30,5\n")
    project.load(FOLDER)
    assert warehouse.types("t") == {"at": "timestamp without time zone", "size": "bigint"}
    assert warehouse.texts("t") == [("2031-01-02 00:00:00", None), ("2031-01-03 10:30:00", "5")]


def test_in_append_a_new_declaration_changes_no_value_of_a_file_that_has_left(project, warehouse):
    gone = project.write("in/a.csv", "code\n007\n")
    project.write("in/b.csv", "code\n8\n")
    project.load(FOLDER)
    gone.unlink()
    project.load(FOLDER, columns={"code": Integer()})
    assert warehouse.texts("t") == [("007",), ("8",)]


def test_in_append_naming_the_date_format_gives_a_doubtful_column_its_type(project, warehouse):
    project.write("in/a.csv", "day\n02/03/2031\n")
    project.load(FOLDER)
    project.load(Files("in/*.csv", date_format="%d/%m/%Y"))
    assert (warehouse.types("t"), warehouse.texts("t")) == ({"day": "date"}, [("2031-03-02",)])


def test_a_dropped_append_table_is_loaded_again(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER)
    warehouse.execute("DROP TABLE t")
    assert project.load(FOLDER).rows == 1


def test_going_from_a_plain_transform_to_append_doubles_nothing(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER, Table("t", mode="mirror"), transform=lambda rows: rows)
    project.load(FOLDER)
    assert warehouse.texts("t") == [("1",)]


@pytest.mark.parametrize("files", [["7,2,sent\n7,1,draft\n,3,x\n"], ["7,2,sent\n", "7,1,draft\n,3,x\n"]])
def test_s10_the_highest_version_wins_and_a_row_with_no_key_is_rejected(project, warehouse, files):
    for number, rows in enumerate(files):
        project.write(f"in/{number}.csv", "id,ver,state\n" + rows)
        project.load(FOLDER, BY_VERSION)
    assert warehouse.texts("t") == [("7", "2", "sent")]
    assert [(reason, original["state"]) for _, _, reason, original in warehouse.rejects()] == [
        ("the key id is missing", "x")
    ]


@pytest.mark.parametrize("transform", [None, rowwise(lambda rows: rows.assign(city=rows["city"].str.title()))])
@pytest.mark.parametrize("runs", [1, 2])
def test_s18_a_merge_leaves_alone_the_columns_that_a_file_lacks(project, warehouse, transform, runs):
    project.write("in/a.csv", "id,city,note\n5,Oslo,fragile\n")
    if runs == 2:
        project.load(FOLDER, BY_ID, transform=transform)
    project.write("in/b.csv", "id,city\n5,Rome\n5,Bern\n")
    project.load(FOLDER, BY_ID, transform=transform)
    assert warehouse.texts("t") == [("5", "Bern", "fragile")]


def test_a_merge_never_deletes_and_writes_only_what_differs(project, source, warehouse):
    source.execute("CREATE TABLE t AS SELECT n AS id, 'old' AS word FROM generate_series(1, 1000) n")
    project.load(T, BY_ID)
    source.execute("DELETE FROM t WHERE id = 1; UPDATE t SET word = 'new' WHERE id = 2; INSERT INTO t VALUES (0, '')")
    outcome = project.load(T, BY_ID)
    assert (outcome.added, outcome.updated, outcome.removed, outcome.rows) == (1, 1, 0, 1001)
    source.execute("INSERT INTO t VALUES (1, 'back')")
    assert project.load(T, BY_ID).updated == 1
    assert warehouse.texts("t") == source.texts("t")


def test_a_database_may_not_repeat_a_key_even_in_a_later_run(project, source):
    source.execute("CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 1000) n")
    project.load(T, BY_ID)
    source.execute("INSERT INTO t VALUES (3)")
    outcome = project.run(T, BY_ID)
    assert "(id)=(3) more than once" in outcome.error
    assert "order_by" in outcome.way_on


def test_a_misspelt_key_names_the_nearest_column(project):
    project.write("t.csv", "order_id\n1\n")
    assert project.run(FILE, Table("t", mode="merge", key="orderid")).way_on == "Did you mean 'order_id'?"


def test_names_are_quoted(project, warehouse):
    project.write("t.csv", 'select,"x""; DROP TABLE y; --",xmin,%s\n1,2,3,4\n')
    for into in (Table('My "Schema".t%s; --'), Table("m%s", mode="merge", key="select")):
        project.load(FILE, into)
        project.load(FILE, into, force=True)
    assert list(warehouse.types('"My ""Schema"""."t%s; --"')) == ["select", "x_drop_table_y", "xmin_", "s"]


@pytest.mark.parametrize(("count", "bad", "loads"), [(100, 10, True), (100, 11, False), (400, 20, True), (2, 2, False)])
def test_too_many_rejects_stop_the_load(project, source, count, bad, loads):
    source.execute(f"CREATE TABLE t AS SELECT CASE WHEN n > {bad} THEN 'x' END AS a FROM generate_series(1, {count}) n")
    outcome = project.run(T, columns={"a": Text(required=True)})
    assert outcome.ok == loads
    assert loads or (f"a is missing ({bad})" in outcome.error and "max_rejects" in outcome.way_on)
    assert project.load(T, columns={"a": Text(required=True)}, max_rejects=1, force=True).rejected == bad


def test_a_dry_run_shows_the_change_and_the_guard_and_changes_nothing(project, warehouse):
    project.write("t.csv", "id,name\n1,a\n2,b\n")
    project.load(FILE)
    state = "SELECT (SELECT array_agg(l)::text FROM headrace.ledgers l), (SELECT array_agg(t)::text FROM t)"
    before = warehouse.rows(state)
    project.write("t.csv", "id\n2\n3\n")
    outcome = project.run(FILE, dry_run=True)
    assert outcome.samples == {"added": [{"id": "3"}], "removed": [{"id": "1"}]}
    assert "would lose the column name" in outcome.guards[0]
    assert (outcome.ok, outcome.changed, warehouse.rows(state)) == (False, False, before)


def test_fixing_an_old_file_does_not_undo_a_later_one(project, warehouse):
    project.write("in/01.csv", "id,state\n1,draft\n2,x\n")
    project.write("in/02.csv", "id,state\n1,sent\n")
    project.load(FOLDER, BY_ID)
    project.write("in/01.csv", "id,state\n1,draft\n2,fixed\n")
    project.load(FOLDER, BY_ID)
    assert warehouse.texts("t") == [("1", "sent"), ("2", "fixed")]


def test_a_changed_row_does_not_take_the_rows_that_refer_to_it(project, warehouse):
    project.write("t.csv", "id,name\n1,a\n2,b\n")
    project.load(FILE)
    warehouse.execute(
        "ALTER TABLE t ADD PRIMARY KEY (id);"
        "CREATE TABLE notes (id bigint REFERENCES t ON DELETE CASCADE, note text); INSERT INTO notes VALUES (1, 'mine')"
    )
    project.write("t.csv", "id,name\n1,A\n2,b\n")
    project.load(FILE)
    assert warehouse.rows("SELECT * FROM notes") == [(1, "mine")]
    assert warehouse.texts("t") == [("1", "A"), ("2", "b")]


@pytest.mark.parametrize("later", [Table("t", mode="merge", key=["id", "day"]), Table("t")])
def test_a_merges_index_leaves_with_its_key(project, warehouse, later):
    project.write("t.csv", "id,day\n1,1\n1,2\n")
    project.load(FILE, BY_ID)
    project.load(FILE, later)
    assert warehouse.texts("t") == [("1", "1"), ("1", "2")]


def test_adopting_a_table_that_was_made_anew_fills_it(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER)
    warehouse.execute("DROP TABLE t; CREATE TABLE t (id bigint PRIMARY KEY)")
    project.load(FOLDER, adopt=True)
    assert warehouse.texts("t") == [("1",)]


def test_order_by_a_date_that_stayed_text_picks_no_wrong_winner(project, warehouse):
    project.write("t.csv", "id,state,day\n1,old,05/01/2031\n1,new,02/03/2032\n")
    outcome = project.run(FILE, Table("t", mode="merge", key="id", order_by="day"))
    assert "as text it would sort wrongly" in outcome.error
    assert "date_format" in outcome.way_on


def test_a_child_tables_rows_are_left_alone(project, warehouse):
    project.write("t.csv", "id\n1\n2\n")
    project.load(FILE)
    warehouse.execute("CREATE TABLE archive () INHERITS (t); INSERT INTO archive (id) VALUES (77)")
    project.write("t.csv", "id\n3\n2\n")
    project.load(FILE)
    assert warehouse.column("SELECT id FROM archive") == [77]


def test_a_truncated_append_table_is_not_called_up_to_date(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER)
    warehouse.execute("TRUNCATE t")
    outcome = project.load(FOLDER)
    assert (outcome.rows, warehouse.texts("t")) == (1, [("1",)])


def test_going_from_a_plain_mirror_to_append_keeps_what_left(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.write("in/b.csv", "id\n2\n")
    project.load(FOLDER, Table("t", mode="mirror"), transform=lambda d: d)
    (project.root / "in/a.csv").unlink()
    outcome = project.run(FOLDER)
    assert "would remove the rows of in/a.csv" in outcome.error
    assert warehouse.texts("t") == [("1",), ("2",)]


def test_a_restored_append_table_gets_the_files_that_it_lacks(project, warehouse):
    project.write("in/a.csv", "id\n1\n")
    project.load(FOLDER)
    warehouse.execute("CREATE TABLE backup AS TABLE t")
    project.write("in/b.csv", "id\n2\n")
    project.load(FOLDER)
    warehouse.execute("DROP TABLE t; ALTER TABLE backup RENAME TO t")
    project.load(FOLDER)
    assert warehouse.texts("t") == [("1",), ("2",)]


def test_a_file_that_has_left_keeps_the_last_word_when_an_older_one_is_read_again(project, warehouse):
    project.write("in/01.csv", "id,state\n1,draft\n")
    later = project.write("in/02.csv", "id,state\n1,sent\n")
    project.load(FOLDER, BY_ID)
    later.unlink()
    project.load(FOLDER, BY_ID, force=True)
    assert warehouse.texts("t") == [("1", "sent")]
    project.write("in/00.csv", "id,state\n1,paid\n")
    project.load(FOLDER, BY_ID)
    assert warehouse.texts("t") == [("1", "paid")]


@pytest.mark.parametrize("wrap", [rowwise, lambda function: function])
def test_s18_holds_through_a_function_that_fills_gaps(project, warehouse, wrap):
    fill = wrap(lambda rows: rows.assign(loud=rows["note"].str.upper()).fillna({"note": "Not Found"}))
    for content in ("id,city,note\n5,Oslo,fragile\n", "id,city\n5,Bern\n"):
        project.write("t.csv", content)
        project.load(FILE, BY_ID, transform=fill)
    assert warehouse.texts("t") == [("5", "Bern", "fragile", "FRAGILE")]


def test_a_plain_function_may_not_merge_a_file_that_lacks_an_earlier_files_column(project):
    project.write("in/a.csv", "id,note\n5,fragile\n")
    project.write("in/b.csv", "id\n5\n")
    assert "in/b.csv has no column note" in project.run(FOLDER, BY_ID, transform=lambda rows: rows).error


@pytest.mark.parametrize("into", [Table("t"), BY_ID])
def test_a_column_that_is_excluded_later_leaves_the_table_the_rejects_and_the_history(project, warehouse, into):
    columns = {"id": Integer()}
    gone = project.write("in/a.csv", "id,Card\n1,987654321\nx,987654321\n")
    project.write("in/b.csv", "id,Card\n2,987654321\n")
    project.load(FOLDER, into, columns=columns)
    gone.unlink()
    without = Files("in/*.csv", exclude="card")
    assert "still holds card" in project.run(without, into, columns=columns).error
    project.load(without, into, columns=columns, allow_shrink=True)
    assert warehouse.texts("t") == [("1",), ("2",)]
    assert [original for *_, original in warehouse.rejects()] == [{"id": "x"}]
    assert "987654321" not in str(warehouse.rows("SELECT outcome FROM headrace.runs"))
