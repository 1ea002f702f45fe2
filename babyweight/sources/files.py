"""A file, a folder of files or a glob, on this machine or in GCS."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any

from babyweight.errors import UserError
from babyweight.sources import delimited, json_lines, parquet, tfrecords
from babyweight.sources.file import SHARD_NUMBER, DataFile
from babyweight.sources.part import Part, Request
from babyweight.storage import is_remote, locate

_READERS: dict[str, Callable[[DataFile, Request], list[Part]]] = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), json_lines.parts),
    **dict.fromkeys(("parquet", "pq"), parquet.parts),
    **dict.fromkeys(("tfrecord", "tfrecords"), tfrecords.parts),
}


class Files:
    def __init__(self, location: str, credentials: Any = None) -> None:
        self._path = locate(location, credentials)
        self._credentials = credentials
        self.name = str(self._path)

    @property
    def is_text(self) -> bool:
        reader = _READERS.get(self._file(next(iter(self._listing))).extension)
        return reader not in (parquet.parts, tfrecords.parts)

    def version(self) -> str:
        return ";".join(f"{location},{checksum}" for location, checksum in self.files().items())

    def locations(self) -> list[str]:
        return [self._file(name).location for name in self._listing]

    def files(self) -> dict[str, str]:
        return {file.location: file.checksum() for file in map(self._file, self._listing)}

    def check(self, request: Request) -> None:
        self._parts_of(next(iter(self._listing)), request)

    def parts(self, request: Request) -> list[Part]:
        return [part for name in self._listing for part in self._parts_of(name, request)]

    def _file(self, name: str) -> DataFile:
        location = f"gs://{name}" if is_remote(self._path) else name
        return DataFile(location, self._listing[name]["size"], self._credentials)

    def _parts_of(self, name: str, request: Request) -> list[Part]:
        file = self._file(name)
        if not file.size and not SHARD_NUMBER.search(name):
            raise UserError(f"{file.location} is empty.")
        if not file.size:  # A writer with more workers than rows leaves empty shards.
            return []
        return _READERS.get(file.extension, delimited.parts)(file, request)

    @cached_property
    def _listing(self) -> dict[str, dict[str, Any]]:
        fs, path = self._path.fs, self._path.path
        if fs.isfile(path):
            names = [path]
        elif fs.isdir(path):
            names = [name for name in fs.find(path) if _is_data(name.removeprefix(path + "/"))]
            _require_every_shard(names)
        else:
            names = [name for name in fs.glob(path) if fs.isfile(name)]
        if not names:
            raise UserError(f"There is no data file at {self.name}.")
        return {name: fs.info(name) for name in sorted(names)}


def _is_data(relative_path: str) -> bool:
    """Exports leave markers such as _SUCCESS and .crc files beside their data."""
    pieces = relative_path.lower().split("/")
    return all(piece and not piece.startswith((".", "_", "readme")) for piece in pieces)


def _require_every_shard(names: list[str]) -> None:
    sets = Counter(
        (SHARD_NUMBER.sub(r"-*-of-\2", name), int(shard[2]))
        for name in names
        if (shard := SHARD_NUMBER.search(name.rpartition("/")[2]))
    )
    for (pattern, expected), found in sets.items():
        if found < expected:
            raise UserError(f"Only {found} of the {expected} shards {pattern} are there.")
