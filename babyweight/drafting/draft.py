"""From a survey of a table to a problem, and the settings that go with it."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from babyweight.drafting.guesses import Guess, as_number, guess, numbers_of
from babyweight.drafting.survey import Column, Survey
from babyweight.errors import UserError
from babyweight.feature_types import Number
from babyweight.problem import ANSWER_FIELDS, UID, Problem, Target
from babyweight.sources.part import MissingColumnsError, plain_name

_BANDED_NUMBERS = 3
_RENAMED_UID = f"{UID}_column"


@dataclass(frozen=True)
class Draft:
    problem: Problem
    settings: dict[str, Any]
    guesses: list[Guess]
    """One for each column, the target first."""


def draft(source: str, table: Survey, target: str, exclude: Sequence[str], unit: str) -> Draft:
    if not table.rows:
        raise UserError(f"{source} has no rows.")
    names = [*(column.name for column in table.columns), *table.unreadable]
    spellings = Counter(map(plain_name, names))
    if absent := [name for name in (target, *exclude) if plain_name(name) not in spellings]:
        raise MissingColumnsError(source, absent, names)
    if spellings[plain_name(target)] > 1:
        raise UserError(f"{source} has more than one column named {target}.")

    excluded = set(map(plain_name, exclude))
    guesses = [_target(table, target, unit)]
    for column in table.columns:
        if (plain := plain_name(column.name)) == plain_name(target):
            continue
        if plain in excluded:
            guesses.append(Guess(column.name, None, "left out, as asked"))
        elif spellings[plain] > 1:
            guesses.append(Guess(column.name, None, "left out: another column has this name"))
        else:
            guesses.append(guess(column))
    guesses += [
        Guess(n, None, "left out: it holds lists, records or bytes") for n in table.unreadable
    ]
    guesses = list(map(_with_uid_renamed, _with_bands(guesses, table.columns)))

    declared = [one.feature for one in guesses if one.feature]
    if len(declared) < 2:
        raise UserError(f"{source} has no column to predict {target} from.")
    problem = Problem(
        target=Target.model_validate(declared[0]),
        features=tuple(declared[1:]),
        split_by=tuple(feature.name for feature in declared),
        identified_by=tuple(plain_name(one.column) for one in guesses if one.identifies_rows),
    )
    kept = {one.feature.name: one for one in guesses if one.feature}
    settings = {
        "problem": _short_name(problem.target.name, source),
        "columns": {name: one.column for name, one in kept.items() if name != one.column},
        "values": {n: dict.fromkeys(g.placeholders, "") for n, g in kept.items() if g.placeholders},
    }
    return Draft(problem, {key: value for key, value in settings.items() if value}, guesses)


def _target(table: Survey, name: str, unit: str) -> Guess:
    found = [column for column in table.columns if plain_name(column.name) == plain_name(name)]
    number = as_number(found[0]) if found else None
    if not number or not number.feature:
        raise UserError(f"The target {name} is not a number. babyweight predicts only numbers.")
    if len(np.unique(numbers_of(found[0], number))) < 2:
        raise UserError(f"The target {name} is always the same, so there is nothing to predict.")
    taken = plain_name(name) in ANSWER_FIELDS
    prediction = f"predicted_{number.column}" if taken else number.column
    own = {"nullable": False, "prediction": prediction, "unit": unit}
    remark = number.remark.replace("a number", "the target", 1)
    if number.feature.nullable:
        remark += "; rows without it are dropped"
    return replace(
        number, feature=Target.model_validate(number.feature.model_dump() | own), remark=remark
    )


def _with_bands(guesses: list[Guess], columns: list[Column]) -> list[Guess]:
    """Slice the numbers that follow the target most closely, each at its quartiles."""
    samples = {column.name: column for column in columns}
    numbers = [one for one in guesses if isinstance(one.feature, Number)]
    values = {one.column: numbers_of(samples[one.column], one) for one in numbers}
    target = values.pop(guesses[0].column)
    chosen = sorted(values, key=lambda name: -_correlation(values[name], target))
    bands = {name: _quartiles(values[name]) for name in chosen[:_BANDED_NUMBERS]}
    return [
        replace(one, feature=one.feature.model_copy(update={"bands": bands[one.column]}))
        if one.feature and one.column in bands
        else one
        for one in guesses
    ]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = ~np.isnan(first + second)
    if both.sum() < 2 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return 0.0
    return abs(np.corrcoef(first[both], second[both])[0, 1])


def _quartiles(values: np.ndarray) -> tuple[float, ...]:
    present = values[~np.isnan(values)]
    if not len(present):
        return ()
    quartiles = np.quantile(present, [0.25, 0.5, 0.75], method="higher")
    return tuple(sorted({float(f"{q:.4g}") for q in quartiles if q > present.min()}))


def _with_uid_renamed(one: Guess) -> Guess:
    if not one.feature or plain_name(one.column) != UID:
        return one
    return replace(
        one,
        feature=one.feature.model_copy(update={"name": _RENAMED_UID}),
        remark=f"{one.remark}; called {_RENAMED_UID}, because {UID} is the caller's key",
    )


def _short_name(target: str, source: str) -> str:
    """It names the endpoint and the cloud home, so two tables with one target must differ."""
    name = re.sub(r"[^a-z0-9]+", "-", target.lower()).lstrip("-0123456789")[:13].rstrip("-")
    return f"{name or 'predict'}-{zlib.crc32(f'{source} {target}'.encode()) >> 8:06x}"
