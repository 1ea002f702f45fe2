"""Daily feeds, replayed day by day: clean, damaged, drifting, and a real one of flights."""

import math
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from babyweight.data.cleaning import clean
from babyweight.features import PROBLEM
from babyweight.runs.home import Home
from babyweight.runs.ledger import Ledger
from babyweight.serving.model import Model
from babyweight.sources.sample import synthetic_births
from babyweight.storage import locate
from benchmarks.feeds import DAMAGES, LAYOUTS, WINDOW_DAYS, Feed, changed
from benchmarks.inputs import WORK

_DAYS = 60
_DRIFT_POUNDS = 0.15
_SMALL_DAMAGES = (
    {
        f"weights {pounds} lb high": changed("weight_pounds", lambda x, by=pounds: x + by)  # type: ignore[misc]
        for pounds in (0.15, 0.2, 0.25)
    }
    | {
        f"{rows} rows in kilograms": changed("weight_pounds", lambda x: x * 0.45359237, rows)
        for rows in (50, 100, 200)
    }
    | {
        f"sex flipped in {rows:,} rows": changed("is_male", np.logical_not, rows)
        for rows in (2000, 3000)
    }
)


def fresh_feed(name: str, layout: str) -> Feed:
    folder = WORK / "replay" / name
    shutil.rmtree(folder, ignore_errors=True)
    return Feed(folder, layout)


def real_file(name: str) -> Path | None:
    folder = os.environ.get("BABYWEIGHT_TEST_DATA")
    return Path(folder, name) if folder else None


def _days(rows: int, count: int) -> tuple[str, dict[int, pa.Table]]:
    """Real births if there are enough of them."""
    if file := real_file("natality_65k.csv"):
        real = pyarrow.csv.read_csv(file)
        if len(real) >= rows * count:
            real = real.take(np.random.default_rng(0).permutation(len(real)))
            return "real", {n + 1: real[n * rows : (n + 1) * rows] for n in range(count)}
    return "synthetic", {n: synthetic_births(rows, seed=rows + n) for n in range(1, count + 1)}


def _replayed(feed: Feed, days: dict[int, pa.Table]) -> Iterator[tuple[int, str]]:
    """Each day's outcome, from the first on which there are enough rows to train on."""
    for number, rows in days.items():
        feed.deliver({number: rows})
        if sum(map(len, feed.days.values())) >= 1000:
            verdict = feed.run(number)
            if verdict.outcome == "failed":
                print(f"  day {number}: {verdict.reason}", flush=True)
            yield number, verdict.outcome.value
            feed.prune()


def clean_feed(rows: int, layout: str) -> str:
    kind, days = _days(rows, _DAYS)
    outcomes = dict(_replayed(fresh_feed(f"{layout}-{rows}", layout), days))
    late = [n for n, outcome in outcomes.items() if outcome == "released" and n > WINDOW_DAYS]
    counts = Counter(outcomes.values())
    return (
        f"{rows:,} {kind} births a day, {layout}: {counts['failed']} stops and "
        f"{counts['rejected']} rejections in {len(outcomes)} runs. "
        f"{len(late)} releases after day {WINDOW_DAYS}: {late}."
    )


def clean_feeds() -> Iterator[str]:
    return (clean_feed(rows, layout) for rows in (300, 4000, 10_000) for layout in LAYOUTS)


def damaged_feeds() -> Iterator[str]:
    kind, days = _days(4000, 13)
    for layout in LAYOUTS:
        feed, backup = fresh_feed(f"damaged-{layout}", layout), WORK / "replay" / "backup"
        feed.deliver({n: days[n] for n in range(1, 11)})
        feed.run(10)
        feed.copy_to(backup)
        damages = dict(DAMAGES)
        damages["yesterday's rows again"] = lambda _: days[10]
        if layout != "growing":  # There, half a day is only fewer new rows.
            damages["half the rows"] = lambda rows: rows[:2000]
        if layout == "days":
            damages["no dates"] = lambda rows: rows.append_column("born", pa.nulls(len(rows)))
        passed, lapsed, stuck = [], [], []
        for name, damage in damages.items():
            feed.restore(backup)
            feed.days = {n: days[n] for n in range(1, 11)}
            feed.deliver({11: damage(days[11])})
            passed += [] if feed.stop(11) else [name]
            feed.deliver({12: days[12]})
            lapsed += [] if feed.stop(12) else [name]
            feed.deliver({11: days[11], 13: days[13]})
            stuck += [f"{name}: {stop}"] if (stop := feed.stop(13)) else []
        yield (
            f"{len(damages)} damages to 4,000 {kind} births, {layout}. Passed on the first day: "
            f"{passed}. On the second: {lapsed}. Still stopped once fixed: {stuck}."
        )
        if layout == "days":
            feed.restore(backup)
            for name, damage in _SMALL_DAMAGES.items():
                feed.deliver({11: damage(days[11])})
                yield f"  {name}: {'stopped' if feed.stop(11) else 'passes'}"


def drifting_feed() -> Iterator[str]:
    def drifted(rows: pa.Table, number: int) -> pa.Table:
        return changed("weight_pounds", lambda x: x + _DRIFT_POUNDS * number / _DAYS)(rows)

    feed, days = fresh_feed("drift", "days"), _days(4000, _DAYS)[1]
    outcomes = dict(_replayed(feed, {n: drifted(rows, n) for n, rows in days.items()}))
    home = Home(locate(feed.home))
    unseen = clean(drifted(synthetic_births(200_000, seed=1), _DAYS), PROBLEM.columns)
    rows = unseen.rows.filter(unseen.problems < 0)
    live = Model(home.registered(Ledger.of(home).events[-1].run or ""))
    bias = pc.mean(pc.subtract(live.score(rows), rows["weight_pounds"])).as_py()
    releases = [number for number, outcome in outcomes.items() if outcome == "released"]
    yield (
        f"A drift of {_DRIFT_POUNDS} lb: {list(outcomes.values()).count('failed')} stops. Releases "
        f"on days {releases}. The live model is {math.fabs(bias):.3f} lb behind on day {_DAYS}."
    )
