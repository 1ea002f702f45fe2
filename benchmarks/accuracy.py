"""RMSE, intervals and chances on real births, against boosting fitted on the same rows."""

import os
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import brier_score_loss, mean_pinball_loss

from babyweight.data.rows import HASH, RowReader
from babyweight.data.slices import slice_names, slice_of_row
from babyweight.data.split import is_evaluation
from babyweight.export.parameters import Parameters
from babyweight.export.scorer import Outputs
from babyweight.features import FEATURES, PROBLEM
from babyweight.problem import Problem
from babyweight.serving.model import Model
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import open_source
from benchmarks.measure import BABYWEIGHT, cost_of

_SEEDS = range(5)
_LOW_WEIGHT = 5.5116
"""2,500 g."""
_MIN_SLICE_ROWS = 300


def clean_rows(problem: Problem, settings: DataSettings) -> tuple[pa.Table, np.ndarray]:
    """A source as a run reads it, and whether each row is in the evaluation split."""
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
            ours.append(
                Model(folder).outputs_by_row(rows.filter(unseen), Parameters(0.8, _LOW_WEIGHT))
            )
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
            for predictions in ([outputs["weight"] for outputs in ours], boosted)
        )
        yield (
            f"RMSE, {chosen.sum():,} rows, {name}: {a.mean() / b.mean() - 1:+.2%}. "
            f"Ours {a.mean():.4f} ({a.min():.4f} to {a.max():.4f}). Boosting {b.mean():.4f}."
        )
    yield from _coverage(ours, rows.filter(unseen))
    yield from _losses(ours, _boosted_outputs(features, actual, unseen), actual[unseen])


def _coverage(ours: list[Outputs], rows: pa.Table) -> Iterator[str]:
    actual = rows[PROBLEM.target.name].to_numpy()
    covered = np.array([(o["weight_low"] <= actual) & (actual <= o["weight_high"]) for o in ours])
    slices = {"all births": np.ones(len(rows), bool)} | {
        name: slice_of_row(feature, rows) == index
        for feature in FEATURES
        for index, name in enumerate(slice_names(feature))
    }
    for name, chosen in slices.items():
        if chosen.sum() >= _MIN_SLICE_ROWS:
            shares = covered[:, chosen].mean(axis=1)
            yield (
                f"coverage of the 80% interval, {chosen.sum():,} rows, {name}: "
                f"{shares.mean():.1%} ({shares.min():.1%} to {shares.max():.1%})."
            )


def _losses(ours: list[Outputs], boosted: Outputs, actual: np.ndarray) -> Iterator[str]:
    for name, output, loss in (
        ("pinball loss at 0.1", "weight_low", partial(mean_pinball_loss, actual, alpha=0.1)),
        ("pinball loss at 0.9", "weight_high", partial(mean_pinball_loss, actual, alpha=0.9)),
        (
            "Brier score, low weight",
            "chance_below",
            partial(brier_score_loss, actual < _LOW_WEIGHT),
        ),
    ):
        a, b = np.array([loss(outputs[output]) for outputs in ours]), loss(boosted[output])
        yield (
            f"{name}: {a.mean() / b - 1:+.2%}. "
            f"Ours {a.mean():.5f} ({a.min():.5f} to {a.max():.5f}). LightGBM {b:.5f}."
        )


def _boosted_outputs(features: pd.DataFrame, actual: np.ndarray, unseen: np.ndarray) -> Outputs:
    """From a LightGBM model for each."""

    def fitted(labels: np.ndarray, **objective: object) -> np.ndarray:
        settings = {"max_depth": 3, "learning_rate": 0.05, "verbose": -1, **objective}
        trees = lightgbm.train(settings, lightgbm.Dataset(features[~unseen], labels[~unseen]), 400)
        return np.asarray(trees.predict(features[unseen]))

    return {
        "weight_low": fitted(actual, objective="quantile", alpha=0.1),
        "weight_high": fitted(actual, objective="quantile", alpha=0.9),
        "chance_below": fitted(actual < _LOW_WEIGHT, objective="binary"),
    }
