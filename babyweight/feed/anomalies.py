"""Find the anomalies of each new span, by comparing it with the history."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from babyweight.data.columns import distinct
from babyweight.feature_types import Category, Number
from babyweight.feed import counts, measures
from babyweight.feed.limits import band
from babyweight.feed.measures import Measure, SpanSample
from babyweight.problem import Problem
from babyweight.runs.records.data import Anomaly, Feed, Span
from babyweight.runs.records.stored import Check

SPAN, UNSEEN, PREDICTED = "<span>", "<unseen>", "<predicted>"
"""Columns of a sample: its span's name, that the live model did not learn the row, its answer."""
_MIN_DAYS = 3

Findings = dict[str, list[Check]]


@dataclass(frozen=True)
class Spans:
    """Some spans, and a sample of their rows."""

    counts: Mapping[str, Span]
    sample: pa.Table

    def only(self, names: Iterable[str]) -> "Spans":
        counted = {name: self.counts[name] for name in names}
        kept = np.isin(_span_numbers(self.sample, list(counted)), np.arange(len(counted)))
        return Spans(counted, self.sample.filter(kept))


@dataclass(frozen=True)
class AnomalyDetector:
    problem: Problem
    max_dropped_share: float
    by_volume: bool = True

    def detect(self, feed: Feed, sample: pa.Table, history: Spans | None, dated: bool) -> Feed:
        """Add the anomalies of the new spans. `dated` says that the history is made of days."""
        current = Spans(feed.spans, sample)
        detector = replace(self, by_volume=feed.kind != "arrival")  # Runs come at any time.
        if feed.kind == "day" and not (dated and history) and len(feed.spans) >= _MIN_DAYS:
            history, findings = detector._compare_with_each_other(current)
        elif history and feed.kind == "file":
            findings = detector._compare_files(current.only(feed.new), history)
        elif history:
            findings = detector._compare(current.only(feed.new), history)
        else:
            return feed
        for name in feed.new:
            findings[name] += counts.duplicates(name, feed.spans, history.counts)
        anomalies = [
            Anomaly(
                name=f"{name}: {check.name}",
                value=check.value,
                limit=check.limit,
                subject=name,
                key=f"{name} {feed.spans[name].digest}",
            )
            for name in feed.new
            for check in findings[name]
        ]
        constant = self._constant_columns(_joint_sample(history.only([]), history))
        return feed.model_copy(update={"anomalies": anomalies, "constant_columns": constant})

    def _compare_with_each_other(self, days: Spans) -> tuple[Spans, Findings]:
        """Set the suspects aside first, so that bad days cannot vouch for each other."""
        findings = self._compare(days, days, robust=True)
        suspects = [name for name in days.counts if findings[name]]
        others = days.only(name for name in days.counts if not findings[name])
        if suspects and len(others.sample):
            return others, self._compare(days.only(suspects), others)
        return days, findings

    def _compare_files(self, new: Spans, history: Spans) -> Findings:
        """Files that came together and mostly look odd are one delivery, sorted or partitioned."""
        findings = self._compare(new, history)
        deliveries = defaultdict(list)
        for name, span in new.counts.items():
            deliveries[span.first_read_by].append(name)
        for names in deliveries.values():
            if len(names) > 1 and sum(bool(findings[name]) for name in names) > len(names) / 2:
                pooled = replace(self, by_volume=False)._compare(_pooled(new.only(names)), history)
                if not any(pooled.values()):
                    findings.update({name: [] for name in names})
        return findings

    def _compare(self, new: Spans, history: Spans, robust: bool = False) -> Findings:
        sample, names = _joint_sample(new, history), list(new.counts)
        worst: dict[tuple[int, str], tuple[float, Check]] = {}
        with np.errstate(all="ignore"):  # NaN stands for too few rows.
            for measure in self._measures(sample, [*new.counts.values(), *history.counts.values()]):
                for span, excess, check in _beyond_limits(measure, sample.trusted, robust):
                    if excess > worst.get((span, measure.subject), (0, None))[0]:
                        worst[span, measure.subject] = excess, check
        findings: Findings = defaultdict(list)
        for (span, _), (_, check) in sorted(worst.items(), key=lambda item: -item[1][0]):
            findings[names[span]].append(check)
        return findings

    def _measures(self, sample: SpanSample, spans: list[Span]) -> Iterator[Measure]:
        if self.by_volume:
            yield from counts.volume(spans, int(sample.trusted.sum()))
        yield from counts.dropped(spans, self.max_dropped_share)
        if not sample.history.any():
            return
        target, constant = self.problem.target.name, self._constant_columns(sample)
        columns = [name for name in self._columns(sample) if name not in constant]
        for name in columns:
            yield from measures.distribution(sample, name)
        if PREDICTED in sample.rows.column_names:
            residuals = sample.rows[PREDICTED].to_numpy() - sample.rows[target].to_numpy()
            unseen = sample.rows[UNSEEN].to_numpy() | ~sample.history
            yield from measures.errors(sample, residuals, unseen, self.problem, "the live model")
        else:
            features = [name for name in columns if name != target]
            residuals = measures.additive_residuals(sample, target, features)
            unseen = np.ones(len(residuals), bool)
            yield from measures.errors(sample, residuals, unseen, self.problem, "a simple model")

    def _columns(self, sample: SpanSample) -> list[str]:
        """Dates are left out: new rows always have new ones."""
        declared = (f.name for f in self.problem.columns if isinstance(f, Number | Category))
        return [name for name in declared if name in sample.rows.column_names]

    def _constant_columns(self, sample: SpanSample) -> list[str]:
        columns = self._columns(sample) if sample.history.any() else []
        return [name for name in columns if measures.is_constant_within_spans(sample, name)]


