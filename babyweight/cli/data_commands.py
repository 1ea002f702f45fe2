"""Commands that prepare data."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from babyweight.cli.options import (
    TAKES_BEAM_OPTIONS,
    Config,
    DataSize,
    Output,
    Source,
)
from babyweight.cli.tensorflow_import import import_tensorflow_quietly

app = typer.Typer()


@app.command(context_settings=TAKES_BEAM_OPTIONS)
def preprocess(
    context: typer.Context,
    output: Output,
    source: Source = None,
    data_size: DataSize = None,
    debug: Annotated[bool, typer.Option("--debug", help="Also write the rows as text.")] = False,
    config: Config = None,
) -> None:
    """Write DIR/transformed and DIR/transform. Other options go to Beam."""
    from babyweight.cli.display import describe_rows
    from babyweight.data.mapping import suggest_values
    from babyweight.runs.records.data import Preprocessed
    from babyweight.settings.loading import load_settings
    from babyweight.storage import locate

    settings = load_settings(source=source, data_size=data_size, debug=debug or None)
    import_tensorflow_quietly()
    from babyweight.preprocessing import pipeline

    pipeline.preprocess(settings, locate(output), datetime.now(UTC).date(), context.args)
    if data := Preprocessed.find(locate(output)):
        print(describe_rows(data))
        if advice := suggest_values(data.rows, data.problem.features):
            print(advice, file=sys.stderr)


@app.command()
def sample(rows: Annotated[int, typer.Option(min=1, help="How many.")] = 10) -> None:
    """Print the synthetic sample as CSV."""
    import pyarrow.csv

    from babyweight.sources.part import Request
    from babyweight.sources.sample import Sample

    tables = (table for part in Sample(f"sample:{rows}").parts(Request()) for table in part())
    for number, table in enumerate(tables):
        options = pyarrow.csv.WriteOptions(include_header=not number, quoting_header="none")
        pyarrow.csv.write_csv(table, sys.stdout.buffer, options)
