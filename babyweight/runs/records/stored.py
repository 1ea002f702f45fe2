"""How a record is stored, and how one of an earlier format is read."""

import json
from typing import Any, ClassVar, Self

from pydantic import BaseModel
from upath import UPath

from babyweight.errors import DamageError, UserError
from babyweight.features import PROBLEM
from babyweight.storage import write_atomically

FORMAT = 2


class Record(BaseModel):
    """A stored file. A change that old files do not satisfy needs a new FORMAT and a migration."""

    filename: ClassVar[str]
    format: int = FORMAT

    def encoded(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    def save(self, folder: UPath) -> Self:
        write_atomically(folder / self.filename, self.encoded())
        return self

    @classmethod
    def is_in(cls, folder: UPath) -> bool:
        return (folder / cls.filename).exists()

    @classmethod
    def is_damaged(cls, folder: UPath) -> bool:
        return cls.is_in(folder) and cls.find_intact(folder) is None

    @classmethod
    def find_intact(cls, folder: UPath) -> Self | None:
        """Like `find`, for work that can go on without this record: a damaged one is None."""
        try:
            return cls.find(folder)
        except DamageError:
            return None

    @classmethod
    def find(cls, folder: UPath) -> Self | None:
        path = folder / cls.filename
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(f"{path} was written by a newer babyweight. Upgrade to read it.")
            if stored["format"] == 1:
                stored = cls.from_format_1(stored) | {"format": FORMAT}
            return cls.model_validate(stored)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            raise DamageError(f"{path} is damaged. Restore it from a backup.") from None

    @classmethod
    def from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """The record as it would be written today. The file itself is left as it is."""
        return stored

    @classmethod
    def load(cls, folder: UPath) -> Self:
        record = cls.find(folder)
        if record is None:
            raise UserError(f"{folder} has no {cls.filename}: that step has not finished there.")
        return record


class StepRecord(Record):
    files: dict[str, int] = {}
    """The size of each file that the step wrote, by its path within the run's folder."""

    def named(self, prefix: str) -> list[str]:
        return [name for name in self.files if name.startswith(prefix)]


class Check(BaseModel):
    name: str
    passed: bool
    value: str
    limit: str

    def __str__(self) -> str:
        return f"{self.name}: {self.value} (limit: {self.limit})"


def with_default_problem(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only the default problem, and stored at most its features."""
    features = stored.get("features", PROBLEM.features)
    return stored | {"problem": PROBLEM.model_dump() | {"features": features}}
