"""Reading text files, beside the same job in another commit: python -m benchmarks.reading REV."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.inputs import WORK, births
from benchmarks.measure import RELEASED, code_at

# The least of several passes, so that neither imports nor a busy machine count.
_READ = """
import sys, time
from babyweight.sources.catalog import open_source
from babyweight.sources.part import Request

request = Request(("weight_pounds", "is_male", "mother_age", "plurality", "gestation_weeks"))
costs = []
for _ in range(5):
    cpu, wall = time.process_time(), time.perf_counter()
    rows = sum(len(table) for part in open_source(sys.argv[1]).parts(request) for table in part())
    costs.append((time.process_time() - cpu, time.perf_counter() - wall))
print(rows, *map(min, zip(*costs)))
"""


def reading(baseline: str = RELEASED) -> Iterator[str]:
    with code_at(baseline) as earlier:
        for path in _inputs():
            (rows, cpu, wall), (_, old_cpu, old_wall) = _cost(path, {}), _cost(path, earlier)
            yield (
                f"{path.name}, {rows:,.0f} rows: {cpu:.2f} CPU s, {wall:.2f} s; "
                f"{cpu / old_cpu:.2f} and {wall / old_wall:.2f} times {baseline}'s"
            )


def _inputs() -> Iterator[Path]:
    yield births(10)
    gzipped, wide = WORK / "1m.csv.gz", WORK / "1m-wide-quoted.csv"
    if not wide.exists():
        frame = pd.read_csv(births(1))
        frame.to_csv(gzipped, index=False, compression={"method": "gzip", "compresslevel": 1})
        frame.assign(**{f"note_{n}": "a, b" for n in range(24)}).to_csv(wide, index=False)
    yield from (gzipped, wide, births(1, "jsonl"))


def _cost(path: Path, environment: dict[str, str]) -> list[float]:
    command = [sys.executable, "-P", "-c", _READ, str(path)]
    output = subprocess.check_output(command, env=os.environ | environment)
    return list(map(float, output.split()))


if __name__ == "__main__":
    print(*reading(*sys.argv[1:]), sep="\n")
