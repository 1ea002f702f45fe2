"""The evaluation step: score the challenger and the live model on the same raw rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from babyweight.data.cleaning import Cleaned, clean
from babyweight.errors import UserError
from babyweight.evaluation.slices import slice_names, slice_of_row
from babyweight.export.compatibility import incompatibilities
from babyweight.export.saved_model import SavedModel
from babyweight.runs.home import MODEL, RAW, Home, load_complete
from babyweight.runs.records.data import DataChecked, Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.runs.records.scores import CalibrationBin, Estimate, Evaluated, SliceErrors

_CALIBRATION_POUNDS = 0.5
_CALIBRATION_BINS = 41


class _Moments:
    """Running sums that give the mean and its standard error, for each of some groups."""

    def __init__(self, groups: int) -> None:
        self._sums = np.zeros((3, groups))

    def add(self, groups: np.ndarray, values: np.ndarray) -> None:
        for sums, weights in zip(self._sums, (None, values, values * values), strict=True):
            sums += np.bincount(groups, weights, len(sums))

    def count(self, group: int) -> int:
        return int(self._sums[0, group])

    def estimate(self, group: int) -> Estimate:
        count, total, squares = self._sums[:, group]
        variance = max(squares - total**2 / count, 0) / max(count - 1, 1)
        return Estimate(mean=total / count, standard_error=np.sqrt(variance / count))


class _Slices:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._moments: dict[str, _Moments] = {}

    def add(self, groups: np.ndarray, errors: dict[str, np.ndarray]) -> None:
        for measure, values in errors.items():
            known = ~np.isnan(values)
            moments = self._moments.setdefault(measure, _Moments(len(self._names)))
            moments.add(*((groups, values) if known.all() else (groups[known], values[known])))

    def results(self) -> Iterator[SliceErrors]:
        for group, name in enumerate(self._names):
            found = {k: m.estimate(group) for k, m in self._moments.items() if m.count(group)}
            if found:
                rows = self._moments["challenger"].count(group)
                yield SliceErrors.model_validate({"name": name, "rows": rows, **found})


def evaluate_run(run: UPath) -> Evaluated:
    live = DataChecked.load(run).compared_with
    return evaluate(run, (live, Home.around(run).registered(live)) if live else None)


def evaluate(run: UPath, live: tuple[str, UPath] | None = None) -> Evaluated:
    """`live` is the name and the location of the model to compare with."""
    data = load_complete(run, Preprocessed)
    if not data.eval_rows:
        raise UserError("Too few rows: none of them falls on the evaluation side.")
    baseline = Trained.load(run).mean_target
    challenger = SavedModel(run / MODEL)
    champion = SavedModel(live[1]) if live else None

    overall = _Slices(["all"])
    sliced = [(f, _Slices(slice_names(f))) for f in challenger.features if slice_names(f)]
    predicted_by_bin, actual_by_bin = _Moments(_CALIBRATION_BINS), _Moments(_CALIBRATION_BINS)
    for name in data.named(f"{RAW}/eval-"):
        with (run / name).open("rb") as file:
            raw = pq.read_table(file)
        if not len(raw):
            continue
        actual = raw[data.problem.target.name].to_numpy().astype(np.float64)
        cleaned = clean(raw, challenger.features)
        predicted = _score(challenger, cleaned)
        squared = (predicted - actual) ** 2
        errors = {"challenger": squared, "over_baseline": squared - (baseline - actual) ** 2}
        if champion:
            errors["live"] = (_score(champion, clean(raw, champion.features)) - actual) ** 2
            errors["over_live"] = squared - errors["live"]
        overall.add(np.zeros(len(raw), np.intp), errors)
        for feature, slices in sliced:
            slices.add(slice_of_row(feature, cleaned.rows).astype(np.intp), errors)
        bins = (predicted / _CALIBRATION_POUNDS).astype(np.intp)
        predicted_by_bin.add(bins, predicted)
        actual_by_bin.add(bins, actual)

    return Evaluated(
        compared_with=live[0] if live else None,
        overall=next(overall.results()),
        slices=[result for _, slices in sliced for result in slices.results()],
        calibration=list(_calibration(predicted_by_bin, actual_by_bin)),
        incompatibilities=incompatibilities(champion.features, data.problem.features)
        if champion
        else [],
    ).save(run)


def _score(model: SavedModel, cleaned: Cleaned) -> np.ndarray:
    """NaN where the model would refuse a row, as an older one with a narrower range may."""
    usable = cleaned.problems < 0
    weights = np.full(len(usable), np.nan)
    if usable.any():
        weights[usable] = model.score(cleaned.rows.filter(pa.array(usable)))
    return weights


def _calibration(predicted: _Moments, actual: _Moments) -> Iterator[CalibrationBin]:
    for group in range(_CALIBRATION_BINS):
        if rows := actual.count(group):
            observed = actual.estimate(group)
            yield CalibrationBin(
                rows=rows,
                predicted=predicted.estimate(group).mean,
                actual=observed.mean,
                spread=observed.standard_error * rows**0.5,
            )
