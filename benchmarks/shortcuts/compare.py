"""What each of our own shortcuts gains over the plain way. One that gains under 10% has to go."""

import os
import subprocess
import sys
import timeit
from collections.abc import Iterator, Sequence
from contextlib import chdir
from functools import cache, partial
from pathlib import Path

from benchmarks import extended, inputs
from benchmarks.inputs import fresh_folder
from benchmarks.measure import BABYWEIGHT, cost_of
from benchmarks.serving import seconds_per_request
from benchmarks.shortcuts.table import SHORTCUTS, Shortcut

_TURNS = 3


def shortcuts(chosen: Sequence[Shortcut] = SHORTCUTS) -> Iterator[str]:
    for shortcut in chosen:
        sides = (
            extended.edited_package(fresh_folder("ours"), {}),
            extended.edited_package(fresh_folder("plain"), {shortcut.file: shortcut.edits}),
        )
        turns = (
            _TURNS if shortcut.work.startswith("babyweight") else 1
        )  # A workload repeats itself.
        times = [[_seconds(shortcut.work, side) for side in sides] for _ in range(turns)]
        ours, plain = map(min, zip(*times, strict=True))
        yield f"{shortcut.name}: {plain / ours:.2f}x. {ours:.3g} s against {plain:.3g}."


def _seconds(work: str, environment: dict[str, str]) -> float:
    places = _places() | {"scratch": fresh_folder("scratch")}
    program, *arguments = (word.format(**places) for word in work.split())
    run = partial(
        subprocess.run, check=True, env=os.environ | environment, stderr=subprocess.DEVNULL
    )
    if program == "http":
        return seconds_per_request(places["births"], environment)
    if program == "babyweight":
        command = [*BABYWEIGHT, *arguments]
        return timeit.timeit(partial(run, command, stdout=subprocess.DEVNULL), number=1)
    command = [sys.executable, "-Pm", f"{__package__}.workloads", program, *arguments]
    return float(run(command, stdout=subprocess.PIPE).stdout)


@cache
def _places() -> dict[str, Path]:
    return {
        "births": _trained("births"),
        "flights": _trained("flights"),
        "births_10m": inputs.births(10),
        "births_10m_preprocessed": _trained("births", 10),
        "flights_1m": inputs.flights(1),
        "flights_10m": inputs.flights(10),
        "module": Path(__file__).parent.with_name("plain_transform.py"),
    }


def _trained(table: str, millions: int = 1) -> Path:
    folder, source = inputs.trained(table, millions), getattr(inputs, table)(millions)
    if not (folder / "train.json").exists():
        fresh_folder(folder.name).mkdir()
        with chdir(folder):
            if table == "flights":
                cost_of(*BABYWEIGHT, "init", source, "--target=arr_delay")
            cost_of(*BABYWEIGHT, "preprocess", f"--source={source}", "--output=.")
            cost_of(*BABYWEIGHT, "train", "--input=.", "--output=.")
    return folder
