"""The evaluation step: score the challenger and the live model on the same raw rows."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from babyweight.data.live_inputs import absent_from, live_predictions
from babyweight.data.rows import HASH
from babyweight.data.slices import RECENT_SLICE, slice_names, slice_of_row
from babyweight.data.stored_rows import read_rows
from babyweight.errors import UserError
from babyweight.evaluation.moments import Moments, SlicedMoments
from babyweight.export.compatibility import incompatibilities
from babyweight.export.parameters import Parameters
from babyweight.export.saved_model import SavedModel
from babyweight.runs.home import MODEL, RAW, Home, load_complete
from babyweight.runs.records.data import DataChecked, Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.runs.records.scores import (
    CHECKED_INTERVAL,
    RECENT,
    CalibrationBin,
    Estimate,
    Evaluated,
    SliceErrors,
)

_CALIBRATION_BINS = 20
_ESTIMATED = ("challenger", "over_baseline", "live", "over_live", "coverage")
"""The measures that SliceErrors holds with a standard error."""
_NEAR_A_BOUND = 0.02
"""As a share of the mean width. Tied targets may crowd there, whatever the interval's level."""


class _Calibration:
    """Actual against predicted values, in bins of the prediction."""

    def __init__(self) -> None:
        self._edges = np.empty(0)
        self._sums = np.zeros((4, _CALIBRATION_BINS))

    def add(self, predicted: np.ndarray, errors: np.ndarray) -> None:
        if not len(self._edges):  # Rows are in hash order, so the first batch is a fair sample.
            self._edges = np.linspace(predicted.min(), predicted.max(), _CALIBRATION_BINS + 1)[1:-1]
        bins = np.digitize(predicted, self._edges)
        terms = (None, predicted, errors, errors**2)
        self._sums += [np.bincount(bins, term, _CALIBRATION_BINS) for term in terms]

    def results(self) -> Iterator[CalibrationBin]:
        for rows, *sums in self._sums.T[self._sums[0] > 0]:
            predicted, bias, square = np.divide(sums, rows)
            spread = math.sqrt(max(square - bias**2, 0))
            yield CalibrationBin(
                rows=int(rows), predicted=predicted, actual=predicted - bias, spread=spread
            )


def evaluate_run(run: UPath, model: SavedModel | None = None) -> Evaluated:
    """Compare with the model that was live when the run began. `model` is the run's own."""
    home, live = Home.around(run), DataChecked.load(run).compared_with
    if not live:
        return _scores(run, None, model).save(run)
    scores = _scores(run, (live, home.registered(live)), model)
    live_data = Preprocessed.find_intact(home.run(live))
    before, now = live_data and live_data.hashed_columns, Preprocessed.load(run).hashed_columns
    if before and now and set(before) != set(now):
        scores.split_moved = (
            f"The split moved, from a hash of {', '.join(before)} to one of {', '.join(now)}"
        )
    carried = _carried_losses(home.run(live))
    for errors in scores.slices:
        errors.carried = carried.get(errors.name)
    return scores.save(run)


def evaluate(run: UPath, live: tuple[str, UPath] | None = None) -> Evaluated:
    """`live` is the name and the location of the model to compare with."""
    return _scores(run, live).save(run)


