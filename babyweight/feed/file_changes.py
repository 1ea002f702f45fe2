"""What has happened to a source's files since the last run."""

from collections import defaultdict
from dataclasses import dataclass

from babyweight.feed.naming import file_span
from babyweight.runs.records.data import Feed
from babyweight.runs.records.run import Manifest
from babyweight.sources.catalog import open_source


@dataclass(frozen=True)
class FileChanges:
    """The spans whose files were kept, rewritten or added. A new shard rewrites its export."""

    kept: set[str]
    rewritten: set[str]
    added: set[str]

    @classmethod
    def between(cls, earlier: Manifest, later: Manifest) -> "FileChanges":
        before, now = _by_span(earlier), _by_span(later)
        kept = {span for span in now if now[span] == before.get(span)}
        return cls(kept, (now.keys() & before.keys()) - kept, now.keys() - before.keys())

    def are_deliveries(self, last: Feed) -> bool:
        """Whether files can be judged whole. In one that grows, old rows would hide the new."""
        if not self.kept:
            return False
        if last.kind == "arrival":
            # Odd rows that were found within a file must stay apart from the rest of it.
            return bool(self.added) and not (self.rewritten or last.anomalies or last.left_out)
        return self.rewritten <= {anomaly.subject for anomaly in last.anomalies}


def changed_files(checksums: dict[str, str]) -> list[str]:
    """The locations whose content no longer has its checksum."""
    return [at for at, checksum in checksums.items() if open_source(at).files() != {at: checksum}]


def _by_span(manifest: Manifest) -> dict[str, dict[str, str]]:
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for location, checksum in manifest.files.items():
        files[file_span(manifest.source, location)][location] = checksum
    return files
