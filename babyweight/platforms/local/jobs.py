"""A job as a process that cannot outlive its caller, and that any other process can cancel.

The job holds a lock on a file in its scratch folder. It ends when that file goes, or when its
input closes. No process id is stored, so none can be mistaken for another process's.
"""

import fcntl
import logging
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from babyweight.errors import BabyweightError
from babyweight.platforms.interface import Job, JobState
from babyweight.runs.home import SCRATCH

_LOCK = "job.lock"
_POLL_SECONDS = 0.05
_CANCEL_SECONDS = 60

log = logging.getLogger(__name__)


def run_job(command: list[str], folder: Path) -> Job:
    """To its end. Its temporary files go into a scratch folder in `folder`."""
    scratch = tempfile.mkdtemp(prefix=SCRATCH, dir=folder)
    lock = Path(scratch, _LOCK)
    with lock.open("wb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [*command, f"--job_lock={lock}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env=os.environ | {"TMPDIR": scratch},
            pass_fds=[held.fileno()],
            start_new_session=True,
        )
    last_line = ""
    with process:
        try:
            for line in process.stderr or ():
                last_line = line.rstrip()
                log.info("%s", last_line)
            status = process.wait()
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    if not status:
        return Job(JobState.SUCCEEDED)
    if not lock.exists():
        return Job(JobState.CANCELLED, detail="the run was stopped")
    if status == -signal.SIGKILL:
        return Job(JobState.FAILED, detail="it was killed, perhaps for want of memory.")
    return Job(JobState.FAILED, detail=f"exit status {status}. {last_line}")


def cancel_jobs(folder: Path) -> None:
    """Returns once they have ended."""
    for lock in list(folder.glob(f"{SCRATCH}*/{_LOCK}")):
        with suppress(FileNotFoundError), lock.open("rb") as file:
            lock.unlink(missing_ok=True)
            deadline = time.monotonic() + _CANCEL_SECONDS
            while _is_held(file):
                if time.monotonic() > deadline:
                    raise BabyweightError(f"The job in {folder} does not stop.")
                time.sleep(_POLL_SECONDS)


def end_when_unwanted(lock: Path) -> None:
    """Called by the job itself."""

    def watch() -> None:
        while lock.exists() and not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            pass
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _is_held(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
