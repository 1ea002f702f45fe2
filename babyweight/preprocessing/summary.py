"""The two ends of the birth-weight job's output: may it begin, and what did it come to?"""

import logging
from dataclasses import dataclass, field

from upath import UPath

from babyweight.errors import UserError
from babyweight.preprocessing.sampling import Cut
from babyweight.preprocessing.staging import Shard
from babyweight.problem import Problem, Target
from babyweight.runs.home import DEBUG, DRAFT, RAW, TRANSFORM, TRANSFORMED, files_under
from babyweight.runs.outputs import publish
from babyweight.runs.records.data import Histogram, Preprocessed, RowCounts
from babyweight.storage import make_folder, remove

REPLACES = (Preprocessed.filename, TRANSFORMED, TRANSFORM, RAW, DEBUG)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    rows: RowCounts = field(default_factory=RowCounts)
    train_rows: int = 0
    eval_rows: int = 0
    profile: dict[str, Histogram] = field(default_factory=dict)

    def __add__(self, other: "Summary") -> "Summary":
        both = {k: h + other.profile[k] for k, h in self.profile.items() if k in other.profile}
        return Summary(
            self.rows + other.rows,
            self.train_rows + other.train_rows,
            self.eval_rows + other.eval_rows,
            self.profile | other.profile | both,
        )


def begin(cut: Cut, shards: list[Shard], problem: Problem, output: UPath) -> Cut:
    """The last moment at which bad input leaves an earlier job's output as it was."""
    counts = sum((shard.counts for shard in shards), RowCounts())
    if not counts.usable:
        raise UserError(f"No usable rows: {_why_none(counts, problem.target)}.")
    make_folder(output / RAW)
    log.info("Analyzing and transforming %s usable rows", f"{counts.usable:,}")
    return cut


def _why_none(counts: RowCounts, target: Target) -> str:
    if not counts.read:
        return "the source has no rows"
    if not counts.considered:
        return f"the filter or the date window excludes all {counts.read:,}"
    advice = ""
    if f"{target.name} {target.rule}" in counts.dropped and target.source_units:
        unit = next(iter(target.source_units))
        advice = f'. For {unit}, set weight_unit = "{unit}"'
    return counts.explain_drops() + advice


def finish(
    summary: Summary, problem: Problem, output: UPath, scratch: UPath, *written: object
) -> None:
    # Part of the graph, because a Flex Template's launcher has exited before the job starts.
    draft = scratch / DRAFT
    Preprocessed(
        rows=summary.rows,
        train_rows=summary.train_rows,
        eval_rows=summary.eval_rows,
        profile=summary.profile,
        problem=problem,
        files=files_under(draft, TRANSFORMED, TRANSFORM, RAW),
    ).save(draft)
    publish(draft, output, REPLACES)
    remove(scratch)
