"""`babyweight compare`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from babyweight.cli.options import Config, HomeFolder, Json, platform_despite_mistakes

if TYPE_CHECKING:
    from babyweight.report.comparison import Comparison

app = typer.Typer()


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="RUN")],
    second: Annotated[str, typer.Argument(metavar="RUN")],
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show two runs' errors by slice, and what differs in their settings."""
    from babyweight.cli.display import print_lines
    from babyweight.report import comparison
    from babyweight.workflow.naming import find_run

    place = platform_despite_mistakes(home).home
    result = comparison.compare(place, find_run(place, first), find_run(place, second))
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        print_lines(_lines(result))


def _lines(result: "Comparison") -> Iterator[str]:
    from babyweight.cli.display import describe_outcome

    for label, run in (("A", result.before), ("B", result.after)):
        rmse = f", RMSE {run.target.amount(run.rmse)}" if run.rmse is not None else ""
        yield f"{label}  {run.run}  {describe_outcome(run)}{rmse} on {run.source}"
    yield from ("", _conclusion(result))
    if result.slices:
        yield from ("", *_aligned(list(_slice_table(result))))
    rows = [[d.name, d.before, d.after] for d in result.differences]
    yield ""
    yield from _aligned([["What differs", "A", "B"], *rows]) if rows else ["No setting differs."]


def _conclusion(result: "Comparison") -> str:
    for run in (result.before, result.after):
        if run.rmse is None:
            return f"Run {run.run} has no evaluation, so their errors cannot be compared."
    if result.rmse_ratio is None:
        return "They were scored on different rows, and no chain of comparisons joins them."
    change = f"B's RMSE differs from A's by {result.rmse_ratio - 1:+.2%}"
    if result.paired:
        return f"{change}, on the same rows."
    return f"{change}, through the runs that each was compared with. Below, each has its own rows."


def _slice_table(result: "Comparison") -> Iterator[list[str]]:
    target = result.after.target
    heading, unjudged = ("B minus A", "too few rows") if result.paired else ("", "")
    yield ["Slice", "Rows of B", "RMSE of A", "RMSE of B", heading, ""]
    for row in result.slices:
        yield [
            row.name,
            f"{row.rows:,}",
            target.amount(row.other_rmse, 4) if row.other_rmse is not None else "",
            target.amount(row.rmse, 4),
            row.change.show(target) if row.change else unjudged,
            "FAIL" if row.failed else "",
        ]


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
