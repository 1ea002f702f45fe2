"""The command that runs any `preprocessing_fn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from babyweight.cli.options import (
    TAKES_BEAM_OPTIONS,
    Config,
    Output,
)
from babyweight.cli.tensorflow_import import import_tensorflow_quietly
from babyweight.errors import UserError

app = typer.Typer()


@app.command(context_settings=TAKES_BEAM_OPTIONS)
def transform(
    context: typer.Context,
    source: Annotated[str, typer.Option("--input", metavar="SRC", help="Files or a bq:// table.")],
    output: Output,
    module: Annotated[Path | None, typer.Option(help="A file with preprocessing_fn.")] = None,
    saved: Annotated[
        str | None, typer.Option("--transform", metavar="DIR", help="Apply this saved transform.")
    ] = None,
    schema: Annotated[str | None, typer.Option(metavar="FILE", help="A schema.pbtxt.")] = None,
    print_rows: Annotated[bool, typer.Option("--print", help="Print the rows as JSON.")] = False,
    config: Config = None,
) -> None:
    """Run your own preprocessing_fn, or a saved transform. Other options go to Beam."""
    import orjson

    from babyweight.settings.loading import load_settings
    from babyweight.storage import locate

    if bool(module) == bool(saved):
        raise UserError("Give either --module to analyze, or --transform to apply a saved one.")
    project = load_settings().project
    import_tensorflow_quietly()
    from babyweight.preprocessing import standalone
    from babyweight.preprocessing.schema import read_schema
    from babyweight.preprocessing.user_module import load_module

    names = load_module(module) if module else {}
    spec = read_schema(locate(schema)) if schema else names.get("FEATURE_SPEC")
    options: Any = {"feature_spec": spec, "beam_arguments": context.args, "project": project}
    if saved:
        result = standalone.apply_transform(saved, source, output, **options)
    else:
        function = names["preprocessing_fn"]
        result = standalone.analyze_and_transform(function, source, output, **options)
    for row in result.rows() if print_rows else ():
        print(orjson.dumps(row).decode())
