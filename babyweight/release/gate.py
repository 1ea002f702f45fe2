"""The gate: decide whether a new model may be released. A new check is added in `_checks`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

from babyweight.problem import Target
from babyweight.runs.home import Home
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import CHECKED_INTERVAL, Estimate, Evaluated, SliceErrors
from babyweight.runs.records.stored import Check
from babyweight.settings import Settings
from babyweight.settings.checks import CheckSettings

_SLICE_COVERAGE_FACTOR = 3
"""A slice's coverage may be off by so many times `coverage_tolerance`."""
_FITTED_ROWS, _HELD_OUT_ROWS = 2.1, 0.23
"""For each evaluation row, how many the intervals were fitted to, and how many calibrated them."""


@dataclass(frozen=True)
class Interval:
    """An estimate with its confidence interval."""

    value: float
    low: float
    high: float

    def show(self, target: Target) -> str:
        value, low, high = (target.amount(x, 3, "+") for x in (self.value, self.low, self.high))
        return f"{value}, likely {low} to {high}"


def rmse_interval(squared_error: Estimate, confidence: float) -> Interval:
    margin = _standard_errors(confidence) * squared_error.standard_error
    return Interval(*(math.sqrt(max(squared_error.mean + m, 0)) for m in (0, -margin, margin)))


def rmse_change(other: float, difference: Estimate, confidence: float) -> Interval:
    """The challenger's RMSE minus another's, from the other's MSE and the paired difference."""
    paired = Estimate(mean=other + difference.mean, standard_error=difference.standard_error)
    ours, theirs = rmse_interval(paired, confidence), math.sqrt(other)
    return Interval(ours.value - theirs, ours.low - theirs, ours.high - theirs)


def change_from_live(errors: SliceErrors, confidence: float) -> Interval | None:
    if errors.live and errors.over_live:
        return rmse_change(errors.live.mean, errors.over_live, confidence)
    return None


def slice_confidence(scores: Evaluated, settings: CheckSettings) -> float:
    """Stricter for each slice, so that the chance of any false alarm stays the same."""
    return 1 - (1 - settings.confidence) / max(len(_judged_slices(scores, settings)), 1)


def judge_run(home: Home, run: str) -> Verdict:
    manifest, scores = home.manifest(run), Evaluated.load(home.run(run))
    live = Manifest.find_intact(home.run(scores.compared_with)) if scores.compared_with else None
    age = (manifest.as_of - live.as_of).days if live else 0
    return judge(scores, manifest.problem.target, Settings.model_validate(manifest.settings), age)


def judge(scores: Evaluated, target: Target, settings: CheckSettings, live_age: int = 0) -> Verdict:
    """RELEASED here means that the gate lets the model through. `live_age` is in days."""
    checks = list(_checks(scores, target, settings))
    outcome, reason = _decide(scores, checks, target, settings, live_age)
    if scores.split_moved:
        reason += (
            f" {scores.split_moved}, which flatters the live model: it has seen some of these rows."
        )
    return Verdict(outcome=outcome, reason=reason, checks=checks)


def _decide(
    scores: Evaluated, checks: list[Check], target: Target, settings: CheckSettings, live_age: int
) -> tuple[Outcome, str]:
    if failed := [check for check in checks if not check.passed]:
        more = f" `babyweight explain` lists {len(failed) - 1} more." if len(failed) > 1 else ""
        return Outcome.REJECTED, f"{failed[0]}.{more}"
    overall, summary = scores.overall, f"Its RMSE is {target.amount(scores.rmse)}"
    if overall.mae is not None and overall.bias is not None:
        summary += (
            f" (MAE {target.amount(overall.mae, 3)}, bias {target.amount(overall.bias, 2, '+')})"
        )
    change = change_from_live(overall, settings.confidence)
    if change is None:
        return Outcome.RELEASED, f"{summary}, and no comparable model is live."
    shown, worthwhile = change.show(target), settings.min_gain * scores.rmse
    if change.high < -worthwhile:
        return Outcome.RELEASED, f"{summary}, clearly better than the live model's ({shown})."
    # It must still measure better, so that a series of small losses cannot add up.
    if change.value < 0 and (live_age >= settings.max_age_days or scores.adds_intervals):
        old = "which has no intervals" if scores.adds_intervals else f"which is {live_age} days old"
        return Outcome.RELEASED, f"{summary}, lower than that of the live model, {old} ({shown})."
    reason = (
        f"{summary}. It differs from the live model's by {shown}, "
        f"and a release needs it clearly {target.amount(worthwhile, 2)} lower."
    )
    if scores.adds_intervals:
        reason += " The live model has no intervals: `babyweight promote` deploys this one."
    return Outcome.TIED, reason


