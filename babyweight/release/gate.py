"""Is the challenger good enough to serve? A new gate check is added here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

from babyweight.runs.home import Home
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.runs.records.scores import Estimate, Evaluated, SliceErrors
from babyweight.runs.records.stored import Check
from babyweight.settings import Settings
from babyweight.settings.checks import CheckSettings


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.4f} lb, from {self.low:+.4f} to {self.high:+.4f}"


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


def judge_run(home: Home, run: str) -> Verdict:
    settings = Settings.model_validate(home.manifest(run).settings)
    return judge(Evaluated.load(home.run(run)), settings)


def judge(scores: Evaluated, settings: CheckSettings) -> Verdict:
    """RELEASED here means that the gate lets the model through."""
    checks = list(_checks(scores, settings))
    if failed := [check for check in checks if not check.passed]:
        return Verdict(outcome=Outcome.REJECTED, reason=f"{failed[0]}.", checks=checks)
    outcome, summary = Outcome.RELEASED, f"Its RMSE is {scores.rmse:.4f} lb"
    change = change_from_live(scores.overall, settings.confidence)
    if change is None:
        reason = f"{summary}, and there is no earlier model to compare it with."
    elif change.high < 0:
        reason = f"{summary}, clearly better than the live model's ({change})."
    elif change.value < 0:
        reason = f"{summary}, within noise of the live model's but lower ({change})."
    else:
        # A tie ships only if it measures better, so a series of small losses cannot add up.
        outcome = Outcome.TIED
        reason = f"{summary}, within noise of the live model's and not lower ({change})."
    return Verdict(outcome=outcome, reason=reason, checks=checks)


def _checks(scores: Evaluated, settings: CheckSettings) -> Iterator[Check]:
    yield _floor(scores.overall, settings)
    if not scores.compared_with:
        return
    yield Check(
        name="Changes that would break callers",
        passed=not scores.incompatibilities,
        value="; ".join(scores.incompatibilities) or "none",
        limit="none",
    )
    change = change_from_live(scores.overall, settings.confidence)
    yield Check(
        name="RMSE against the live model",
        passed=change is not None and change.low <= 0,
        value=str(change or "the live model can score none of these rows"),
        limit="not clearly above 0",
    )
    slices = [errors for errors in scores.slices if errors.rows >= settings.min_slice_rows]
    for errors in slices:
        # Stricter for each slice, so that the chance of any false alarm stays the same.
        change = change_from_live(errors, 1 - (1 - settings.confidence) / len(slices))
        if change and errors.live:
            allowed = settings.slice_tolerance * math.sqrt(errors.live.mean)
            yield Check(
                name=f"RMSE against the live model for {errors.name}",
                passed=change.low <= allowed,
                value=str(change),
                limit=f"not clearly above {allowed:+.4f}",
            )


def _floor(errors: SliceErrors, settings: CheckSettings) -> Check:
    baseline = errors.challenger.mean - errors.over_baseline.mean
    change = rmse_change(baseline, errors.over_baseline, settings.confidence)
    required = -settings.min_gain_over_baseline * math.sqrt(baseline)
    return Check(
        name="RMSE against always predicting the mean",
        passed=change.high <= required,
        value=str(change),
        limit=f"clearly below {required:+.4f}",
    )


def _standard_errors(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)
