"""Ctrl-C, SIGTERM and a timeout end a job promptly, also while it waits for a database."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from headrace.clients.postgres.connection import hang_up_all

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

stopping = threading.Event()
"""Set once the run has been told to stop. Pipelines that have not begun then do not."""
_stop_signals: list[int] = []


class Interrupted(BaseException):
    """Not an Exception, so that no `except` in the user's code swallows it."""


@contextmanager
def _handling(signals: tuple[int, ...], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextmanager
def forwarding_signals() -> Iterator[None]:
    """For the process that runs the workers: it tells them to stop, and stays to report."""
    main = os.getpid()

    def handle(number: int, _: FrameType | None) -> None:
        was_stopping = stopping.is_set()
        _stop_signals.append(number)
        stopping.set()
        workers = multiprocessing.active_children() if os.getpid() == main else []
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker.pid or 0, signal.SIGTERM)
        if not workers and not was_stopping:
            raise Interrupted(f"The run was stopped by {signal.Signals(number).name}.")

    stopping.clear()
    _stop_signals.clear()
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with _handling(_STOP_SIGNALS, handle):
        yield


@contextmanager
def reraising_signal() -> Iterator[None]:
    """For a run inside another program, whose own handler must still get a signal that stopped the run."""
    try:
        yield
    finally:
        if _stop_signals and threading.current_thread() is threading.main_thread():
            number = _stop_signals[0]
            _stop_signals.clear()
            stopping.clear()
            signal.raise_signal(number)


@contextmanager
def interruptible(timeout: float | None) -> Iterator[None]:
    """Raise Interrupted inside the block when told to stop, or after `timeout` seconds."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    raised: Interrupted | None = None

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal raised
        if number != signal.SIGALRM:
            _stop_signals.append(number)
            stopping.set()
        if not raised:
            if number == signal.SIGALRM:
                raised = Interrupted(f"The run took longer than its timeout of {timeout:g} s.")
            else:
                raised = Interrupted(f"The run was stopped by {signal.Signals(number).name}.")
            raise raised

    signals = (*_STOP_SIGNALS, *([signal.SIGALRM] if timeout else []))
    with _hanging_up_on(signals), _handling(signals, handle):
        try:
            if timeout:
                signal.setitimer(signal.ITIMER_REAL, timeout)
            yield
        except Exception:
            if raised:  # something swallowed it, and the run then failed on its closed connections
                raise raised from None
            raise
        finally:
            if timeout:
                signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def _hanging_up_on(signals: tuple[int, ...]) -> Iterator[None]:
    """Python runs no handler while the driver waits, so a thread watches for the signal and closes the connections."""
    reading, writing = socket.socketpair()
    writing.setblocking(False)

    def listen() -> None:
        while heard := reading.recv(1):
            if heard[0] in signals:
                hang_up_all()
                return

    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    previous = signal.set_wakeup_fd(writing.fileno(), warn_on_full_buffer=False)
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        writing.shutdown(socket.SHUT_WR)
        thread.join()
        writing.close()
        reading.close()
