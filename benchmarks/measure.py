"""What a whole process costs, its children included."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BABYWEIGHT = (sys.executable, "-P", "-m", "babyweight")
RELEASED = "4225a42"


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: int

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} CPU s, {self.memory / 1e9:.2f} GB"


def cost_of(*command: object, output: Path | None = None, **environment: str) -> Cost:
    with open(output or os.devnull, "wb") as stdout, tempfile.TemporaryFile() as stderr:
        started, peak, most_mapped = time.perf_counter(), 0, 0
        process = psutil.Popen(
            list(map(str, command)), stdout=stdout, stderr=stderr, env=os.environ | environment
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                mapped = sum(member.memory_info().rss for member in family)
                if len(family) == 1:
                    peak = max(peak, mapped)
                # Forks share pages, which PSS counts once. Reading it slows the process down.
                elif mapped > most_mapped * 1.02:
                    peak = max(peak, sum(member.memory_full_info().pss for member in family))
                    most_mapped = mapped
            time.sleep(0.05)
        wall = time.perf_counter() - started
        _, status, usage = ended
        if status:
            stderr.seek(0)
            raise subprocess.SubprocessError(
                f"{command} ended with {status}:\n{stderr.read().decode()[-3000:]}"
            )
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak)


@contextmanager
def code_at(commit: str) -> Iterator[dict[str, str]]:
    """Gives the environment in which Python imports the package as it was then."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "babyweight"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield {"PYTHONPATH": folder}


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    """After one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])
