"""Check a prediction request against a model's features."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from babyweight.errors import UserError
from babyweight.feature_types import Category, Feature, Number, UnusableValueError
from babyweight.problem import UID
from babyweight.sources.part import plain_name

UNLISTED = "<unlisted>"
"""The column that says which of an instance's values were not listed, as a tuple of names."""
PROBE_PARAMETERS = {"probe": 1.0}
"""Parameters that mark a request as invented, so that it is not counted as traffic."""


class FieldError(UserError):
    """An instance is refused because of one field."""

    def __init__(self, number: int, field: str, reason: object) -> None:
        super().__init__(f"instances[{number}]: {field} {reason}.")
        self.field = field


def read_request(body: bytes) -> dict[str, Any]:
    try:
        request = json.loads(body)  # It reads Python's NaN, so that the field can be named.
    except (ValueError, RecursionError) as error:
        raise UserError(f"The body is not JSON: {error}.") from None
    instances = request.get("instances") if isinstance(request, dict) else None
    if not isinstance(instances, list) or not instances:
        raise UserError('The body must be {"instances": [...]}, with at least one instance.')
    return request


def is_probe(request: dict[str, Any]) -> bool:
    given = request.get("parameters")
    return isinstance(given, dict) and PROBE_PARAMETERS.items() <= given.items()


class InstanceReader:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._fields = (UID, *(feature.name for feature in features))
        self._exact = set(self._fields)
        self._by_plain_name = {plain_name(name): name for name in self._fields}
        self._parsers = [(f.name, f.required, _parser(f)) for f in features]
        self._lenient = [
            (place, feature)
            for place, feature in enumerate(features, 1)
            if isinstance(feature, Category) and feature.labels and feature.lenient
        ]

    def rows(self, instances: list[Any]) -> list[list[Any]]:
        """Each holds the uid, the clean features and `UNLISTED`. Other fields are ignored."""
        return [self._row(instance, number) for number, instance in enumerate(instances)]

    def columns(self, rows: Sequence[list[Any]]) -> dict[str, Sequence[Any]]:
        return dict(zip((*self._fields, UNLISTED), zip(*rows, strict=True), strict=True))

    def _row(self, instance: Any, number: int) -> list[Any]:
        if not isinstance(instance, dict):
            raise UserError(f"instances[{number}] must be an object of fields.")
        if not self._exact.issuperset(instance):
            instance = self._under_our_names(instance, number)
        uid = instance.get(UID, str(number + 1))
        if not isinstance(uid, str) and not (type(uid) in (int, float) and abs(uid) < math.inf):
            raise FieldError(number, UID, "must be a string")
        row = [uid]
        for name, required, parse in self._parsers:
            if required and name not in instance:
                raise FieldError(number, name, "is missing")
            try:
                row.append(parse(instance.get(name)))
            except UnusableValueError as refusal:
                raise FieldError(number, name, refusal) from None
        unlisted: tuple[str, ...] = ()
        for place, feature in self._lenient:
            if row[place] == feature.default and not feature.lookup(instance.get(feature.name)):
                unlisted += (feature.name,)
        return [*row, unlisted]

    def _under_our_names(self, fields: dict[str, Any], number: int) -> dict[str, Any]:
        """Match field names as a file's columns are matched."""
        matched = {}
        for field, value in fields.items():
            if ours := self._by_plain_name.get(plain_name(field)):
                if ours in matched:
                    raise UserError(f"instances[{number}] has more than one field named {ours}.")
                matched[ours] = value
        return matched


def clean_columns(instances: list[Any], features: Sequence[Feature]) -> dict[str, list[Any]]:
    """A column for each feature, the uid and `UNLISTED`."""
    reader = InstanceReader(features)
    return {name: list(column) for name, column in reader.columns(reader.rows(instances)).items()}


def unlisted_warning(features: Sequence[Feature]) -> str:
    return " and ".join(
        f"{f.name} is not a listed value and counts as {f.default}" for f in features
    )


def _parser(feature: Feature) -> Callable[[Any], Any]:
    """The feature's `parse`, with a shortcut for a value that is already clean."""
    parse = feature.parse
    if isinstance(feature, Number):
        accepts = feature.accepts
        return lambda raw: float(raw) if type(raw) in (int, float) and accepts(raw) else parse(raw)
    labels = getattr(feature, "labels", ())
    return lambda raw: raw if type(raw) is str and raw and raw in labels else parse(raw)
