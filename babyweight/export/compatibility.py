"""Would a request that the live model answers be refused by the challenger?"""

from collections.abc import Iterator, Sequence

from babyweight.feature_types import Category, Feature, Number


def incompatibilities(live: Sequence[Feature], challenger: Sequence[Feature]) -> list[str]:
    before = {feature.name: feature for feature in live}
    return [f"{new.name} {why}" for new in challenger for why in _breaks(before.get(new.name), new)]


def _breaks(old: Feature | None, new: Feature) -> Iterator[str]:
    if (old is None or not old.required) and (new.required or new.default is None):
        yield "is newly required: give it a default and required=False, so callers can omit it"
    elif old is not None and old.default is not None and new.default is None:
        yield "can no longer be empty"
    if isinstance(old, Number) and isinstance(new, Number):
        if new.minimum > old.minimum or new.maximum < old.maximum or new.whole > old.whole:
            yield f"now {new.rule}, which is narrower"
    elif isinstance(old, Category) and isinstance(new, Category):
        lost = old.lenient or set(old.spellings) - set(new.spellings)
        if lost and not new.lenient:
            yield "refuses values that it accepts today"
    elif old is not None:
        yield "has changed its type"
