"""RMSE and coverage with drafted files and default settings, against LightGBM on the same rows."""

import os
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import datasets

from babyweight.drafting.files import SETTINGS
from babyweight.drafting.initialize import initialize
from babyweight.export.parameters import Parameters
from babyweight.feature_types import Category, Date
from babyweight.preprocessing.pipeline import preprocess
from babyweight.problem import Problem
from babyweight.serving.model import Model
from babyweight.settings import Settings
from babyweight.storage import locate
from babyweight.training.train import train
from benchmarks.accuracy import clean_rows


def tables() -> Iterator[str]:
    for name, frame, target in _tables():
        yield f"{name}, {_compare(frame, target)}"


def _tables() -> Iterator[tuple[str, pd.DataFrame, str]]:
    if folder := os.environ.get("BABYWEIGHT_TEST_DATA"):
        flights = pd.read_parquet(Path(folder, "flights_2013.parquet"))
        housing = pd.read_csv(Path(folder, "california_housing.csv"))
        yield "flights", flights, "arr_delay"
        yield "housing", housing, "median_house_value"
        # The network's constants were chosen without any of the tables from here on.
        yield "January's flights", flights[:27_000].drop(columns="arr_delay"), "dep_delay"
        for target in ("median_income", "housing_median_age", "population"):
            yield "housing", housing, target
        yield "natality", pd.read_csv(Path(folder, "natality_65k.csv")), "gestation_weeks"
    for name in ("diabetes", "digits"):
        yield name, getattr(datasets, f"load_{name}")(as_frame=True).frame, "target"
    for name, (x, y) in {
        "make_friedman2": datasets.make_friedman2(5000, noise=50, random_state=0),
        "make_friedman3": datasets.make_friedman3(5000, noise=0.1, random_state=0),
        "make_regression": datasets.make_regression(5000, 60, noise=30, random_state=0),
        "make_hastie_10_2": datasets.make_hastie_10_2(12_000, random_state=0),
    }.items():
        yield name, pd.DataFrame(x).add_prefix("x").assign(y=y), "y"


def _compare(frame: pd.DataFrame, target: str) -> str:
    with tempfile.TemporaryDirectory() as name, chdir(name):
        folder = locate(name)
        frame.to_parquet("table.parquet", index=False)
        initialize(Path(name), Settings(source="table.parquet"), target, [], "")
        settings = Settings(**tomllib.loads((folder / SETTINGS).read_text()))
        preprocess(settings, folder, datetime.now(UTC).date())
        started = time.process_time()
        train(settings, folder, folder)
        seconds = time.process_time() - started
        model = Model(folder)
        rows, unseen = clean_rows(model.problem, settings)
    actual = rows[target].to_numpy()[unseen].astype(np.float64)
    predicted, low, high = model.outputs_by_row(rows.filter(unseen), Parameters(0.8)).values()
    ours, boosted = (
        np.sqrt(np.mean((predictions - actual) ** 2))
        for predictions in (predicted, _boosted(model.problem, rows, unseen))
    )
    return (
        f"{target}, {len(rows):,} rows: RMSE {ours / boosted - 1:+.1%}. Ours {ours:.5g}, "
        f"trained in {seconds:.0f} CPU s. LightGBM {boosted:.5g}. "
        f"The 80% interval covers {np.mean((low <= actual) & (actual <= high)):.1%}."
    )


def _boosted(problem: Problem, rows: pa.Table, unseen: np.ndarray) -> np.ndarray:
    """It stops early on a tenth of the training rows, as the network does."""
    x = rows.select([feature.name for feature in problem.features]).to_pandas()
    for feature in problem.features:
        if isinstance(feature, Date):
            dates = pd.to_datetime(x[feature.name]).dt
            x[feature.name], x[f"{feature.name}_weekday"] = (
                dates.as_unit("s").astype(int),
                dates.weekday,
            )
        elif isinstance(feature, Category):
            x[feature.name] = x[feature.name].astype("category")
    y = rows[problem.target.name].to_numpy()
    held_out = ~unseen & (np.arange(len(x)) % 10 == 0)
    fitted = ~unseen & ~held_out
    trees = lightgbm.train(
        {"learning_rate": 0.05, "verbose": -1, "num_threads": 1},
        lightgbm.Dataset(x[fitted], y[fitted]),
        num_boost_round=10_000,
        valid_sets=[lightgbm.Dataset(x[held_out], y[held_out])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return np.asarray(trees.predict(x[unseen]))
