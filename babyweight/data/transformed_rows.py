"""Transformed rows as NumPy arrays, which training reads far faster than TFRecords."""

import zipfile
from dataclasses import dataclass
from typing import Self

import numpy as np
from upath import UPath

from babyweight.errors import UserError
from babyweight.storage import writing_atomically

ARRAYS = "arrays"
"""Within a run's folder: the training split again, as a .npz file for each batch."""


@dataclass(frozen=True)
class TransformedRows:
    features: dict[str, np.ndarray]
    """Each combination of features stands here once, however many rows share it."""
    distinct_of_row: np.ndarray
    """Each row's index in `features`."""
    targets: np.ndarray
    begins_group: np.ndarray
    """Whether a row's hash differs from that of the row before."""

    def save(self, path: UPath) -> None:
        # A network takes no text, and NumPy could only pickle it.
        names = [name for name, column in self.features.items() if column.dtype != object]
        with writing_atomically(path) as file:
            np.savez(
                file,
                *(self.features[name] for name in names),
                names=np.array(names, str),
                distinct_of_row=self.distinct_of_row.astype(np.int32, copy=False),
                targets=self.targets.astype(np.float32, copy=False),
                begins_group=self.begins_group,
            )

    @classmethod
    def load(cls, path: UPath) -> Self:
        try:
            with path.open("rb") as file, np.load(file) as stored:
                names = stored["names"].tolist()
                features = {name: stored[f"arr_{number}"] for number, name in enumerate(names)}
                return cls(
                    features, stored["distinct_of_row"], stored["targets"], stored["begins_group"]
                )
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
            raise UserError(f"A training file is damaged: {path}: {error}") from None