def _beyond_limits(
    measure: Measure, trusted: np.ndarray, robust: bool
) -> Iterator[tuple[int, float, Check]]:
    """The new spans outside the band, each with its distance as a multiple of the band's."""
    limits = band(measure.values, measure.noise, trusted, measure.tolerance, robust)
    if not limits:
        return
    show: Callable[[float], str] = measure.show
    high = np.maximum(limits.high, measure.harmless_below)
    outside = (measure.values > high) | ((measure.values < limits.low) & (not measure.only_rises))
    for span in np.flatnonzero(outside & ~trusted).tolist():
        value = measure.values[span]
        limit = (
            f"at most {show(high[span])}"
            if value > high[span]
            else f"at least {show(limits.low[span])}"
        )
        yield (
            span,
            abs(value - limits.usual) / (high[span] - limits.usual),
            Check(
                name=measure.name,
                passed=False,
                value=f"{show(value)}, usually {show(limits.usual)}",
                limit=limit,
            ),
        )


def _span_numbers(sample: pa.Table, names: list[str]) -> np.ndarray:
    """Each row's place among the names, or -1."""
    place = {name: number for number, name in enumerate(names)}
    found, codes = distinct(sample[SPAN])
    return np.array([place.get(name, -1) for name in found.to_pylist()], np.intp).take(codes)


def _joint_sample(new: Spans, history: Spans) -> SpanSample:
    shared = [
        field.name
        for field in new.sample.schema
        if field.name != SPAN and field in history.sample.schema
    ]
    rows = pa.concat_tables(part.sample.select(shared) for part in (new, history))
    first, second = (_span_numbers(part.sample, list(part.counts)) for part in (new, history))
    trusted = np.arange(len(new.counts) + len(history.counts)) >= len(new.counts)
    return SpanSample(
        rows.combine_chunks(), np.concatenate([first, second + len(new.counts)]), trusted
    )


def _pooled(files: Spans) -> Spans:
    """Pool several files into one span, in whose sample each has its true share."""
    numbers, spans = _span_numbers(files.sample, list(files.counts)), list(files.counts.values())
    rates = np.bincount(numbers, minlength=len(spans)) / [max(span.rows, 1) for span in spans]
    lowest = min(rates[rates > 0], default=1.0)
    sample = files.sample.filter(
        np.random.default_rng(0).random(len(numbers)) * rates[numbers] < lowest
    )
    dropped = {r: sum(s.dropped.get(r, 0) for s in spans) for span in spans for r in span.dropped}
    whole = Span(rows=sum(s.rows for s in spans), digest="", first_read_by="", dropped=dropped)
    names = pa.repeat("all", len(sample))
    return Spans({"all": whole}, sample.drop_columns(SPAN).append_column(SPAN, names))
