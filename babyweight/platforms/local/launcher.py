"""Start commands by forking a process that has imported TensorFlow, so that a run imports it once.

The launcher runs no TensorFlow operation, after which forking would be unsafe. Each command gets a
supervisor, which kills it when its caller hangs up or its lock file goes. No process id is stored,
so none can be mistaken for another process's.

The standard library's fork server would do, but it cannot start another environment's Python.
"""

import gc
import importlib
import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import wait

_POLL_SECONDS = 0.05
_MAX_REQUEST_BYTES = 1 << 16
_Fork = multiprocessing.get_context("fork").Process


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    scratch: str
    """The folder for its temporary files."""
    imports: Sequence[str] = ()
    """Modules that later commands will need too."""
    lock: str | None = None
    """If this file goes, the command is killed."""
    descriptor_option: str | None = None
    """The option that tells the command the number of the descriptor it inherits."""


class Launcher:
    def __init__(self, python: str) -> None:
        self._python = python
        self._process: subprocess.Popen[bytes] | None = None

    @contextmanager
    def start(self, command: Command, stderr: int, inherit: int) -> Iterator[Callable[[], int]]:
        """Gives a function that waits for the exit status. Leaving the block kills the command."""
        process = self._running()

        def exit_status() -> int:
            if reply := ours.recv(16):
                return int(reply)
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)  # This Python cannot run the launcher.
            return -signal.SIGKILL

        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                request = json.dumps(asdict(command)).encode()
                socket.send_fds(self._requests, [request], [theirs.fileno(), stderr, inherit])
            try:
                yield exit_status
            finally:
                ours.shutdown(socket.SHUT_WR)
                while ours.recv(16):  # Until all of its processes have gone.
                    pass

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self._requests, theirs = socket.socketpair()
            with theirs:
                # -P: a folder named babyweight must not stand in for the package.
                self._process = subprocess.Popen(
                    [self._python, "-P", "-m", "babyweight", "launcher"],
                    stdin=theirs.fileno(),
                    start_new_session=True,
                )
            weakref.finalize(self, _stop, self._process, self._requests)
        return self._process


def _stop(process: subprocess.Popen[bytes], requests: socket.socket) -> None:
    requests.close()
    process.wait()


def take_requests(main: Callable[[], None]) -> None:
    """The launcher itself, until its caller has gone. Each fork calls `main`."""
    requests = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    while (request := socket.recv_fds(requests, _MAX_REQUEST_BYTES, 3))[0]:
        command, descriptors = Command(**json.loads(request[0])), request[1]
        for module in command.imports:
            importlib.import_module(module)
        gc.freeze()  # Or each fork's collector would copy every page.
        _Fork(target=_supervise, args=(main, command, *descriptors)).start()
        for descriptor in descriptors:
            os.close(descriptor)
    for supervisor in multiprocessing.active_children():
        supervisor.join()
    os._exit(0)  # Unloading TensorFlow takes half a second.


def _supervise(
    main: Callable[[], None], command: Command, caller: int, stderr: int, inherited: int
) -> None:
    os.setsid()
    try:
        process = _Fork(target=_run_command, args=(main, command, stderr, inherited))
        process.start()
        while not command.lock or os.path.exists(command.lock):
            if ready := wait([process.sentinel, caller], _POLL_SECONDS):
                if caller not in ready:
                    process.join()
                    os.write(caller, str(process.exitcode).encode())
                break
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def _run_command(main: Callable[[], None], command: Command, stderr: int, inherited: int) -> None:
    os.dup2(stderr, sys.stderr.fileno())
    os.environ["TMPDIR"] = tempfile.tempdir = command.scratch
    sys.argv[1:] = command.arguments
    if command.descriptor_option:
        sys.argv.append(f"{command.descriptor_option}={inherited}")
    main()
