"""A worker process for each core. They are forked before TensorFlow runs any operation."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from babyweight.errors import BabyweightError, explain_or_raise

Work = Callable[[socket.socket, Callable[[], None]], None]
"""Serves on a socket until SIGTERM. It calls the function once it can answer."""

_FORK = multiprocessing.get_context("fork")

log = logging.getLogger(__name__)


def run_workers(work: Work, listeners: list[socket.socket], ready: Callable[[], None]) -> None:
    """Run workers until this process is stopped. One that dies is replaced, on its socket."""
    if len(listeners) == 1:
        work(listeners[0], ready)
        return
    workers = _Workers(work)
    try:
        workers.start(listeners)
        ready()
        while True:
            dead = workers.wait_for_deaths()
            log.warning("A worker has died, so another takes its place.")
            workers.start(dead)
    finally:
        workers.stop()


class _Workers:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._running: dict[BaseProcess, socket.socket] = {}
        # Only the parent keeps the end for writing, so a read returns when the parent has gone.
        self._lifeline, self._parents_end = os.pipe()

    def start(self, listeners: list[socket.socket]) -> None:
        """Returns once they can all answer."""
        for outcome in [self._fork(listener) for listener in listeners]:
            with outcome:
                try:
                    failure = outcome.recv()
                except EOFError:
                    failure = "A worker ended while it was starting."
            if failure:
                raise BabyweightError(failure)

    def wait_for_deaths(self) -> list[socket.socket]:
        ended = wait([process.sentinel for process in self._running])
        dead = [process for process in self._running if process.sentinel in ended]
        for process in dead:
            process.join()
        return [self._running.pop(process) for process in dead]

    def stop(self) -> None:
        for process, listener in self._running.items():
            listener.close()
            process.terminate()
        for process in self._running:
            process.join()

    def _fork(self, listener: socket.socket) -> Connection:
        outcome, theirs = _FORK.Pipe(duplex=False)
        with theirs:
            process = _FORK.Process(target=self._be_worker, args=(listener, theirs))
            # Python would swallow a SIGTERM that reached the child before `_be_worker`.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            try:
                process.start()
                self._running[process] = listener
            finally:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        return outcome

    def _be_worker(self, listener: socket.socket, outcome: Connection) -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        os.close(self._parents_end)
        os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which stops each worker once.
        threading.Thread(target=self._end_with_parent, daemon=True).start()
        try:
            self._work(listener, lambda: outcome.send(None))
        except Exception as error:
            outcome.send(str(explain_or_raise(error)))
            sys.exit(1)

    def _end_with_parent(self) -> None:
        os.read(self._lifeline, 1)
        os.kill(os.getpid(), signal.SIGKILL)
