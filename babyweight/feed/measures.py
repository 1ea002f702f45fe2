"""What is measured on a sample of each span. A new check of new rows is added here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data.columns import flat
from babyweight.data.slices import slice_names, slice_of_row
from babyweight.problem import Problem

MIN_ROWS = 30
# Tolerances: changes that are too small to stop a run for, however many rows show them.
_SHARE = 0.2
"""Cohen's h: from 50% to 60%, or from 3% to 0.5%."""
BIAS_TOLERANCE, _SLICE_BIAS = 0.15, 0.08
"""Times the usual error."""
ERROR_TOLERANCE = float(np.log(1.15))

_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_COMMON_LABELS = 20


@dataclass(frozen=True)
class Measure:
    subject: str
    """A column, or the error. Only the worst measure of each is reported."""
    name: str
    values: np.ndarray
    noise: np.ndarray
    tolerance: float
    show: Callable[[float], str]
    only_rises: bool = False
    harmless_below: float = -np.inf


@dataclass(frozen=True)
class SpanSample:
    rows: pa.Table
    spans: np.ndarray
    """Each row's span, as a number below `len(trusted)`."""
    trusted: np.ndarray
    """For each span, whether it is history."""

    @property
    def history(self) -> np.ndarray:
        return self.trusted.take(self.spans)

    def means(self, values: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each span's mean over the chosen rows, and their count. NaN for too few rows."""
        counts = np.bincount(self.spans[chosen], minlength=len(self.trusted)).astype(float)
        counts[counts < MIN_ROWS] = np.nan
        return np.bincount(self.spans[chosen], values[chosen], len(counts)) / counts, counts


def share(subject: str, name: str, shares: np.ndarray, rows: np.ndarray) -> Measure:
    """A share on the arcsine scale, where its noise is the same whatever its size."""

    def show(angle: float) -> str:
        return f"{np.sin(np.clip(angle, 0, np.pi) / 2) ** 2:.1%}"

    return Measure(subject, name, 2 * np.arcsin(np.sqrt(shares)), rows**-0.5, _SHARE, show)


def bins_of(sample: SpanSample, column: str) -> tuple[list[str], np.ndarray]:
    """Groups of a column's values, cut where the history's quantiles or common labels are."""
    values = flat(sample.rows[column])
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        usual = numbers[sample.history & ~np.isnan(numbers)]
        edges = np.unique(np.quantile(usual, _QUANTILES, method="lower")) if len(usual) else usual
        limits = [f"{edge:.6g}" for edge in edges]
        names = [f"over {low} and up to {high}" for low, high in pairwise(limits)]
        names = [f"up to {limits[0]}", *names, f"over {limits[-1]}"] if limits else ["present"]
        bins = np.where(np.isnan(numbers), len(names), np.searchsorted(edges, numbers))
        return [*names, "missing"], bins
    # Only declared labels are named: an open column could hold names of people.
    is_declared = pa.types.is_dictionary(values.type)
    encoded = pc.dictionary_encode(values)
    codes, labels = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    counts = np.bincount(codes[sample.history], minlength=len(labels))
    common = [
        c for c in np.argsort(-counts, kind="stable")[:_COMMON_LABELS] if counts[c] and labels[c]
    ]
    names = [
        labels[c] if is_declared else f"its common label no. {n}" for n, c in enumerate(common, 1)
    ]
    bin_of_code = np.where([label == "" for label in labels], len(common) + 1, len(common))
    bin_of_code[common] = np.arange(len(common))
    return [*names, "a rare or new label", "missing"], bin_of_code.take(codes)


def is_constant_within_spans(sample: SpanSample, column: str) -> bool:
    """Whether each span has one value, like a month. Such a column shows no anomaly."""
    rows = pa.table({"span": sample.spans, "value": sample.rows[column]}).filter(sample.history)
    if pa.types.is_dictionary(rows["value"].type):
        rows = rows.set_column(1, "value", rows["value"].cast(pa.string()))
    spans = rows.group_by("span", use_threads=False).aggregate(
        [("value", "count_distinct"), ([], "count_all")]
    )
    values = spans["value_count_distinct"].to_numpy()[spans["count_all"].to_numpy() >= MIN_ROWS]
    return bool(len(values)) and np.median(values) == 1


def distribution(sample: SpanSample, column: str) -> Iterator[Measure]:
    names, bins = bins_of(sample, column)
    spans = len(sample.trusted)
    counts = np.bincount(sample.spans * len(names) + bins, minlength=spans * len(names))
    counts = counts.reshape(spans, len(names))
    rows = np.where(counts.sum(1) < MIN_ROWS, np.nan, counts.sum(1))
    for name, in_bin in zip(names, counts.T, strict=True):
        yield share(column, f"Share of {column} {name}", in_bin / rows, rows)


def errors(
    sample: SpanSample, residuals: np.ndarray, unseen: np.ndarray, problem: Problem, model: str
) -> Iterator[Measure]:
    """`residuals` are predicted minus actual. `unseen` marks rows that the model did not learn."""
    scored, amount = ~np.isnan(residuals), problem.target.amount
    usual = residuals[scored & unseen & sample.history]
    if len(usual) < MIN_ROWS or not usual.std():
        return
    scale, subject = usual.std(), f"{model} for {problem.target.name}"

    def signed(value: float) -> str:
        return amount(value, 3, "+")

    squares, rows = sample.means(residuals**2, scored & unseen)
    fourths, _ = sample.means(residuals**4, scored & unseen)
    kurtosis = np.maximum(fourths / squares**2, np.mean(usual**4) / np.mean(usual**2) ** 2)
    yield Measure(
        subject,
        f"RMSE of {subject}",
        values=np.log(squares) / 2,
        noise=np.sqrt((kurtosis - 1) / rows) / 2,
        tolerance=ERROR_TOLERANCE,
        show=lambda logarithm: amount(float(np.exp(logarithm)), 3),
        only_rises=True,
    )
    bias, rows = sample.means(residuals, scored)
    yield Measure(
        subject, f"Bias of {subject}", bias, scale / rows**0.5, BIAS_TOLERANCE * scale, signed
    )

    # Apart from the span's own bias, so that a slow drift of all rows troubles no slice.
    centred = residuals - np.nan_to_num(bias).take(sample.spans)
    for feature in (f for f in problem.features if f.name in sample.rows.column_names):
        groups = slice_of_row(feature, sample.rows) if slice_names(feature) else None
        for group, name in enumerate(slice_names(feature)):
            chosen = scored & (groups == group)
            if (chosen & sample.history).sum() < MIN_ROWS:
                continue
            means, counts = sample.means(centred, chosen)
            deviation = max(centred[chosen & sample.history].std(), scale)
            noise = deviation * np.sqrt(np.maximum(1 / counts - 1 / rows, 0))
            title = f"Bias of {model} for {name}, against the other rows"
            yield Measure(f"{subject} by slice", title, means, noise, _SLICE_BIAS * scale, signed)


def additive_residuals(sample: SpanSample, target: str, features: list[str]) -> np.ndarray:
    """The residuals of an additive model of the history, used when there is no live model."""
    history, residuals = sample.history, -sample.rows[target].to_numpy().astype(np.float64)
    residuals -= residuals[history].mean()
    for names, bins in [bins_of(sample, feature) for feature in features] * 2:
        sums = np.bincount(bins[history], residuals[history], len(names))
        residuals -= (sums / (np.bincount(bins[history], minlength=len(names)) + 1)).take(bins)
    return residuals
