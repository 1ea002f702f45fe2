"""What preprocessing and the data checks found."""

from collections import Counter
from typing import Any

from pydantic import BaseModel

from babyweight.problem import Problem
from babyweight.runs.records.stored import Check, StepRecord, with_default_problem


class RowCounts(BaseModel):
    read: int = 0
    filtered_out: int = 0
    dropped: dict[str, int] = {}
    examples: dict[str, str] = {}
    unlisted: dict[str, int] = {}

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            read=self.read + other.read,
            filtered_out=self.filtered_out + other.filtered_out,
            dropped=dict((Counter(self.dropped) + Counter(other.dropped)).most_common()),
            examples=other.examples | self.examples,
            unlisted=Counter(self.unlisted) + Counter(other.unlisted),
        )

    @property
    def considered(self) -> int:
        return self.read - self.filtered_out

    @property
    def usable(self) -> int:
        return self.considered - sum(self.dropped.values())

    def explain_drops(self) -> str:
        def example(reason: str) -> str:
            return f", such as {self.examples[reason]}" if self.examples.get(reason) else ""

        return "; ".join(f"{r} ({n:,} rows{example(r)})" for r, n in self.dropped.items())


class Histogram(BaseModel):
    counts: list[int]
    labels: list[str] = []
    starts: list[float] = []
    """Where each bin of a number begins. A category has labels instead."""

    def __add__(self, other: "Histogram") -> "Histogram":
        counts = [ours + theirs for ours, theirs in zip(self.counts, other.counts, strict=True)]
        return self.model_copy(update={"counts": counts})

    @property
    def width(self) -> float:
        return self.starts[1] - self.starts[0] if len(self.starts) > 1 else 1.0

    @property
    def shares(self) -> dict[Any, float]:
        """The share of rows at each label, or in the bin at each start."""
        total = sum(self.counts) or 1
        keys = self.labels or self.starts
        return {key: count / total for key, count in zip(keys, self.counts, strict=True)}


class Preprocessed(StepRecord):
    filename = "preprocess.json"
    rows: RowCounts
    train_rows: int
    eval_rows: int
    profile: dict[str, Histogram]
    problem: Problem

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return with_default_problem(stored)


class DataChecked(StepRecord):
    filename = "check_data.json"
    checks: list[Check]
    compared_with: str | None
