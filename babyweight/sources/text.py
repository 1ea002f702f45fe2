"""A text file, as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import chain, pairwise

from babyweight.errors import UserError
from babyweight.sources.data_file import DataFile

HEAD_BYTES = 1 << 20
BLOCK_BYTES = 8 << 20
MAX_LINE_BYTES = 16 << 20


def blocks(file: DataFile, encoding: str | None, size: int) -> Iterator[bytes]:
    encoding, rest, first = encoding or "UTF-8", b"", True
    with file.open() as stream:
        try:
            "\n".encode(encoding)  # Refuses a name that is not that of a text encoding.
            texts = codecs.iterdecode(iter(lambda: stream.read(size), b""), encoding)
            for text, more in pairwise(chain(texts, [""])):
                text += "" if more or text.endswith("\n") else "\n"
                if first and "\0" in text[:8]:  # A workbook, or UTF-16 without its mark.
                    raise UnicodeError
                block, first = text.removeprefix("\ufeff" * first).encode(), False
                if end := max(last := block.rfind(b"\n"), block.rfind(b"\r", last + 1)) + 1:
                    yield rest + memoryview(block)[:end]
                rest = block[end:] if end else rest + block
                if len(rest) > MAX_LINE_BYTES:
                    raise UserError(f"{file.location} has a line of over 16 MB.")
        except LookupError:
            raise UserError(f"encoding: {encoding} is not a text encoding.") from None
        except UnicodeError:
            raise UserError(
                f"{file.location} is not {encoding} text. Save it as CSV UTF-8, or name its "
                'encoding in babyweight.toml, like encoding = "cp1252" or "utf-16".'
            ) from None
