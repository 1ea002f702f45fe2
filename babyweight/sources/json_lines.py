"""JSON Lines, parsed by DuckDB. BigQuery's export leaves out the fields that are null."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from babyweight.errors import UserError
from babyweight.sources import text
from babyweight.sources.data_file import DataFile
from babyweight.sources.part import COPY, MALFORMED, Part, Request


def parts(file: DataFile, request: Request) -> list[Part]:
    head = map(_lines, text.blocks(file, request.encoding, text.HEAD_BYTES))
    if not (fields := _fields(next(filter(len, head), _lines("")))):
        raise UserError(f"{file.location} is not JSON Lines: each line must be one JSON object.")
    request.check(file.location, fields, records=True)
    return [partial(_read, file, request)]


def _read(file: DataFile, request: Request) -> Iterator[pa.Table]:
    extract = "json_extract" if request.verbatim else "json_extract_string"
    kind = pa.json_() if request.verbatim else pa.string()
    for lines in map(_lines, text.blocks(file, request.encoding, text.BLOCK_BYTES)):
        fields = _fields(lines)
        fields += request.missing(fields)
        request.check_duplicates(file.location, fields)
        pairs = request.match(fields)
        paths = {ours: "/" + theirs.replace("~", "~0").replace("/", "~1") for theirs, ours in pairs}
        cells = "".join(f"cells[{n + 1}], " for n in range(len(paths)))
        *columns, why = _query(
            f"""SELECT {cells} CASE WHEN cells IS NULL THEN $why WHEN line ^@ '{{' THEN NULL
                WHEN NOT regexp_matches(line, '^\\s*{{') THEN $why END
            FROM (SELECT line, try({extract}(line, $paths)) AS cells FROM lines)""",
            lines,
            paths=list(paths.values()) or ["/"],
            why="the line is not a JSON object",
        ).columns
        table = pa.table([*(column.cast(kind) for column in columns), why], [*paths, MALFORMED])
        for name in paths.keys() & request.copied:
            copy = _query("SELECT try(json_extract(line, $at)) FROM lines", lines, at=paths[name])
            table = table.append_column(COPY + name, copy[0].cast(pa.json_()))
        yield request.check_rows(file.location, table)


def _lines(block: str) -> pa.Array:
    lines = pc.split_pattern([block.replace("\r", "\n")], "\n").flatten()
    return lines.filter(pc.invert(pc.or_(pc.equal(lines, ""), pc.ascii_is_space(lines))))


def _fields(lines: pa.Array) -> list[str]:
    sql = "SELECT DISTINCT try(json_keys(line)) AS keys FROM lines ORDER BY len(keys) DESC, keys"
    return pc.list_flatten(_query(sql, lines)[0]).unique().to_pylist()


def _query(sql: str, lines: pa.Array, **parameters: object) -> pa.Table:
    with _database().cursor() as cursor:
        cursor.register("lines", pa.table({"line": lines}).to_reader(16_384))  # Shared by threads.
        return cursor.sql(sql, params=parameters or None).to_arrow_table()


@cache
def _database() -> Any:
    import duckdb

    off = ("autoinstall_known_extensions", "autoload_known_extensions", "enable_external_access")
    return duckdb.connect(config=dict.fromkeys(off, False))
