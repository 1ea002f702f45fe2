"""Keep gigabytes that no later step reads out of the page cache, so that its pages are reused."""

import os
import threading
from contextlib import suppress
from typing import IO

_AT_ONCE = threading.BoundedSemaphore(4)


def evict_in_background(file: IO[bytes]) -> None:
    """It never waits: if the disk has fallen behind, the file is left to the system."""
    file.flush()
    if _AT_ONCE.acquire(blocking=False):
        threading.Thread(target=_evict, args=(os.dup(file.fileno()),), daemon=True).start()


def _evict(descriptor: int) -> None:
    with suppress(OSError):
        os.fdatasync(descriptor)  # Only pages that are on the disk can go.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(descriptor)
    _AT_ONCE.release()
