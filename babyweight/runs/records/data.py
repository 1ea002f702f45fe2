"""What preprocessing and the data checks found."""

from collections import Counter
from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from babyweight.problem import Problem
from babyweight.runs.records.stored import Check, Record, StepRecord, with_default_problem

NO_DATE = "the date is missing or unreadable"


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

    @property
    def width(self) -> float:
        return self.starts[1] - self.starts[0] if len(self.starts) > 1 else 1.0

    @property
    def shares(self) -> dict[Any, float]:
        """The share of rows at each label, or in the bin at each start."""
        total = sum(self.counts) or 1
        keys = self.labels or self.starts
        return {key: count / total for key, count in zip(keys, self.counts, strict=True)}


class Span(BaseModel):
    """Rows that came together: a day, a file, or what a run found added to a table."""

    rows: int
    digest: str
    """Of the rows, in any order. A span that only loses a few rows keeps it."""
    first_read_by: str
    dropped: dict[str, int] = {}
    equal_within: int = 0
    equal_across: int = 0
    """Summed over its rows: how many equal rows the span holds, and how many the others do."""


class Anomaly(Check):
    """A failed check that a person can accept."""

    passed: bool = False
    subject: str
    """The day or the file, as `leave_out` names it."""
    key: str
    """What an acceptance covers. It changes if the rows do."""


class Feed(BaseModel):
    """A run's rows by span, and the anomalies among the new spans."""

    kind: Literal["day", "file", "arrival"]
    spans: dict[str, Span]
    left_out: dict[str, Span] = {}
    numbered: list[str] = []
    """The span that each number in the stored keys stands for."""
    newest_day: date | None = None
    new: list[str] = []
    """The spans that the live model's run did not have."""
    anomalies: list[Anomaly] = []
    constant_columns: list[str] = []
    """Those that do not vary within a span, such as the month. They are expected to shift."""


class Preprocessed(StepRecord):
    filename = "preprocess.json"
    rows: RowCounts
    train_rows: int
    eval_rows: int
    profile: dict[str, Histogram]
    problem: Problem
    feed: Feed | None = None
    hashed_columns: list[str] | None = None
    """Format 1 has neither of those two."""
    lacking: list[str] = Field(default_factory=list)
    """The live model's features that the source does not have."""

    @property
    def unsampled_rows(self) -> int:
        """The usable rows that `data_size` left out."""
        return self.rows.usable - self.train_rows - self.eval_rows

    @property
    def expected_to_shift(self) -> list[str]:
        """The columns that have one value in each span, such as the month."""
        return self.feed.constant_columns if self.feed and len(self.feed.spans) > 1 else []

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return with_default_problem(stored)


class DataChecked(StepRecord):
    filename = "check_data.json"
    checks: list[Check]
    compared_with: str | None
    stopped_by: list[Anomaly] = Field(default_factory=list)


class Acceptance(BaseModel):
    subject: str
    run: str
    reason: str
    by: str
    at: datetime


class Acceptances(Record):
    """Odd data that a person has declared real, by the key of its anomaly."""

    filename = "accepted.json"
    accepted: dict[str, Acceptance] = Field(default_factory=dict)
