"""Models that really are good, worse, useless, or bad for one group of births."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.csv

from babyweight.evaluation.validate import validate
from babyweight.preprocessing.pipeline import preprocess
from babyweight.settings import Settings
from babyweight.sources.sample import synthetic_births
from babyweight.storage import locate
from babyweight.training.train import train
from tests.rows import TODAY

ROWS = 60_000
SKEWED_SLICE = "mother_race American Indian"
"""The births that the model named lopsided is bad for."""


@dataclass
class Shelf:
    """A folder of trained runs named good, rough, useless and lopsided."""

    folder: Path

    @property
    def source(self):
        return self.folder / "births.csv"

    def fill(self):
        if (self.folder / "done").exists():
            return
        self.folder.mkdir(exist_ok=True)
        births = synthetic_births(ROWS, seed=7)
        data = self._preprocessed("births", births)
        self._train("good", data, data)
        self._train("rough", data, data, epochs=2, learning_rate=0.003)
        self._train("useless", data, data, epochs=1, learning_rate=1e-7)

        # Learns that one small group is heavier than it is, and is judged on the true rows.
        extra = 1.5 * (births["mother_race"].to_numpy() == 3)
        weights = np.asarray(births["weight_pounds"]) + extra
        skewed = self._preprocessed("skewed", births.set_column(0, "weight_pounds", [weights]))
        self._train("lopsided", skewed, data)
        (self.folder / "done").touch()

    def _preprocessed(self, name, births):
        pyarrow.csv.write_csv(births, self.folder / f"{name}.csv")
        folder = self.folder / name
        preprocess(Settings(source=f"{folder}.csv", debug=True), locate(folder), TODAY)
        return folder

    def _train(self, name, learns_from, judged_on, **settings):
        folder = locate(shutil.copytree(learns_from, self.folder / name))
        train(Settings(**settings), folder, folder)
        validate(folder)
        if judged_on != learns_from:
            shutil.copytree(judged_on, str(folder), dirs_exist_ok=True)
