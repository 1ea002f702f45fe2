"""One run beside another: errors by slice, and what differs in how they were made."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel

from babyweight.errors import UserError
from babyweight.release.gate import Interval, change_from_live, slice_confidence
from babyweight.report.facts import RunFacts, RunSummary, run_facts
from babyweight.report.wording import with_whole_bands
from babyweight.runs.home import Home
from babyweight.runs.records.run import Manifest
from babyweight.runs.records.scores import Evaluated, SliceErrors

Link = tuple[str, float]
"""The run that a run was compared with, and the ratio of their RMSEs on the same rows."""


class SliceRow(BaseModel):
    name: str
    rows: int
    rmse: float
    mae: float | None
    bias: float | None
    coverage: float | None
    other_rmse: float | None
    change: Interval | None
    """The paired difference in RMSE, with the interval that the gate judged."""
    failed: bool

    @property
    def percent(self) -> Interval | None:
        return in_percent(self.change, self.other_rmse)


class Difference(BaseModel):
    name: str
    before: str
    after: str


class Comparison(BaseModel):
    before: RunSummary
    after: RunSummary
    paired: bool
    """Whether both models were scored on the same rows."""
    rmse_ratio: float | None
    """Of `after` to `before`, if a chain of paired comparisons joins the two."""
    slices: list[SliceRow]
    differences: list[Difference]


def compare(home: Home, first: str, second: str) -> Comparison:
    """`second` against `first`, unless it was `first` that was scored against `second`."""
    if first == second:
        raise UserError(f"That is run {first} twice. Name two runs.")
    before, after = run_facts(home, first), run_facts(home, second)
    if before.compared_with == second:
        before, after = after, before
    slices = slice_rows(after)
    paired = after.compared_with == before.run and slices[0].other_rmse is not None
    if not paired:
        theirs = {row.name: row.rmse for row in slice_rows(before)}
        unpaired = {"change": None, "failed": False}
        slices = [
            r.model_copy(update=unpaired | {"other_rmse": theirs.get(r.name)}) for r in slices
        ]
    return Comparison(
        before=before,
        after=after,
        paired=paired,
        rmse_ratio=chained_ratio(before.run, after.run, partial(_stored_link, home)),
        slices=slices,
        differences=list(differences(before.manifest, after.manifest)),
    )


def slice_rows(run: RunFacts) -> list[SliceRow]:
    """All rows first, then the slices that failed, then the others."""
    if not (scores := run.evaluation):
        return []
    limits = run.limits
    failed = [check.name for check in run.checks.get("Gate", ()) if not check.passed]

    def row(errors: SliceErrors, confidence: float) -> SliceRow:
        name = with_whole_bands(errors.name, run.manifest.problem)
        judged = errors is scores.overall or errors.rows >= limits.min_slice_rows
        if errors is scores.overall:
            blamed = any(" for " not in c and c.startswith(("RMSE", "Coverage")) for c in failed)
        else:
            blamed = any(check.endswith(f" for {name}") for check in failed)
        return SliceRow(
            name=name,
            rows=errors.rows,
            rmse=errors.challenger.mean**0.5,
            mae=errors.mae,
            bias=errors.bias,
            coverage=errors.coverage.mean if errors.coverage else None,
            other_rmse=errors.live.mean**0.5 if errors.live else None,
            change=change_from_live(errors, confidence) if judged else None,
            failed=blamed,
        )

    confidence = slice_confidence(scores, limits)
    slices = sorted(
        (row(errors, confidence) for errors in scores.slices), key=lambda r: not r.failed
    )
    return [row(scores.overall, limits.confidence), *slices]


def differences(before: Manifest, after: Manifest) -> Iterator[Difference]:
    """A setting that only one of the two versions knew is no difference."""
    if not (before.planned and after.planned):
        return
    theirs, ours = _recipe(before), _recipe(after)
    for name in sorted(theirs.keys() & ours.keys()):
        if theirs[name] != ours[name]:
            yield Difference(
                name=name, before=format_setting(theirs[name]), after=format_setting(ours[name])
            )


def in_percent(change: Interval | None, of: float | None) -> Interval | None:
    if not (change and of):
        return None
    return Interval(*(100 * amount / of for amount in (change.value, change.low, change.high)))


def format_setting(value: Any) -> str:
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def link_to(other: str | None, errors: SliceErrors | None) -> Link | None:
    if not (other and errors and errors.live and errors.live.mean and errors.over_live):
        return None
    return other, max(1 + errors.over_live.mean / errors.live.mean, 0) ** 0.5


def chained_ratio(before: str, after: str, link: Callable[[str], Link | None]) -> float | None:
    """Runs are scored on different rows, so only this tells how their RMSEs compare."""
    theirs = _ancestors(before, link)
    for run, ratio in _ancestors(after, link).items():
        if theirs.get(run):
            return ratio / theirs[run]
    return None


def _ancestors(run: str, link: Callable[[str], Link | None]) -> dict[str, float]:
    """The ratio of a run's RMSE to that of each run that it descends from, nearest first."""
    ratios = {run: 1.0}
    while (found := link(run)) and found[0] not in ratios:
        ratios[found[0]] = ratios[run] * found[1]
        run = found[0]
    return ratios


def _stored_link(home: Home, run: str) -> Link | None:
    scores = Evaluated.find_intact(home.run(run))
    return link_to(scores.compared_with, scores.overall) if scores else None


def _recipe(manifest: Manifest) -> dict[str, Any]:
    features = ", ".join(feature.name for feature in manifest.problem.features)
    made_with = {"babyweight's code": manifest.code, "commit": manifest.commit}
    return manifest.settings | made_with | {"features": features}
