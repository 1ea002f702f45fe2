"""BigQuery: a table's description over REST, and its rows over the Storage Read API."""

import dataclasses
import re
import time

import pyarrow as pa
from google.api_core.exceptions import NotFound, OutOfRange
from google.cloud.bigquery_storage_v1 import types

from .row_restriction import column_name, restrict
from .rules import check_format, check_project, require
from .servers import route, rpc

READ = "google.cloud.bigquery.storage.v1.BigQueryRead"


@dataclasses.dataclass
class Table:
    rows: pa.Table
    kind: str
    modified: int
    replaced: "Table | None"


class BigQuery:
    host = "bigquerystorage.googleapis.com"

    def __init__(self, cloud):
        self.sessions = []
        self.stream_count = 3
        self.page_rows = 500
        self._cloud = cloud
        self._tables = {}
        self._streams = {}

    def add_table(self, name, rows, kind="TABLE"):
        """Create or replace "project.dataset.table". Columns widen to BigQuery's types."""
        schema = pa.schema([(field.name, _column_type(field.type)[1]) for field in rows.schema])
        replaced = self._tables.get(name)
        before = replaced.modified if replaced else 0
        modified = max(time.time_ns() // 1_000_000, before + 1)
        self._tables[name] = Table(rows.cast(schema), kind, modified, replaced)

    @route("tables.get", "GET", r"/bigquery/v2/projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)")
    def get_table(self, request, project, dataset, name):
        table = self._table(project, dataset, name)
        fields = [
            {"name": field.name, "type": _column_type(field.type)[0], "mode": "NULLABLE"}
            for field in table.rows.schema
        ]
        stored = table.rows if table.kind == "TABLE" else table.rows[:0]
        return {
            "kind": "bigquery#table",
            "id": f"{project}:{dataset}.{name}",
            "tableReference": {"projectId": project, "datasetId": dataset, "tableId": name},
            "type": table.kind,
            "location": "US",
            "schema": {"fields": fields},
            "numRows": str(stored.num_rows),
            "numBytes": str(stored.nbytes),
            "creationTime": str(table.modified),
            "lastModifiedTime": str(table.modified),
        }

    @rpc(READ, types.CreateReadSessionRequest)
    def create_read_session(self, request):
        self.sessions.append(request)
        asked, limit = request.read_session, request.max_stream_count or 1000
        check_format("parent", request.parent, r"projects/[^/]+")
        # The parent pays, so it cannot be the project of a public table.
        check_project(self._cloud, request.parent.removeprefix("projects/"))
        require(asked.data_format == types.DataFormat.ARROW, "The fake serves only Arrow.")
        require(0 <= request.preferred_min_stream_count <= limit, "The stream counts disagree.")
        path = re.fullmatch(r"projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)", asked.table)
        require(path, f"{asked.table!r} is not projects/P/datasets/D/tables/T.")
        table = self._table(*path.groups())
        require(table.kind == "TABLE", "Only tables can be read, not views or external tables.")
        if moment := asked.table_modifiers.snapshot_time:
            while table and table.modified > moment.timestamp() * 1000:
                table = table.replaced
            require(table, "The snapshot time is before the table's creation.")

        rows = restrict(table.rows, asked.read_options.row_restriction)
        if selected := {column_name(rows, name) for name in asked.read_options.selected_fields}:
            # The table's order, not the request's.
            rows = rows.select([name for name in rows.column_names if name in selected])
        session = types.ReadSession(
            name=f"{request.parent}/locations/us/sessions/{len(self.sessions)}",
            table=asked.table,
            data_format=asked.data_format,
            read_options=asked.read_options,
            arrow_schema=_schema(rows),
            estimated_row_count=rows.num_rows,
            estimated_total_bytes_scanned=rows.nbytes,
        )
        count = min(self.stream_count, limit, rows.num_rows)
        for index in range(count):
            name = f"{session.name}/streams/{index}"
            self._streams[name] = rows.take(list(range(index, rows.num_rows, count)))
            session.streams.append(types.ReadStream(name=name))
        return session

    @rpc(READ, types.ReadRowsRequest, locked=False)
    def read_rows(self, request):
        require(request.read_stream in self._streams, "No such stream.", NotFound)
        rows = self._streams[request.read_stream]
        require(request.offset <= rows.num_rows, "The offset is past the end.", OutOfRange)
        for index, batch in enumerate(rows[request.offset :].to_batches(self.page_rows)):
            yield types.ReadRowsResponse(
                row_count=batch.num_rows,
                arrow_record_batch={"serialized_record_batch": batch.serialize().to_pybytes()},
                arrow_schema=None if index else _schema(rows),
            )

    def _table(self, project, dataset, name):
        table = self._tables.get(f"{project}.{dataset}.{name}")
        require(table, f"Not found: Table {project}:{dataset}.{name}", NotFound)
        return table


def _schema(rows):
    return types.ArrowSchema(serialized_schema=rows.schema.serialize().to_pybytes())


def _column_type(kind):
    """BigQuery's name for an Arrow type, and the Arrow type that it is read back as."""
    if pa.types.is_dictionary(kind):
        return _column_type(kind.value_type)
    if pa.types.is_timestamp(kind) and kind.tz:
        return "TIMESTAMP", pa.timestamp("us", "UTC")
    for test, name, read_as in [
        (pa.types.is_boolean, "BOOLEAN", pa.bool_()),
        (pa.types.is_integer, "INTEGER", pa.int64()),
        (pa.types.is_floating, "FLOAT", pa.float64()),
        (pa.types.is_decimal, "NUMERIC", pa.decimal128(38, 9)),
        (pa.types.is_string, "STRING", pa.string()),
        (pa.types.is_large_string, "STRING", pa.string()),
        (pa.types.is_null, "STRING", pa.string()),
        (pa.types.is_binary, "BYTES", pa.binary()),
        (pa.types.is_date, "DATE", pa.date32()),
        (pa.types.is_timestamp, "DATETIME", pa.timestamp("us")),
    ]:
        if test(kind):
            return name, read_as
    raise ValueError(f"The fake has no BigQuery type for {kind}")
