"""A BigQuery table as the output, replaced by one load job.

A load job truncates and fills its table in one step, and doing it twice leaves the same rows.
Beam's own writer does not promise that: it copies large outputs from several tables in turn.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from google.api_core import exceptions
from google.cloud import bigquery

from babyweight.errors import UserError
from babyweight.problem import ERROR, UID
from babyweight.scoring.spec import MODEL_RUN, Format
from babyweight.sources.bigquery import BigQueryTable
from babyweight.sources.catalog import Source

_OUR_COLUMNS = {UID, ERROR, MODEL_RUN}
_REQUEST_SECONDS = 600


class TableOutput:
    format = Format.PARQUET

    def __init__(self, location: str, project: str | None, credentials: Any = None) -> None:
        self.name = BigQueryTable(location, project).name
        self._table = self.name.removeprefix("bq://")
        self._client = bigquery.Client(project, credentials)

    def check(self, source: Source) -> None:
        if source.name == self.name:
            raise UserError(f"The output would replace the input {self.name}.")
        with self._explaining_refusals():
            self._client.get_dataset(self._table.rpartition(".")[0])
            self._refuse_foreign_table()

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        config = bigquery.LoadJobConfig(
            source_format=bigquery.SourceFormat.PARQUET,
            write_disposition=bigquery.WriteDisposition.WRITE_TRUNCATE,
            parquet_options=bigquery.ParquetOptions.from_api_repr({"enableListInference": True}),
        )
        with tempfile.TemporaryFile() as file:
            yield file
            with self._explaining_refusals():
                self._refuse_foreign_table()
                self._client.load_table_from_file(
                    file, self._table, rewind=True, job_config=config, timeout=_REQUEST_SECONDS
                ).result()

    def _refuse_foreign_table(self) -> None:
        try:
            columns = {field.name for field in self._client.get_table(self._table).schema}
        except exceptions.NotFound:
            return
        if columns and not columns >= _OUR_COLUMNS:
            raise UserError(
                f"{self.name} holds something other than predictions, so it is not replaced. "
                "Delete it, or name another table."
            )

    @contextmanager
    def _explaining_refusals(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BadRequest, exceptions.NotFound, exceptions.Forbidden) as error:
            if any(cause.get("reason") == "rateLimitExceeded" for cause in error.errors):
                raise  # BigQuery answers 403 for this too, and it passes.
            raise UserError(f"Cannot write {self.name}: {error.message}") from None
