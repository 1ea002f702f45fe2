"""From a source's own names, codes and units to the declared ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from babyweight.conditions import Condition
from babyweight.data.cleaning import Cleaned, clean
from babyweight.data.columns import as_numbers, distinct, single_values
from babyweight.errors import UserError
from babyweight.feature_types import NOT_A_NUMBER, Category, Feature
from babyweight.problem import UID, Problem, Target
from babyweight.runs.records.data import RowCounts
from babyweight.settings.data import DataSettings
from babyweight.settings.toml_text import toml_key, toml_value
from babyweight.sources.part import MissingColumnsError, Request, looks_like_values, plain_name


def check_mapping(settings: DataSettings, problem: Problem) -> None:
    """Refuse settings that name what the problem does not declare."""
    declared = {feature.name: feature for feature in problem.columns}
    for setting, ours in (
        ("columns", [UID, *declared]),
        ("values", [*declared]),
        ("constants", [feature.name for feature in problem.features]),
    ):
        if unknown := sorted(set(getattr(settings, setting)) - set(ours)):
            raise UserError(
                f"Bad settings: {setting} {unknown[0]} is not one of {', '.join(ours)}."
            )
    if settings.weight_unit not in (None, *problem.target.source_units):
        units = ", ".join(problem.target.source_units) or "the target's source_units"
        raise UserError(f"Bad settings: weight_unit must be one of {units}.")
    meanings = [(name, v) for name, codes in settings.values.items() for v in codes.values()]
    scales = _scales(settings, problem.columns)
    for name, value in [*settings.constants.items(), *(m for m in meanings if m[1] != "")]:
        cleaned = clean(pa.table({name: [value]}), [declared[name]], scales)
        if cleaned.reasons or cleaned.unlisted:
            reason = cleaned.reasons[0] if cleaned.reasons else f"{name} {declared[name].rule}"
            raise UserError(f"Bad settings: {reason}, so it cannot be {toml_value(value)}.")


def clean_source(table: pa.Table, settings: DataSettings, features: Sequence[Feature]) -> Cleaned:
    """Clean a batch as the source has it."""
    return clean(as_declared(table, settings, features), features, _scales(settings, features))


def _scales(settings: DataSettings, features: Sequence[Feature]) -> dict[str, float]:
    unit = settings.weight_unit
    return {f.name: f.source_units[unit] for f in features if unit and isinstance(f, Target)}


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
    needed = [f.name for f in features if f.required and f.name not in settings.constants]
    needed += [n for n in every if n in settings.columns]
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


def as_declared(table: pa.Table, settings: DataSettings, features: Sequence[Feature]) -> pa.Table:
    """A batch with the declared names and codes, and constants for the columns that it lacks."""
    present = set(table.column_names)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for ours in (UID, *(feature.name for feature in features)):
        theirs = source_name(settings, ours)
        if theirs not in present and ours not in settings.columns:
            theirs = ours
        # JSON cannot tell a column that is absent from one that is null throughout.
        absent = theirs not in present or table[theirs].null_count == len(table)
        if absent and ours in settings.constants:
            columns[ours] = pa.repeat(settings.constants[ours], len(table))
        elif ours in settings.values and theirs in present:
            columns[ours] = _recoded(single_values(table, theirs), settings.values[ours])
        elif theirs in present:
            columns[ours] = table[theirs]
    return pa.table(columns)


def _recoded(column: pa.Array, meanings: Mapping[str, object]) -> pa.Array:
    """A code matches as it is written, or else as a number, or else in any letter case."""
    values, positions = distinct(column)
    codes, text = (
        pc.utf8_trim_whitespace(array.cast(pa.string()).fill_null(""))
        for array in (pa.array(list(meanings), pa.string()), values)
    )
    numbers, numeric_codes = (pa.array(as_numbers(a), from_pandas=True) for a in (values, codes))
    found = pc.coalesce(
        pc.index_in(text, codes),
        pc.index_in(numbers, numeric_codes, skip_nulls=True),
        pc.index_in(pc.utf8_lower(text), pc.utf8_lower(codes)),
    )
    replacements = pa.array(map(str, meanings.values()), pa.string())
    return pc.coalesce(replacements.take(found), text).take(positions)


def suggest_values(counts: RowCounts, features: Sequence[Feature]) -> str:
    """The setting that would help with values that are not understood, or nothing."""
    for feature in features:
        has_labels = isinstance(feature, Category) and feature.labels
        reason = f"{feature.name} {feature.rule if has_labels else NOT_A_NUMBER}"
        if reason in counts.dropped or feature.name in counts.unlisted:
            code = toml_value(counts.examples.get(reason) or "...")
            return (
                f"If {feature.name} has codes of its own, give each its meaning at the end of "
                f'babyweight.toml:\n[values.{toml_key(feature.name)}]\n{code} = "..."'
            )
    return ""


@contextmanager
def suggesting_settings(features: Sequence[Feature]) -> Iterator[None]:
    """Add the settings that would help to a message about missing columns."""
    try:
        yield
    except MissingColumnsError as error:
        lacking = [feature for feature in features if plain_name(feature.name) in error.missing]
        if not lacking:
            raise
        if looks_like_values(error.found):
            names = toml_value([feature.name for feature in features])
            advice = f"If it has no header line, list all its columns, like header = {names}"
            raise UserError(f"{error}\n{advice} (in babyweight.toml).") from None
        raise UserError(f"{error}\n{_advice_for(lacking)}") from None


def _advice_for(lacking: Sequence[Feature]) -> str:
    names = toml_value({feature.name: "..." for feature in lacking})
    advice = f"Give its names for them: columns = {names}"
    if units := [unit for f in lacking if isinstance(f, Target) for unit in f.source_units]:
        advice += f', and weight_unit = "{units[0]}" if that is its unit'
    advice += " (in babyweight.toml)."
    if len(lacking) == 1 and not isinstance(lacking[0], Target):
        constant = f"{toml_key(lacking[0].name)} = ..."
        advice += f" If every row has the same value, end that file with:\n[constants]\n{constant}"
    return advice
