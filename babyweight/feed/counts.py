"""What the counts of a span show: a short or doubled delivery, or rows that cannot be used."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from babyweight.feed.limits import DEVIATIONS
from babyweight.feed.measures import MIN_ROWS, Measure, share
from babyweight.runs.records.data import Span
from babyweight.runs.records.stored import Check

_VOLUME, _VOLUME_AT_FIRST = float(np.log(1.5)), float(np.log(3))
_WEEK = 7
_MIN_SPANS = 3
_DUPLICATES = 0.1
"""Equal rows for each row, beyond what chance gives."""
_DUPLICATES_OF_CHANCE = 0.25


def volume(spans: Sequence[Span], history: int) -> Iterator[Measure]:
    if history >= _MIN_SPANS:
        rows = np.array([max(_received(span), 1) for span in spans])
        tolerance = _VOLUME if history >= _WEEK else _VOLUME_AT_FIRST  # Until weekends are known.
        yield Measure(
            "rows", "Rows", np.log(rows), rows**-0.5, tolerance, lambda v: f"{np.exp(v):,.0f}"
        )


def dropped(spans: Sequence[Span], max_share: float) -> Iterator[Measure]:
    received = np.array([_received(span) or np.nan for span in spans])
    for reason in sorted({reason for span in spans for reason in span.dropped}):
        shares = np.array([span.dropped.get(reason, 0) for span in spans]) / received
        measure = share("dropped rows", f"Rows dropped because {reason}", shares, received)
        floor = 2 * np.arcsin(np.sqrt(max_share))
        yield replace(measure, only_rises=True, harmless_below=floor)


def duplicates(
    name: str, spans: Mapping[str, Span], history: Mapping[str, Span]
) -> Iterator[Check]:
    """Rows with few columns are often equal by chance, at a rate that the other spans give."""
    span = spans[name]
    if span.rows < MIN_ROWS:
        return
    if copies := [n for n, other in spans.items() if n != name and other.digest == span.digest]:
        value = f"the same rows as {copies[0]}"
        yield Check(name="Duplicates", passed=False, value=value, limit="none")
        return
    # A span with no digest stands for a run of format 1, which counted no duplicates.
    peers = [s for n, s in {**spans, **history}.items() if n != name and s.rows > 1 and s.digest]
    if not peers:
        return
    pairs = sum(peer.equal_within for peer in peers) + 2
    chance = pairs / sum(peer.rows * (peer.rows - 1) for peer in peers)
    alike = [peer for peer in peers if peer.rows <= 2 * span.rows]
    others = sum(other.rows for other in spans.values()) - span.rows
    for where, field, rows in (
        ("within it", "equal_within", span.rows),
        ("elsewhere in the source", "equal_across", others),
    ):
        seen = np.median([getattr(peer, field) / peer.rows for peer in alike] or [0])
        found, usual = getattr(span, field) / span.rows, max(chance * rows, seen)
        noise = np.sqrt(2 * usual * (1 + usual) / span.rows + 2 * usual**2 / pairs)
        limit = _DUPLICATES + (1 + _DUPLICATES_OF_CHANCE) * usual + DEVIATIONS * noise
        if found > limit:
            yield Check(
                name=f"Duplicates per row {where}",
                passed=False,
                value=f"{found:.2f}, usually {usual:.2f}",
                limit=f"at most {limit:.2f}",
            )
            return


def _received(span: Span) -> int:
    return span.rows + sum(span.dropped.values())
