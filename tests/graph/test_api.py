"""`headrace.run`, in a program that is not Headrace's own."""

import subprocess
import sys
import textwrap

import pytest

import headrace
from headrace.errors import UsageError

ORDERS = """
from headrace import *
import headrace, pathlib

class Orders(Pipeline):
    source, into = Files("orders.csv"), Table("orders")
"""
STATE = """
import atexit, csv, gc, logging, os, signal, sys, threading, warnings
import luigi, luigi.rpc, luigi.worker

def state():
    hooks = sys.excepthook, list(sys.meta_path), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    of_luigi = luigi.configuration.get_config().sections(), luigi.worker.fork_lock, luigi.rpc.HAS_REQUESTS
    return hooks, of_luigi, dict(os.environ), gc.get_threshold(), logging.getLogger("luigi-interface").disabled
"""


def program(project, code, **options):
    project.write("orders.csv", "id\n1\n")
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=project.root, capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_neither_importing_nor_running_changes_the_process(project):
    project.write(".env", "REGION=north\n")
    code = f"{STATE}\nbefore, at_exit = state(), atexit._ncallbacks()\n{ORDERS}"
    code += "print(state() == before, atexit._ncallbacks() - at_exit)\nprint(run(Orders)[0].added, state() == before)"
    assert program(project, code) == ["True 0", "1 True"]


def test_luigi_keeps_requests_when_headrace_imports_it_first(project):
    assert program(project, f"{ORDERS}\nimport luigi.rpc; print(luigi.rpc.HAS_REQUESTS)") == ["True"]


def test_it_runs_any_number_of_times_and_in_threads(project, warehouse):
    code = """
        from concurrent.futures import ThreadPoolExecutor

        def show(**options):
            [outcome] = headrace.run(Orders, **options)
            print(outcome.state, outcome.read, outcome.added)

        show(dry_run=True), show(), show(), show(force=True)
        pathlib.Path("orders.csv").write_text("id\\n1\\n2\\n")
        with ThreadPoolExecutor(2) as pool:
            print(sorted(each.result()[0].state for each in [pool.submit(headrace.run, Orders) for _ in range(2)]))
        pathlib.Path("orders.csv").unlink()
        show()
    """
    assert program(project, ORDERS + textwrap.dedent(code)) == [
        *("loaded 1 1", "loaded 1 1", "unchanged 0 0", "loaded 1 0"),
        *("['loaded', 'unchanged']", "failed 0 0"),
    ]
    assert warehouse.texts("orders") == [("1",), ("2",)]


def test_each_run_reads_the_settings_anew(project, warehouse):
    code = """
        class Tagged(Pipeline):
            source, into = Files("orders.csv"), Table("orders")
            transform = lambda rows: rows.assign(region=Setting("REGION").get())

        for region in ("north", "south"):
            pathlib.Path(".env").write_text(f"REGION={region}")
            headrace.run(Tagged)
    """
    program(project, ORDERS + textwrap.dedent(code))
    assert warehouse.texts("orders") == [("1", "south")]


def test_the_program_still_gets_a_signal_that_stopped_the_run(project):
    code = """
        import os, signal
        signal.signal(signal.SIGTERM, lambda *_: print("shutting down"))

        class Stopped(Pipeline):
            source, into = Files("orders.csv"), Table("stopped")
            transform = lambda rows: os.kill(os.getpid(), signal.SIGTERM)

        print(headrace.run(Stopped)[0].error)
        print(headrace.run(Orders)[0].state)
    """
    assert program(project, ORDERS + textwrap.dedent(code)) == [
        "shutting down",
        "The run was stopped by SIGTERM.",
        "loaded",
    ]


def test_workers_that_are_spawned_get_their_run(project, warehouse):
    project.write("orders.csv", "id\n1\n")
    project.declare("""
        import multiprocessing
        multiprocessing.set_start_method("spawn", force=True)

        class A(Pipeline):
            source, into = Files("orders.csv"), Table("a")

        class B(Pipeline):
            source, into, after = Files("orders.csv"), Table("b"), [A]

        if __name__ == "__main__":
            import luigi
            raise SystemExit(not luigi.build([B()], local_scheduler=True, workers=2))
    """)
    result = subprocess.run(
        [sys.executable, project.root / "etl_pipeline.py"], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, warehouse.texts("b")) == (0, [("1",)]), result.stderr


@pytest.mark.parametrize("given", [(), ("orders",), (headrace.Pipeline,)])
def test_it_takes_only_pipelines(given):
    with pytest.raises(UsageError, match="run takes pipelines"):
        headrace.run(*given)


def test_a_thread_that_outlives_the_script_keeps_its_project(project):
    project.write("orders.csv", "id\n1\n")
    code = """
        import threading

        def later():
            threading.main_thread().join()
            print(Orders._project().root)

        threading.Thread(target=later).start()
    """
    script = project.write("service.py", ORDERS + textwrap.dedent(code))
    result = subprocess.run([sys.executable, script], cwd=project.root.parent, capture_output=True, text=True)
    assert result.stdout.strip() == str(project.root), result.stderr
