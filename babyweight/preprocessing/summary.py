"""Put what the job found on record."""

import pyarrow as pa
from upath import UPath

from babyweight.data.stored_rows import write_rows
from babyweight.data.transformed_rows import ARRAYS
from babyweight.feed.anomalies import SPAN
from babyweight.preprocessing.dataset import Dataset
from babyweight.preprocessing.job import PreprocessingJob
from babyweight.preprocessing.partitions import PartitionPlan
from babyweight.preprocessing.span_checks import SAMPLE, check_new_spans
from babyweight.preprocessing.splits import WrittenSplits
from babyweight.runs.home import DEBUG, RAW, TRANSFORM, TRANSFORMED, files_under
from babyweight.runs.records.data import Preprocessed

REPLACES = (Preprocessed.filename, TRANSFORMED, ARRAYS, TRANSFORM, RAW, DEBUG)


def summarize(
    dataset: Dataset,
    plan: PartitionPlan,
    written: list[WrittenSplits],
    job: PreprocessingJob,
    draft: UPath,
) -> Preprocessed:
    sample = pa.concat_tables(part.sample for part in written).combine_chunks()
    names = pa.DictionaryArray.from_arrays(sample[SPAN].combine_chunks(), plan.spans)
    sample = sample.drop_columns(SPAN).append_column(SPAN, names)
    write_rows(sample, draft / SAMPLE)
    present = frozenset().union(*(shard.columns for shard in plan.shards))
    lacking = job.reader.live.lacking(present) if job.reader.live else []
    left_out = sum(span.rows for span in dataset.feed.left_out.values())
    return Preprocessed(
        rows=plan.counts.model_copy(update={"filtered_out": plan.counts.filtered_out + left_out}),
        train_rows=sum(part.train_rows for part in written),
        eval_rows=sum(part.eval_rows for part in written),
        profile=next(part.profile for part in written if part.profile),
        problem=job.problem,
        feed=check_new_spans(dataset.feed, sample, lacking, job) if job.manifest else dataset.feed,
        hashed_columns=job.reader.hashed_columns(present),
        lacking=lacking,
        files=files_under(draft, TRANSFORMED, ARRAYS, TRANSFORM, RAW),
    ).save(draft)
