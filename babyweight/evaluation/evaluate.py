"""The evaluation step: score the challenger and the live model on the same raw rows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from babyweight.data.live_inputs import absent_from, live_predictions
from babyweight.data.rows import HASH
from babyweight.data.slices import RECENT_SLICE, slice_names, slice_of_row
from babyweight.errors import UserError
from babyweight.evaluation.moments import Cells, ClusteredMeans, Means
from babyweight.export.compatibility import incompatibilities
from babyweight.export.saved_model import SavedModel
from babyweight.runs.home import MODEL, RAW, Home, load_complete
from babyweight.runs.records.data import DataChecked, Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.runs.records.scores import RECENT, CalibrationBin, Estimate, Evaluated, SliceErrors

_CALIBRATION_BINS = 20


class _Slices:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._squares = defaultdict[str, ClusteredMeans](partial(ClusteredMeans, len(names)))
        self._means = defaultdict[str, Means](partial(Means, len(names)))

    def add(
        self, cells: Cells, squares: dict[str, np.ndarray], plain: dict[str, np.ndarray]
    ) -> None:
        for measure, values in squares.items():
            self._squares[measure].add(cells, values)
        for measure, values in plain.items():
            self._means[measure].add(cells.group_of_row, values)

    def results(self) -> Iterator[SliceErrors]:
        for group, name in enumerate(self._names):
            if name and (rows := self._squares["challenger"].rows(group)):
                squares = {k: m.estimate(group) for k, m in self._squares.items() if m.rows(group)}
                means = {k: m.mean(group) for k, m in self._means.items() if m.rows(group)}
                yield SliceErrors.model_validate({"name": name, "rows": rows, **squares, **means})


class _Calibration:
    def __init__(self) -> None:
        self._edges = np.empty(0)
        self._predicted, self._errors, self._squares = (Means(_CALIBRATION_BINS) for _ in range(3))

    def add(self, predicted: np.ndarray, errors: np.ndarray) -> None:
        if not len(self._edges):  # Rows are in hash order, so the first batch is a fair sample.
            self._edges = np.linspace(predicted.min(), predicted.max(), _CALIBRATION_BINS + 1)[1:-1]
        bins = np.digitize(predicted, self._edges)
        self._predicted.add(bins, predicted)
        self._errors.add(bins, errors)
        self._squares.add(bins, errors**2)

    def results(self) -> Iterator[CalibrationBin]:
        for group in filter(self._errors.rows, range(_CALIBRATION_BINS)):
            predicted, bias = self._predicted.mean(group), self._errors.mean(group)
            yield CalibrationBin(
                rows=self._errors.rows(group),
                predicted=predicted,
                actual=predicted - bias,
                spread=math.sqrt(max(self._squares.mean(group) - bias**2, 0)),
            )


def evaluate_run(run: UPath) -> Evaluated:
    home, live = Home.around(run), DataChecked.load(run).compared_with
    if not live:
        return evaluate(run)
    scores, live_data = (
        _scores(run, (live, home.registered(live))),
        Preprocessed.salvage(home.run(live)),
    )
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


def _scores(run: UPath, live: tuple[str, UPath] | None) -> Evaluated:
    data = load_complete(run, Preprocessed)
    if not data.eval_rows:
        raise UserError("Too few rows: none of them falls on the evaluation side.")
    baseline, challenger = Trained.load(run).mean_target, SavedModel(run / MODEL)
    champion, not_comparable = None, None
    try:
        champion = _comparable(run, data, *live) if live else None
    except UserError as refusal:
        not_comparable = str(refusal).rstrip(".")

    features = [feature for feature in challenger.features if slice_names(feature)]
    slicings = [_Slices(n) for n in (["all"], ["", RECENT_SLICE], *map(slice_names, features))]
    calibration = _Calibration()
    for rows in _evaluation_rows(run, data):
        actual = rows[data.problem.target.name].to_numpy().astype(np.float64)
        errors = challenger.score(rows) - actual
        squares = {"challenger": errors**2, "over_baseline": errors**2 - (baseline - actual) ** 2}
        plain = {"bias": errors, "mae": np.abs(errors)}
        if champion:
            theirs = live_predictions(rows, champion) - actual
            squares |= {"live": theirs**2, "over_live": errors**2 - theirs**2}
            plain |= {"live_bias": theirs, "live_mae": np.abs(theirs)}
        groupings = [
            np.zeros(len(rows)),
            rows[RECENT].to_numpy(),
            *(slice_of_row(f, rows) for f in features),
        ]
        for slices, groups in zip(slicings, groupings, strict=True):
            slices.add(Cells(groups.astype(np.intp), rows[HASH].to_numpy()), squares, plain)
        calibration.add(errors + actual, errors)

    overall, *by_slice = (result for slices in slicings for result in slices.results())
    return Evaluated(
        compared_with=live[0] if live else None,
        overall=overall,
        slices=by_slice,
        calibration=list(calibration.results()),
        incompatibilities=incompatibilities(champion.features, challenger.features)
        if champion
        else [],
        not_comparable=not_comparable,
    )


def _evaluation_rows(run: UPath, data: Preprocessed) -> Iterator[pa.Table]:
    for name in data.named(f"{RAW}/eval-"):
        with (run / name).open("rb") as file:
            rows = pq.read_table(file)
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
    verdict, scores = Verdict.salvage(live), Evaluated.salvage(live)
    carried = {}
    for errors in (
        scores.slices if scores and verdict and verdict.outcome == Outcome.RELEASED else ()
    ):
        if (total := errors.over_releases) and total.mean > 0 and errors.name != RECENT_SLICE:
            carried[errors.name] = total
    return carried
