"""Write Parquet. A file has one schema, so batches wait on disk until every type has been seen."""

import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from babyweight.errors import UserError
from babyweight.scoring.batches import ScoredBatch
from babyweight.scoring.spec import MODEL_RUN, ScoringSpec


def write_parquet(batches: Iterable[ScoredBatch], spec: ScoringSpec, out: IO[bytes]) -> None:
    schemas = []
    with tempfile.TemporaryFile() as waiting:
        for batch in batches:
            given = pa.table(list(map(_typed, batch.given.columns)), batch.given.column_names)
            replace(batch, given=given).dump(waiting)
            schemas.append(pa.schema([*given.schema, *batch.answers.schema]))
        waiting.seek(0)
        facts = {MODEL_RUN: spec.model_run} | (spec.parameters.as_json() or {})
        schema = pa.schema(
            [(name, _common_type({s.field(name).type for s in schemas})) for name in spec.columns],
            {f"babyweight.{key}": str(value) for key, value in facts.items()},
        )
        # The answers repeat, and the given columns may not.
        with pq.ParquetWriter(out, schema, use_dictionary=spec.answer_columns) as writer:
            for _ in schemas:
                writer.write_table(_rows(ScoredBatch.load(waiting), schema))


def _rows(batch: ScoredBatch, schema: pa.Schema) -> pa.Table:
    columns = batch.given.columns + batch.answers.take(batch.groups).columns
    try:
        return pa.table(columns, schema.names).cast(schema)
    except pa.ArrowException as error:
        raise UserError(f"A column's type changes within the input: {error}") from None


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    """Text, if no other type holds them all."""
    if types := types - {pa.null()}:
        with suppress(pa.ArrowException):
            schemas = [pa.schema([("", kind)]) for kind in types]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return pa.string()


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """JSON values as the type that they share, or else as text."""
    if column.type != pa.json_():
        return column
    texts = column.cast(pa.string()).fill_null("null").to_pylist()
    values = json.loads(f"[{','.join(texts)}]")
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or kinds in ({bool}, {str}):
        with suppress(OverflowError, pa.ArrowInvalid):  # An integer that would lose digits.
            return pa.array(values)
    pairs = zip(values, texts, strict=True)
    return pa.array([value if isinstance(value, str | None) else text for value, text in pairs])
