"""Is this data fit to train on? A new data check is added here."""

import math
from collections.abc import Iterator
from itertools import accumulate

from babyweight.errors import UserError
from babyweight.runs.home import Home
from babyweight.runs.records.data import DataChecked, Histogram, Preprocessed
from babyweight.runs.records.stored import Check
from babyweight.settings import Settings
from babyweight.settings.checks import CheckSettings

_NOISE = 1.95
"""Times the sampling scale: a gap that two samples of one population exceed once in 1,000."""


def check_run_data(home: Home, run: str) -> None:
    """Put the checks on record, and raise if any has failed."""
    manifest, folder = home.manifest(run), home.run(run)
    settings = Settings.model_validate(manifest.settings)
    live = Preprocessed.load(home.run(manifest.reference)) if manifest.reference else None
    checks = list(data_checks(Preprocessed.load(folder), live, settings))
    DataChecked(checks=checks, compared_with=manifest.reference).save(folder)
    if failed := [str(check) for check in checks if not check.passed]:
        raise UserError(f"The data failed its checks. {'. '.join(failed)}.")


def data_checks(
    data: Preprocessed, live: Preprocessed | None, settings: CheckSettings
) -> Iterator[Check]:
    rows = data.train_rows + data.eval_rows
    yield Check(
        name="Usable rows",
        passed=rows >= settings.min_rows,
        value=f"{rows:,}",
        limit=f"at least {settings.min_rows:,}",
    )
    counts = data.rows
    dropped = 1 - counts.usable / counts.considered
    yield Check(
        name="Rows dropped",
        passed=dropped <= settings.max_dropped_share,
        value=f"{dropped:.1%}" + (f", because {counts.explain_drops()}" if dropped else ""),
        limit=f"at most {settings.max_dropped_share:.0%}",
    )
    for name, count in counts.unlisted.items():
        yield Check(
            name=f"Values of {name} that are not listed",
            passed=count / counts.considered <= settings.max_dropped_share,
            value=f"{count / counts.considered:.1%}",
            limit=f"at most {settings.max_dropped_share:.0%}",
        )
    for name, histogram in data.profile.items():
        if live and name in live.profile:
            yield _shift(name, histogram, live.profile[name], settings.max_shift)


def _shift(name: str, new: Histogram, live: Histogram, max_shift: float) -> Check:
    """The largest gap in the share of rows with a label, or below a value."""
    ours, theirs = new.shares, live.shares
    keys = sorted(ours.keys() | theirs.keys(), key=lambda key: (isinstance(key, str), key))
    now, before = ([shares.get(key, 0.0) for key in keys] for shares in (ours, theirs))
    places = [f"are {key}" for key in keys]
    if new.starts and live.starts:
        now, before = list(accumulate(now)), list(accumulate(before))
        places = [f"are under {end:g}" for end in keys[1:]] + ["have a value"]
    share, live_share, place = max(
        zip(now, before, places, strict=True), key=lambda row: abs(row[0] - row[1])
    )
    scale = math.sqrt(1 / max(sum(new.counts), 1) + 1 / max(sum(live.counts), 1))
    gap, limit = abs(share - live_share), max(max_shift, _NOISE * scale)
    return Check(
        name=f"Shift in {name}",
        passed=gap <= limit,
        value=f"{gap:.2f}, as {share:.0%} {place}, from {live_share:.0%}",
        limit=f"at most {limit:.2f}",
    )
