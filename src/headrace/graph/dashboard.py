"""The project's own luigid, on loopback only, since it has no login."""

from collections.abc import Callable
from contextlib import ExitStack, suppress

from headrace.errors import HeadraceError
from headrace.system.locks import is_locked, locked
from headrace.system.project import Project

USUAL_PORT = 8082
_KEEP_TASKS_SECONDS = 3600


def dashboard_port(project: Project) -> int | None:
    """Where this project's luigid listens, if it is up."""
    file = project.root / "data" / "dashboard" / "port"
    with suppress(OSError, ValueError):
        return int(file.read_text()) if is_locked(file) else None
    return None


def serve(project: Project, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. With no `port`, take Luigi's usual one if it is free, and otherwise any."""
    import asyncio

    from luigi.scheduler import Scheduler
    from luigi.server import app
    from tornado.httpserver import HTTPServer
    from tornado.netutil import bind_sockets

    file = project.folder("dashboard") / "port"

    async def run() -> None:
        try:
            sockets = bind_sockets(USUAL_PORT if port is None else port, "127.0.0.1")
        except OSError as error:
            if port is not None:
                raise HeadraceError(
                    f"Cannot listen on port {port}: {error.strerror}.", "Choose another with --port."
                ) from None
            sockets = bind_sockets(0, "127.0.0.1")
        scheduler = Scheduler(remove_delay=_KEEP_TASKS_SECONDS, record_task_history=False)
        HTTPServer(app(scheduler)).add_sockets(sockets)
        file.write_text(str(sockets[0].getsockname()[1]))
        announce(f"http://127.0.0.1:{sockets[0].getsockname()[1]}/")
        while True:
            await asyncio.sleep(30)
            scheduler.prune()

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(locked(file, wait=False))
        except BlockingIOError:
            raise HeadraceError(
                f"The dashboard is already up, at http://127.0.0.1:{dashboard_port(project)}/."
            ) from None
        asyncio.run(run())
