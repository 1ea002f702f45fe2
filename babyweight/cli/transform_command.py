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
    custom_config: Annotated[
        str | None, typer.Option(metavar="JSON", help="For a preprocessing_fn that takes it.")
    ] = None,
    print_rows: Annotated[bool, typer.Option("--print", help="Print the rows as JSON.")] = False,
    config: Config = None,
) -> None:
    """Run your own preprocessing_fn, or a saved transform. Other options go to Beam."""
    import orjson

    from babyweight.settings.loading import load_settings
    from babyweight.storage import locate

    if bool(module) == bool(saved):
        raise UserError("Give either --module to analyze, or --transform to apply a saved one.")
    try:
        module_config = orjson.loads(custom_config or "null")
    except orjson.JSONDecodeError as error:
        raise UserError(f"--custom-config is not JSON: {error}") from None
    settings = load_settings()
    import_tensorflow_quietly()
    from babyweight.preprocessing import standalone
    from babyweight.preprocessing.standalone.inputs import read_schema
    from babyweight.preprocessing.user_module import load_module

    names = load_module(module, module_config) if module else {}
    spec = read_schema(locate(schema)) if schema else names.get("FEATURE_SPEC")
    options: Any = {"feature_spec": spec, "beam_arguments": context.args}
    options |= settings.model_dump(include={"project", "separator", "encoding"})
    if saved:
        result = standalone.apply_transform(saved, source, output, **options)
    else:
        function = names["preprocessing_fn"]
        result = standalone.analyze_and_transform(function, source, output, **options)
    if print_rows:
        for row in result.rows():
            print(orjson.dumps(row).decode())
