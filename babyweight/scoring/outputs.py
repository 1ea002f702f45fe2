"""Where predictions go. Whoever reads there sees the earlier output, or the whole new one."""

from contextlib import AbstractContextManager
from pathlib import PurePosixPath
from typing import IO, Any, Protocol

from babyweight.errors import UserError
from babyweight.scoring.spec import Format
from babyweight.sources.catalog import Source
from babyweight.storage import is_remote, locate, real_location, writing_atomically

_FORMATS = {
    ".csv": Format.CSV,
    **dict.fromkeys((".jsonl", ".ndjson"), Format.JSON_LINES),
    **dict.fromkeys((".parquet", ".pq"), Format.PARQUET),
}


class Output(Protocol):
    @property
    def name(self) -> str:
        """In a form that means the same in every process."""

    @property
    def format(self) -> Format: ...

    def check(self, source: Source) -> None:
        """Raise if writing here would destroy or change the source, or cannot work."""

    def writing(self) -> AbstractContextManager[IO[bytes]]:
        """What is written counts only if the block ends without an error."""


def open_output(location: str, project: str | None = None, credentials: Any = None) -> Output:
    if location.startswith("bq://"):
        from babyweight.scoring.bigquery_output import TableOutput

        return TableOutput(location, project, credentials)
    if "://" in location.removeprefix("gs://"):
        raise UserError(f"Cannot write {location}: name a file, a gs:// file or a bq:// table.")
    return FileOutput(location, credentials)


class FileOutput:
    def __init__(self, location: str, credentials: Any = None) -> None:
        path = locate(location, credentials)
        if path.suffix.lower() not in _FORMATS or location.endswith("/"):
            raise UserError(f"The output {location} must end in .csv, .parquet or .jsonl.")
        self.name = str(path)
        self.format = _FORMATS[path.suffix.lower()]
        self._path = path if is_remote(path) else path.resolve()  # A link stays a link.

    def check(self, source: Source) -> None:
        if real_location(self.name) in map(real_location, source.locations()):
            raise UserError(f"The output would replace the input {self.name}.")
        path = PurePosixPath(self.name)
        if source.locations() and (path.is_relative_to(source.name) or path.match(source.name)):
            raise UserError(f"The output {self.name} would become part of the input {source.name}.")
        if self._path.is_dir():
            raise UserError(f"The output {self.name} is a folder.")

    def writing(self) -> AbstractContextManager[IO[bytes]]:
        return writing_atomically(self._path)
