"""A process that finishes a run if its command is killed, as Airflow's `report` task would.

It only waits for its input to close, and until then it imports nothing.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def watchdog(settings_json: str, run: str) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, run],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,  # Out of reach of a signal to the command's process group.
    ) as process:
        assert process.stdin
        process.stdin.write(settings_json.encode())
        try:
            yield
        finally:
            process.kill()


def _finish(settings_json: str, run: str) -> None:
    from babyweight.platforms.choose import open_platform
    from babyweight.settings import Settings
    from babyweight.workflow.steps import Run

    Run(open_platform(Settings.model_validate_json(settings_json)), run).finish()


if __name__ == "__main__":
    _finish(sys.stdin.read(), sys.argv[1])
