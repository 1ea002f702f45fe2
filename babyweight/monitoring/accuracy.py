"""Is the live model as right on new rows as it was on its evaluation rows?"""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from babyweight.evaluation.moments import SlicedMoments
from babyweight.export.parameters import PREDICTION_ONLY, Parameters
from babyweight.export.scorer import Scorer
from babyweight.feed.limits import DEVIATIONS
from babyweight.feed.measures import BIAS_TOLERANCE, ERROR_TOLERANCE, MIN_ROWS
from babyweight.runs.records.scores import CHECKED_INTERVAL, SliceErrors
from babyweight.runs.records.stored import Check

_COVERAGE_TOLERANCE = 0.05


class Accuracy:
    def __init__(self, model: Scorer) -> None:
        self._model = model
        self._moments = SlicedMoments([1], estimated=("errors", "squares"))

    def add(self, rows: pa.Table, actual: np.ndarray) -> None:
        parameters = Parameters(CHECKED_INTERVAL) if self._model.has_intervals else PREDICTION_ONLY
        predicted, *bounds = self._model.outputs_by_row(rows, parameters).values()
        errors = predicted.astype(np.float64) - actual
        measures = {"errors": errors, "squares": errors**2}
        if bounds:
            measures["covered"] = 1.0 * ((bounds[0] <= actual) & (actual <= bounds[1]))
        self._moments.add([np.zeros(len(rows), np.intp)], np.arange(len(rows)), measures)

    def checks(self, usual: SliceErrors) -> Iterator[Check | str]:
        """Each limit is a tolerance, plus what chance explains."""
        target, found = self._model.problem.target, self._moments.of(0, 0)
        rows = int(found["errors"].rows)
        if rows < MIN_ROWS:
            yield f"Only {rows} rows have {target.name}, too few to check the model's error."
            return
        squares, usual_rmse = found["squares"].estimate(), math.sqrt(usual.challenger.mean)
        # A few rows understate their own noise, if large errors are rare.
        usual_noise = usual.challenger.standard_error * math.sqrt(1 + usual.rows / rows)
        by_chance = DEVIATIONS * max(squares.standard_error, usual_noise)
        most = math.sqrt(usual.challenger.mean + by_chance) * math.exp(ERROR_TOLERANCE)
        rmse = math.sqrt(squares.mean)
        now, before = target.amount(rmse, 3), target.amount(usual_rmse, 3)
        yield Check(
            name=f"RMSE for {target.name}",
            passed=rmse <= most,
            value=f"{now} on {rows:,} rows, usually {before}",
            limit=f"at most {target.amount(most, 3)}",
        )
        bias = found["errors"].estimate()
        most = BIAS_TOLERANCE * usual_rmse + DEVIATIONS * bias.standard_error + abs(usual.bias or 0)
        yield Check(
            name=f"Bias for {target.name}",
            passed=abs(bias.mean) <= most,
            value=target.amount(bias.mean, 3, "+"),
            limit=f"within {target.amount(most, 3)}",
        )
        if not (usual.coverage and "covered" in found):
            yield "The live model has no intervals, so their coverage was not checked."
            return
        coverage = found["covered"].mean
        noise = math.sqrt(CHECKED_INTERVAL * (1 - CHECKED_INTERVAL) / rows)
        most = _COVERAGE_TOLERANCE + DEVIATIONS * noise
        yield Check(
            name=f"Coverage of the {CHECKED_INTERVAL:.0%} interval",
            passed=abs(coverage - usual.coverage.mean) <= most,
            value=f"{coverage:.1%}, usually {usual.coverage.mean:.1%}",
            limit=f"within {most * 100:.1f} points",
        )