def _scores(
    run: UPath, live: tuple[str, UPath] | None, model: SavedModel | None = None
) -> Evaluated:
    data = load_complete(run, Preprocessed)
    if not data.eval_rows:
        raise UserError("Too few rows: none of them is in the evaluation split.")
    baseline, challenger = Trained.load(run).mean_target, model or SavedModel(run / MODEL)
    champion, not_comparable = None, None
    try:
        champion = _comparable(run, data, *live) if live else None
    except UserError as refusal:
        not_comparable = str(refusal).rstrip(".")

    features = [feature for feature in challenger.features if slice_names(feature)]
    slicings = [["all"], ["", RECENT_SLICE], *map(slice_names, features)]
    moments, calibration = SlicedMoments(list(map(len, slicings)), _ESTIMATED), _Calibration()
    parameters = Parameters(interval=CHECKED_INTERVAL if challenger.has_intervals else None)
    for rows in _evaluation_rows(run, data):
        actual = rows[data.problem.target.name].to_numpy().astype(np.float64)
        predicted, *bounds = challenger.outputs_by_row(rows, parameters).values()
        errors = predicted - actual
        measures = {
            "challenger": errors**2,
            "over_baseline": errors**2 - (baseline - actual) ** 2,
            "bias": errors,
            "mae": np.abs(errors),
        }
        if bounds:
            measures |= _interval_measures(actual, *bounds)
        if champion:
            theirs = live_predictions(rows, champion) - actual
            measures |= {"live": theirs**2, "over_live": errors**2 - theirs**2}
            measures |= {"live_bias": theirs, "live_mae": np.abs(theirs)}
        slices = [np.zeros(len(rows), np.intp), rows[RECENT].to_numpy().astype(np.intp)]
        slices += [slice_of_row(feature, rows) for feature in features]
        moments.add(slices, rows[HASH].to_numpy(), measures)
        calibration.add(errors + actual, errors)

    overall, *by_slice = (
        _slice_errors(name, found)
        for number, names in enumerate(slicings)
        for index, name in enumerate(names)
        if name and (found := moments.of(number, index))
    )
    return Evaluated(
        compared_with=live[0] if live else None,
        overall=overall,
        slices=by_slice,
        calibration=list(calibration.results()),
        incompatibilities=incompatibilities(champion.features, challenger.features)
        if champion
        else [],
        not_comparable=not_comparable,
        adds_intervals=champion is not None and challenger.has_intervals > champion.has_intervals,
    )


def _slice_errors(name: str, measures: dict[str, Moments]) -> SliceErrors:
    every = measures["challenger"]
    return SliceErrors.model_validate(
        {"name": name, "rows": every.rows, "effective_rows": every.effective_rows}
        | {key: m.estimate() if key in _ESTIMATED else m.mean for key, m in measures.items()}
    )


def _interval_measures(
    actual: np.ndarray, low: np.ndarray, high: np.ndarray
) -> dict[str, np.ndarray]:
    width, outside = high - low, np.maximum(low - actual, actual - high)
    near = _NEAR_A_BOUND * width.mean()
    return {
        "coverage": (outside <= 0).astype(float),
        "coverage_at_least": (outside < -near).astype(float),
        "coverage_at_most": (outside <= near).astype(float),
        "interval_width": width,
        # The two bounds' losses add up to the tail's share of the width, plus any miss.
        "pinball_loss": ((1 - CHECKED_INTERVAL) / 2 * width + outside.clip(0)) / 2,
    }


def _evaluation_rows(run: UPath, data: Preprocessed) -> Iterator[pa.Table]:
    for name in data.named(f"{RAW}/eval-"):
        rows = read_rows(run / name)
        if HASH not in rows.column_names:
            raise UserError(f"{run} was preprocessed by an earlier version. Start a new run.")
        if len(rows):
            yield rows


def _comparable(run: UPath, data: Preprocessed, live: str, location: UPath) -> SavedModel:
    """The live model, if it can be given every column that it was trained with."""
    model = SavedModel(location)
    with (run / data.named(f"{RAW}/eval-")[0]).open("rb") as file:
        absent = absent_from(pq.read_schema(file).names, model.features)
    declared = {feature.name for feature in data.problem.features}
    if absent := absent + [name for name in data.lacking if name not in declared]:
        raise UserError(f"The live model {live} takes {', '.join(absent)}, which the source lacks")
    return model


def _carried_losses(live: UPath) -> dict[str, Estimate]:
    """Each slice's loss over the releases so far. Promoting a model accepts its losses."""
    verdict, scores = Verdict.find_intact(live), Evaluated.find_intact(live)
    if not (scores and verdict and verdict.outcome == Outcome.RELEASED):
        return {}
    carried = {}
    for errors in scores.slices:
        if (total := errors.over_releases) and total.mean > 0 and errors.name != RECENT_SLICE:
            carried[errors.name] = total
    return carried
