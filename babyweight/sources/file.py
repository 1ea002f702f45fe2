"""One data file."""

import base64
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import google_crc32c
import pyarrow as pa

from babyweight.errors import UserError
from babyweight.storage import is_remote, locate

SHARD_NUMBER = re.compile(r"-(\d+)-of-(\d+)")


@dataclass(frozen=True)
class DataFile:
    location: str
    size: int
    credentials: Any = None

    @property
    def compressed(self) -> bool:
        return self._name.endswith(".gz")

    @property
    def extension(self) -> str:
        return self._name.removesuffix(".gz").rpartition(".")[2]

    @property
    def _name(self) -> str:
        return SHARD_NUMBER.sub("", self.location.rpartition("/")[2].lower())

    def checksum(self) -> str:
        path = locate(self.location, self.credentials)
        if is_remote(path):
            return "crc32c:" + base64.b64decode(path.fs.info(path.path)["crc32c"]).hex()
        crc = google_crc32c.Checksum()
        try:
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    crc.update(block)
        except OSError as error:
            raise UserError(f"Cannot read {self.location}: {error}") from None
        return "crc32c:" + crc.digest().hex()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file. A failure to read it, anywhere in the block, names the file."""
        try:
            with locate(self.location, self.credentials).open("rb") as file:
                stream: Any = gzip.GzipFile(fileobj=file) if self.compressed else file
                yield io.BufferedReader(stream)
        except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
            raise UserError(f"Cannot read {self.location}: {error}") from None