def _checks(scores: Evaluated, target: Target, settings: CheckSettings) -> Iterator[Check]:
    yield _baseline_check(scores.overall, target, settings)
    if scores.compared_with:
        yield from _checks_against_live(scores, target, settings)
    yield from _coverage_checks(scores, settings)


def _checks_against_live(
    scores: Evaluated, target: Target, settings: CheckSettings
) -> Iterator[Check]:
    if scores.not_comparable:
        yield Check(
            name="No fair comparison",
            passed=False,
            value=f"{scores.not_comparable}. `babyweight promote` deploys this one without",
            limit="both models scored on their own columns",
        )
        return
    yield Check(
        name="Changes that would break callers",
        passed=not scores.incompatibilities,
        value="; ".join(scores.incompatibilities) or "none",
        limit="none",
    )
    change = change_from_live(scores.overall, settings.confidence)
    negligible = settings.min_gain * scores.rmse  # Such a loss is a tie: no release, and no alert.
    yield Check(
        name="RMSE against the live model",
        passed=change is not None and change.low <= negligible,
        value=change.show(target) if change else "the live model can score none of these rows",
        limit=f"not clearly above {target.amount(negligible, 3, '+')}",
    )
    confidence = slice_confidence(scores, settings)
    for errors in _judged_slices(scores, settings):
        yield from _slice_checks(errors, target, confidence, settings.slice_tolerance)


def _judged_slices(scores: Evaluated, settings: CheckSettings) -> list[SliceErrors]:
    return [errors for errors in scores.slices if errors.rows >= settings.min_slice_rows]


def _slice_checks(
    errors: SliceErrors, target: Target, confidence: float, tolerance: float
) -> Iterator[Check]:
    if not (errors.live and errors.over_live):
        return
    differences = {"against the live model": errors.over_live}
    if errors.carried and errors.over_releases and errors.over_live.mean > 0:
        differences["over this and earlier releases"] = errors.over_releases
    allowed = tolerance * math.sqrt(errors.live.mean)
    for against, difference in differences.items():
        change = rmse_change(errors.live.mean, difference, confidence)
        yield Check(
            name=f"RMSE {against} for {errors.name}",
            passed=change.low <= allowed,
            value=change.show(target),
            limit=f"not clearly above {target.amount(allowed, 3, '+')}",
        )


def _coverage_checks(scores: Evaluated, settings: CheckSettings) -> Iterator[Check]:
    """Intervals may be neither too narrow nor too wide overall, and not too narrow on a slice."""
    name, overall = f"Coverage of the {CHECKED_INTERVAL:.0%} interval", scores.overall
    for errors in (overall, *_judged_slices(scores, settings)):
        if not (errors.coverage and errors.effective_rows and overall.effective_rows):
            return
        # Chance moves the coverage through these rows, and through those the model learned from.
        variance = (CHECKED_INTERVAL * (1 - CHECKED_INTERVAL)) * (
            (1 + 1 / _FITTED_ROWS) / errors.effective_rows
            + 1 / _HELD_OUT_ROWS / overall.effective_rows
        )
        is_slice = errors is not overall
        confidence = slice_confidence(scores, settings) if is_slice else settings.confidence
        margin = settings.coverage_tolerance * (_SLICE_COVERAGE_FACTOR if is_slice else 1)
        margin += _standard_errors(confidence) * math.sqrt(variance)
        least = max(CHECKED_INTERVAL - margin, 0)
        most = 1 if is_slice else min(CHECKED_INTERVAL + margin, 1)
        limit = f"from {least:.1%} to {most:.1%}"
        if not least <= errors.coverage.mean <= most:
            limit += ", give or take the targets at a bound"
        yield Check(
            name=f"{name} for {errors.name}" if is_slice else name,
            passed=(errors.coverage_at_most or 0) >= least
            and (errors.coverage_at_least or 0) <= most,
            value=f"{errors.coverage.mean:.1%}",
            limit=limit,
        )


def _baseline_check(errors: SliceErrors, target: Target, settings: CheckSettings) -> Check:
    baseline = errors.challenger.mean - errors.over_baseline.mean
    change = rmse_change(baseline, errors.over_baseline, settings.confidence)
    required = -settings.min_gain_over_baseline * math.sqrt(baseline)
    return Check(
        name="RMSE against always predicting the mean",
        passed=change.high <= required,
        value=change.show(target),
        limit=f"clearly below {target.amount(required, 3, '+')}",
    )


def _standard_errors(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)
