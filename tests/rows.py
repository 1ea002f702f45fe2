"""Invented births, and the product's reading of a source."""

from datetime import date

import pyarrow as pa

from babyweight.data.rows import RowReader
from babyweight.features import PROBLEM
from babyweight.runs.records.data import RowCounts
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import open_source

TODAY = date(2026, 3, 10)
HEADER = "weight_pounds,is_male,mother_age,plurality,gestation_weeks,mother_race"
LINES = [
    "7.5,True,28,1,40,1",
    "5.25,False,34,2,35,2",
    "8.125,True,19,1,41,",
    "3.5,False,41,3,31,38",
]
CSV = "\n".join([HEADER, *LINES]) + "\n"
INSTANCE = {
    "uid": "a",
    "is_male": "True",
    "mother_race": "White",
    "mother_age": 28,
    "plurality": 1,
    "gestation_weeks": 40,
}


def read_births(location, project=None, **settings):
    """The clean rows with their hashes, and the counts."""
    source = open_source(str(location), project)
    reader = RowReader.of(PROBLEM, DataSettings(**settings), source, TODAY)
    prepared = [reader.prepare(table) for part in reader.parts(source) for table in part()]
    rows = pa.concat_tables(batch.rows for batch in prepared).to_pylist() if prepared else []
    return rows, sum((batch.counts for batch in prepared), RowCounts())


def with_column(table, name, change):
    """A copy of the table, with `change` applied to one Arrow column."""
    return table.set_column(table.column_names.index(name), name, change(table[name]))
