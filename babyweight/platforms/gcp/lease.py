"""A lock in GCS. Its holder keeps rewriting it, so a killed holder's lock can be taken over."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from google.api_core import exceptions

from babyweight.errors import BabyweightError, LockTimeoutError
from babyweight.platforms.interface import LOCK_WAIT_SECONDS

log = logging.getLogger(__name__)


@contextmanager
def lease(bucket: Any, name: str, seconds: float) -> Iterator[Callable[[], None]]:
    blob = _acquire(bucket, name, seconds)
    writing = threading.Lock()
    released = threading.Event()

    def renew() -> None:
        with writing:
            if not _write(blob, blob.generation):
                raise BabyweightError("The release lock was lost, so this release stops here.")

    def keep_renewing() -> None:
        while not released.wait(seconds / 4):
            with suppress(Exception):  # The holder finds out at its own next renewal.
                renew()

    heartbeat = threading.Thread(target=keep_renewing, daemon=True)
    heartbeat.start()
    try:
        yield renew
    finally:
        released.set()
        heartbeat.join()
        with suppress(exceptions.PreconditionFailed, exceptions.NotFound):
            bucket.delete_blob(name, if_generation_match=blob.generation)


def _acquire(bucket: Any, name: str, seconds: float) -> Any:
    # Staleness is timed on this machine's clock alone, so clocks need not agree.
    started = unchanged_since = time.monotonic()
    seen = 0
    while time.monotonic() - started < LOCK_WAIT_SECONDS:
        current = bucket.get_blob(name)
        generation = current.generation if current else 0
        if generation and generation != seen:
            if not seen:
                log.info("Waiting for another release or rollback to finish")
            seen, unchanged_since = generation, time.monotonic()
        if not generation or time.monotonic() - unchanged_since > seconds:
            blob = bucket.blob(name)
            if _write(blob, generation):
                return blob
        time.sleep(seconds / 20)
    raise LockTimeoutError


def _write(blob: Any, expected_generation: int) -> bool:
    try:
        blob.upload_from_string(b"", if_generation_match=expected_generation)
    except exceptions.PreconditionFailed:
        return False
    return True
