"""The live model's own view of a row, where its declarations differ from this run's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from babyweight.data import mapping
from babyweight.data.cleaning import clean
from babyweight.data.columns import flat
from babyweight.feature_types import Feature
from babyweight.settings.data import DataSettings

_PREFIX = "<live>"
_ACCEPTED = "<live accepts>"


@dataclass(frozen=True)
class LiveInputs:
    features: tuple[Feature, ...]
    """The live model's features that this run lacks, or declares otherwise."""
    settings: DataSettings

    @property
    def source_names(self) -> list[str]:
        return [mapping.source_name(self.settings, feature.name) for feature in self.features]

    def lacking(self, present: frozenset[str]) -> list[str]:
        named = zip(self.features, self.source_names, strict=True)
        constants = self.settings.constants
        return [f.name for f, name in named if name not in present and f.name not in constants]

    def columns(self, raw: pa.Table) -> dict[str, pa.Array | np.ndarray]:
        cleaned = mapping.clean_source(raw, self.settings, self.features)
        values = {_PREFIX + f.name: flat(cleaned.rows[f.name]) for f in self.features}
        return values | {_ACCEPTED: cleaned.problems < 0}


def absent_from(names: Sequence[str], features: Sequence[Feature]) -> list[str]:
    """The features that stored rows with these columns cannot give to the live model."""
    return [f.name for f in features if f.name not in names and _PREFIX + f.name not in names]


def live_predictions(rows: pa.Table, model: Any) -> np.ndarray:
    """A model's answers for stored rows. NaN where it would refuse one, as for a narrower range."""
    columns = {name: rows[name] for name in rows.column_names}
    columns |= {n.removeprefix(_PREFIX): c for n, c in columns.items() if n.startswith(_PREFIX)}
    cleaned = clean(pa.table(columns), model.features)
    accepted = cleaned.problems < 0
    if _ACCEPTED in columns:
        accepted &= rows[_ACCEPTED].to_numpy()
    predictions = np.full(len(rows), np.nan)
    if accepted.any():
        predictions[accepted] = model.score(cleaned.rows.filter(accepted))
    return predictions
