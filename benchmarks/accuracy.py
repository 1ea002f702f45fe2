"""RMSE on real births, against tuned gradient boosting fitted on the same rows."""

import os
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingRegressor

from babyweight.data.rows import HASH, RowReader
from babyweight.data.split import is_evaluation
from babyweight.features import FEATURES, PROBLEM
from babyweight.problem import Problem
from babyweight.serving.model import Model
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import open_source
from benchmarks.measure import BABYWEIGHT, cost_of

_SEEDS = range(5)


def clean_rows(problem: Problem, settings: DataSettings) -> tuple[pa.Table, np.ndarray]:
    """A source as a run reads it, and whether each row is on the evaluation side."""
    source = open_source(str(settings.source))
    reader = RowReader.of(problem, settings, source, datetime.now(UTC).date())
    rows = pa.concat_tables(reader.prepare(t).rows for part in reader.parts(source) for t in part())
    return rows, is_evaluation(rows[HASH].to_numpy())


def accuracy() -> Iterator[str]:
    if "BABYWEIGHT_TEST_DATA" not in os.environ:
        yield "accuracy: not measured. It needs natality_65k.csv in BABYWEIGHT_TEST_DATA."
        return
    file = Path(os.environ["BABYWEIGHT_TEST_DATA"], "natality_65k.csv")
    rows, unseen = clean_rows(PROBLEM, DataSettings(source=str(file)))
    frame = rows.to_pandas()
    features, actual = frame[[f.name for f in FEATURES]], frame[PROBLEM.target.name].to_numpy()

    ours, boosted = [], []
    with tempfile.TemporaryDirectory() as folder:
        cost_of(*BABYWEIGHT, "preprocess", "--source", file, "--output", folder)
        for seed in _SEEDS:
            command = (*BABYWEIGHT, "train", "--input", folder, "--output", folder)
            cost_of(*command, BABYWEIGHT_SEED=str(seed))
            ours.append(Model(folder).score(rows.filter(unseen)))
            trees = HistGradientBoostingRegressor(
                max_depth=3,
                learning_rate=0.05,
                max_iter=600,
                early_stopping=True,
                random_state=seed,
            )
            boosted.append(trees.fit(features[~unseen], actual[~unseen]).predict(features[unseen]))

    multiple = frame["plurality"].to_numpy()[unseen] > 1
    for name, chosen in (("all births", np.ones_like(multiple)), ("multiple births", multiple)):
        a, b = (
            np.sqrt(((np.array(predictions) - actual[unseen])[:, chosen] ** 2).mean(axis=1))
            for predictions in (ours, boosted)
        )
        yield (
            f"RMSE, {chosen.sum():,} rows, {name}: {a.mean() / b.mean() - 1:+.2%}. "
            f"Ours {a.mean():.4f} ({a.min():.4f} to {a.max():.4f}). Boosting {b.mean():.4f}."
        )
