"""A batch of rows before and after the model has seen it. Equal rows share one answer."""

from dataclasses import dataclass, replace
from typing import IO, Protocol, Self

import numpy as np
import pyarrow as pa

from babyweight.export.parameters import Parameters
from babyweight.export.scorer import Outputs
from babyweight.problem import ERROR, UID
from babyweight.runs.records.data import RowCounts
from babyweight.scoring.spec import MODEL_RUN, ScoringSpec

_GROUPS = "<groups>"


class Predictor(Protocol):
    """As much of a `Scorer` as is needed here."""

    def distinct_outputs(
        self, rows: pa.Table, parameters: Parameters
    ) -> tuple[Outputs, np.ndarray]: ...


@dataclass(frozen=True)
class ScoredBatch:
    given: pa.Table
    """The kept columns of each input row, after its uid if it has one."""
    groups: np.ndarray
    """Each input row's index in `answers`."""
    answers: pa.Table
    counts: RowCounts

    def numbered(self, first: int) -> Self:
        """With the row's number for a uid, if the input has none."""
        if UID in self.given.column_names:
            return self
        numbers = np.arange(first, first + len(self.groups))
        given = dict(zip(self.given.column_names, self.given.columns, strict=True))
        return replace(self, given=pa.table({UID: numbers} | given))

    def dump(self, file: IO[bytes]) -> None:
        """Write it as two Arrow streams, end to end."""
        rows = pa.table([*self.given.columns, self.groups], [*self.given.column_names, _GROUPS])
        answers = self.answers.replace_schema_metadata({"counts": self.counts.model_dump_json()})
        for table in (rows, answers):
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)

    @classmethod
    def load(cls, file: IO[bytes]) -> Self:
        rows, answers = (pa.ipc.open_stream(file).read_all() for _ in range(2))
        counts = RowCounts.model_validate_json(answers.schema.metadata[b"counts"])
        return cls(rows.drop_columns(_GROUPS), rows[_GROUPS].to_numpy(), answers, counts)


@dataclass(frozen=True)
class CleanBatch:
    given: pa.Table
    groups: np.ndarray
    """Each input row's index among the distinct rows, which the next three describe."""
    messages: pa.Array
    """The error or the warning, if there is one."""
    is_usable: np.ndarray
    usable_rows: pa.Table
    counts: RowCounts

    @property
    def size(self) -> int:
        return sum(p.nbytes for p in (self.given, self.groups, self.messages, self.usable_rows))

    def scored(self, model: Predictor, spec: ScoringSpec) -> ScoredBatch:
        answers = dict.fromkeys(spec.outputs, pa.nulls(len(self.messages), pa.float32()))
        if len(self.usable_rows):
            outputs, groups = model.distinct_outputs(self.usable_rows, spec.parameters)
            positions = np.zeros(len(self.messages), np.int32)
            positions[self.is_usable] = groups
            chosen = pa.array(positions, mask=~self.is_usable)
            answers = {name: pa.array(outputs[name]).take(chosen) for name in spec.outputs}
        answers[ERROR] = self.messages
        if spec.run_column:
            answers[MODEL_RUN] = pa.repeat(spec.model_run, len(self.messages))
        return ScoredBatch(self.given, self.groups, pa.table(answers), self.counts)
