"""From a source's own names, codes and units to the declared ones."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from babyweight.conditions import Condition
from babyweight.data.cleaning import Cleaned, clean
from babyweight.errors import UserError
from babyweight.feature_types import Feature
from babyweight.problem import UID, Problem, Target
from babyweight.settings.data import DataSettings
from babyweight.sources.part import MissingColumnsError, Request, plain_name


def check_mapping(settings: DataSettings, problem: Problem) -> None:
    """Refuse settings that name what the problem does not declare."""
    ours = [UID, *(feature.name for feature in problem.columns)]
    if unknown := sorted(set(settings.columns) - set(ours)):
        raise UserError(f"Bad settings: columns {unknown[0]} is not one of {', '.join(ours)}.")
    if settings.weight_unit not in (None, *problem.target.source_units):
        units = ", ".join(problem.target.source_units) or "the target's source_units"
        raise UserError(f"Bad settings: weight_unit must be one of {units}.")


def clean_source(table: pa.Table, settings: DataSettings, features: Sequence[Feature]) -> Cleaned:
    """Clean a batch as the source has it."""
    unit = settings.weight_unit
    scales = {f.name: f.source_units[unit] for f in features if unit and isinstance(f, Target)}
    return clean(under_our_names(table, settings), features, scales)


def source_name(settings: DataSettings, ours: str) -> str:
    return plain_name(settings.columns.get(ours, ours))


def request_for(
    settings: DataSettings,
    features: Sequence[Feature],
    *,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    conditions: tuple[Condition, ...] = (),
    keep_malformed: bool = False,
) -> Request:
    # A column that the user took the trouble to map must be there.
    every = [*(feature.name for feature in features), *optional]
    needed = [f.name for f in features if f.required] + [n for n in every if n in settings.columns]
    names = [source_name(settings, name) for name in needed]
    names += map(plain_name, [*required, *(condition.column for condition in conditions)])
    return Request(
        required=tuple(dict.fromkeys(names)),
        optional=tuple(source_name(settings, name) for name in every),
        header=settings.header,
        separator=settings.separator,
        encoding=settings.encoding,
        conditions=conditions,
        keep_malformed=keep_malformed,
    )


def under_our_names(table: pa.Table, settings: DataSettings) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    mapped = {ours: source_name(settings, ours) for ours in settings.columns}
    return pa.table(columns | {o: columns[t] for o, t in mapped.items() if t in columns})


@contextmanager
def suggesting_settings(features: Sequence[Feature]) -> Iterator[None]:
    """Add the settings that would help to a message about missing columns."""
    try:
        yield
    except MissingColumnsError as error:
        ours = [feature.name for feature in features if feature.name in error.missing]
        if not ours:
            raise
        if error.found_data:
            names = json.dumps([feature.name for feature in features])
            advice = f"If it has no header line, list all its columns, like header = {names}"
        else:
            pairs = ", ".join(f'{name} = "..."' for name in ours)
            advice = f"Give its names for them: columns = {{ {pairs} }}"
            for target in (f for f in features if f.name in ours and isinstance(f, Target)):
                for unit in list(target.source_units)[:1]:
                    advice += f', and weight_unit = "{unit}" if that is its unit'
        raise UserError(f"{error}\n{advice} (in babyweight.toml).") from None
