from support.examples import copy_example, run_script

TABLES = ["accounts", "addresses", "phones", "payments", "cards", "limits", "notes", "totals"]


def counts(project):
    query = "SELECT " + ", ".join(f"(SELECT count(*) FROM {table})" for table in TABLES)
    return project.cli("sql", query).stdout.split()[1]


def test_the_sample_fills_eight_tables_and_gives_way_to_a_real_file(embedded_project):
    project = copy_example("mainframe", embedded_project)
    run_script(project)
    assert counts(project) == "3,2,3,3,1,2,2,3"
    sums = project.cli("sql", "SELECT parent_key, sum(field_3) FROM payments GROUP BY 1 ORDER BY 1")
    assert sums.stdout.split()[1:] == ["000117,105.50", "000245,48.20"]
    real = project.write("real.txt", "".join(f"0{type_}*K9*x\n" for type_ in range(1, 8)))
    run_script(project, MAINFRAME_FILE=str(real))
    assert counts(project) == "1,1,1,1,1,1,1,0"
