"""What the spans of undated rows are called."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

# As Beam, Spark, Hive and BigQuery number the pieces of one export.
_SHARD = re.compile(r"\d+-of-\d+|(?<=part[-_.])\d+[^./]*|(?<=shard[-_.])\d+|(?<!\d)0{4}\d{8}(?!\d)")
_PATTERN = re.compile(r"[*?[]")


def file_span(source: str, location: str) -> str:
    """A file's path within its source. The shards of one export share a name."""
    root = (
        source
        if location.startswith(f"{source}/")
        else _PATTERN.split(source)[0].rpartition("/")[0]
    )
    return _SHARD.sub("*", location.removeprefix(f"{root}/"))


def arrival_span(run: str, files: Sequence[str]) -> str:
    where = f" to {' and '.join(files)}" if 0 < len(files) <= 2 else ""
    return f"rows added{where} by run {run}"


def is_left_out(span: str, patterns: Sequence[str]) -> bool:
    if span.startswith("rows added "):
        return any(p in (span, span.rpartition(" ")[2]) for p in patterns)
    return any(p == span or fnmatchcase(span, p) for p in patterns)
