"""The `init` command: survey a source, write the draft, and say what was guessed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from babyweight.drafting.draft import Draft, draft
from babyweight.drafting.files import (
    DECLARATIONS,
    MODULE,
    SETTINGS,
    refuse_overwriting,
    write_files,
)
from babyweight.drafting.survey import survey
from babyweight.feature_types import Date
from babyweight.settings import Settings
from babyweight.settings.toml_text import toml_value
from babyweight.sources.catalog import open_source
from babyweight.sources.part import Request, plain_name

_HOW_TO_READ = ("header", "separator", "encoding")


def initialize(
    folder: Path, settings: Settings, target: str, exclude: Sequence[str], unit: str
) -> str:
    """Write the three files into `folder`. Gives what to tell the user."""
    refuse_overwriting(folder)
    source = open_source(settings.source_or_default, settings.project)
    reading = {key: getattr(settings, key) for key in _HOW_TO_READ if getattr(settings, key)}
    table = survey(source.parts(Request(**reading)))
    known = {plain_name(column.name) for column in table.columns}
    # A name may itself hold a comma.
    excluded = [n for e in exclude for n in ([e] if plain_name(e) in known else e.split(","))]
    drafted = draft(source.name, table, target, excluded, unit)
    write_files(folder, drafted.problem, {"source": source.name} | reading | drafted.settings)
    return "\n".join([f"From {table.rows:,} rows of {source.name}:", *_describe_draft(drafted)])


def _describe_draft(drafted: Draft) -> Iterator[str]:
    names = [g.column if g.column.isprintable() else repr(g.column) for g in drafted.guesses]
    width = min(max(map(len, names)), 32)
    for name, guess in zip(names, drafted.guesses, strict=True):
        yield f"  {name:{width}}  {guess.remark}"
    yield f"Wrote {SETTINGS}, {DECLARATIONS} and {MODULE}."
    yield "Leave out any column that is not known when you predict. Then: babyweight run"
    if dates := [feature for feature in drafted.problem.features if isinstance(feature, Date)]:
        setting = f"date_column = {toml_value(plain_name(dates[0].name))}"
        yield f"If rows arrive day by day, add {setting} to {SETTINGS}."
