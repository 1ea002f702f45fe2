"""Failures that are explained in a sentence instead of a traceback."""

import errno
import os

STOPPED = "The run was stopped, or timed out, before it finished."


class BabyweightError(Exception):
    """Something went wrong that another attempt may get past."""


class UserError(BabyweightError):
    """The input, the settings or the request must change: trying again cannot help."""


class DamageError(UserError):
    """A stored file is no longer what was written."""


class StoppedError(BabyweightError):
    def __init__(self) -> None:
        super().__init__(STOPPED)


class NoLiveModelError(UserError):
    def __init__(self, home: object) -> None:
        super().__init__(f"No model is live in {home}. `babyweight run` trains one.")


class LockTimeoutError(BabyweightError):
    def __init__(self) -> None:
        super().__init__("Another release or rollback is still under way.")


def explained(error: BaseException) -> BabyweightError | None:
    """The error as one line for the user. None means a bug, which deserves its traceback."""
    if isinstance(error, BabyweightError):
        return error
    # Beam, Arrow and TensorFlow keep only the system's words for it.
    for code in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(code) in str(error):
            return UserError(f"{os.strerror(code)}. Free some space, as `babyweight prune` does.")
    from_google = type(error).__module__.startswith(("google.api_core", "google.auth", "gcsfs"))
    return BabyweightError(str(error)) if isinstance(error, OSError) or from_google else None


def explain_or_raise(error: Exception) -> BabyweightError:
    """For a caller that goes on after a failure. A bug, or a request to stop, is raised again."""
    cause = explained(error)
    if not cause or isinstance(cause, StoppedError):
        raise error
    return cause
