"""From `init` to a prediction, with the drafted files as they are."""

import csv
import io
import runpy
import shutil
import tomllib
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_transform as tft
from starlette.testclient import TestClient

from babyweight.drafting.initialize import initialize
from babyweight.errors import UserError
from babyweight.evaluation.evaluate import evaluate
from babyweight.evaluation.validate import validate
from babyweight.export.declarations import read_declarations, read_problem
from babyweight.export.parameters import Parameters
from babyweight.export.scorer import OnlineModel
from babyweight.preprocessing.pipeline import preprocess
from babyweight.release.gate import judge
from babyweight.runs.records.model import Trained
from babyweight.runs.records.scores import Evaluated
from babyweight.serving.app import create_app
from babyweight.serving.model import Model
from babyweight.serving.router import Router
from babyweight.settings import Settings
from babyweight.sources.catalog import open_source
from babyweight.storage import locate
from babyweight.training.inputs import categoricals
from babyweight.training.train import train
from tests.commands import babyweight, server
from tests.rows import TODAY
from tests.scoring.scored import predict_to_csv

TARGET = 'Price, in "€"'
NOISE = 0.2


def fitted(frame, target, folder, exclude=(), **changes):
    """Draft, preprocess, train and validate. Gives the settings."""
    frame.to_csv(folder / "table.csv", index=False)
    initialize(folder, Settings(source=str(folder / "table.csv")), target, exclude, "")
    stored = tomllib.loads((folder / "babyweight.toml").read_text())
    files = {key: str(folder / stored[key]) for key in ("declarations", "module")}
    settings = Settings(**stored | files | changes)
    preprocess(settings, locate(folder), TODAY)
    train(settings, locate(folder), locate(folder))
    validate(locate(folder))
    return settings


def evaluation_rmse(folder):
    model, rows = Model(folder), pq.read_table(sorted(folder.glob("raw/eval-*")))
    errors = model.score(rows) - rows[model.problem.target.name].to_numpy().astype(float)
    return np.sqrt(np.mean(errors**2))


def awkward_table(rows=6000):
    """Each column matters, so any that is lost or merged shows in the error."""
    random = np.random.default_rng(0)
    labels = np.array(["a", "A", "É", "é", "NA", "", "two\nlines", *map(str, range(9))])
    label, member, kind = (random.integers(0, n, rows) for n in (len(labels), 20, 3))
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9000, rows), "h")
    size = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows))
    signal = (
        np.where(np.isnan(size), 2, np.sin(2 * size))
        + (label % 2 + member % 2 + kind)
        + (moments.weekday >= 5)
        + (moments.hour >= 12)
    )
    return pd.DataFrame(
        {
            TARGET: 1e7 * (signal + random.normal(0, NOISE, rows) - 3),
            "Größe (m²)": size,
            "class": labels[label],
            "uid": [f"member {n}" for n in member],
            "error": np.array(["Ok", "OK", "Éh"])[kind],
            "When": moments,
            "价格": random.random(rows),
            "self": random.random(rows),
            "Rate": random.random(rows),
            "a/b:c": random.choice(["x", "y"], rows),
        }
    )


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    return folder, fitted(awkward_table(), TARGET, folder, epochs=30)


def test_an_awkward_table_is_learned(awkward):
    assert evaluation_rmse(awkward[0]) < 1.2 * NOISE * 1e7
    assert evaluate(locate(awkward[0])).overall.coverage.mean == pytest.approx(0.8, abs=0.05)


def test_files_and_requests_get_the_same_answers_under_the_tables_own_names(awkward, tmp_path):
    folder, settings = awkward
    frame = awkward_table()[:50].assign(When=lambda rows: rows["When"].astype(str))
    frame.loc[0, ["class", "error"]] = "never seen"
    frame.to_csv(tmp_path / "new.csv", index=False)
    model, printed = Model(folder), io.BytesIO()
    predict_to_csv(model, open_source(str(tmp_path / "new.csv")), settings, printed)
    header, *lines = csv.reader(io.StringIO(printed.getvalue().decode()))
    assert header == ["uid", TARGET, "error"]
    assert [bool(line[2]) for line in lines] == [True] + [False] * 49

    router = Router()
    router.serve_only("1", str(folder))
    client = TestClient(create_app(router))

    def ask(instances, parameters=None):
        request = {"instances": instances, "parameters": parameters}
        return client.post("/predict", json=request).json()["predictions"]

    fields = frame.assign(uid_column=frame["uid"]).rename(columns={"When": " WHEN"})
    answers = ask(fields.astype(object).where(fields.notna(), None).to_dict("records"))
    expected = pytest.approx([float(line[1]) for line in lines], abs=100)
    assert [answer[TARGET] for answer in answers] == expected
    assert lines[0][2] == f"warning: {answers[0]['warning']}"

    online = OnlineModel(read_declarations(locate(folder)), ask)
    rows = pq.read_table(folder / "raw/probe.parquet")
    assert online.score(rows) == pytest.approx(model.score(rows), abs=100)
    served, here = (m.distinct_outputs(rows, Parameters(0.9, 0))[0] for m in (online, model))
    assert list(served) == [TARGET, f"{TARGET}_low", f"{TARGET}_high", "chance_below"]
    for name, values in here.items():
        assert served[name] == pytest.approx(values, abs=1e-4 * float(np.ptp(values)))


def test_the_drafted_calendar_agrees_with_pythons(awkward):
    calendar = runpy.run_path(str(awkward[0] / "module.py"))["calendar"]
    epoch = datetime.fromisoformat("1970-01-01")
    moments = [epoch + timedelta(hours=hours) for hours in range(-700_000, 1_200_000, 331)]
    parts = calendar(tf.constant([*map(str, moments), ""]), "t", hour=True)
    for name, expected in {
        "t.days": [(moment - epoch).days for moment in moments],
        "t.weekday": [moment.weekday() for moment in moments],
        "t.hour": [moment.hour for moment in moments],
    }.items():
        np.testing.assert_array_equal(parts[name], [*expected, np.nan])


def test_tuning_is_repeatable_and_its_winner_can_be_reused(awkward, tmp_path):
    folder, settings = awkward

    def weights(name, **changes):
        changed = Settings(**settings.model_dump() | {"epochs": 2} | changes)
        trained = train(changed, locate(folder), locate(tmp_path / name))
        return trained.checksums["model/1/variables/variables.data-00000-of-00001"]

    tuned = weights("first", trials=3, learning_rate=1e-6)
    assert weights("again", trials=3, learning_rate=1e-6) == tuned
    trials = Trained.load(locate(tmp_path / "first")).trials
    [winner] = [trial for trial in trials if trial.chosen]
    assert trials[0].settings["learning_rate"] == 1e-6
    assert winner.holdout_rmse == min(trial.holdout_rmse for trial in trials[1:])

    run = tmp_path / "home/runs/20260101-000000-abcdef"
    shutil.copytree(tmp_path / "first", run)
    printed = babyweight("tuned", run.name, "--home", tmp_path / "home").stdout
    assert weights("reused", **tomllib.loads(printed)) == tuned


def test_a_cross_of_something_else_is_refused(awkward):
    problem = read_problem(locate(awkward[0])).model_copy(update={"crosses": [("class", "Rate")]})
    with pytest.raises(UserError, match="crosses names Rate, which is not a category"):
        categoricals(tft.TFTransformOutput(str(awkward[0] / "transform")), problem)


def test_a_hundred_thousand_labels_stay_apart_with_a_tiny_target(tmp_path):
    random = np.random.default_rng(0)
    label = random.integers(0, 100_000, 600_000)
    values = random.normal(size=100_000)[label] + random.normal(0, NOISE, len(label))
    frame = pd.DataFrame({"y": 1e-9 * values, "shop": np.char.add("s", label.astype(str))})
    fitted(frame, "y", tmp_path, epochs=20)
    vocabulary = (tmp_path / "transform/transform_fn/assets/shop").read_text().split()
    assert len(vocabulary) > 98_000
    assert evaluation_rmse(tmp_path) < 0.4e-9  # Merging the rarer half would give over 0.6.


def test_a_table_of_numbers_alone_with_a_target_named_error(tmp_path):
    x = np.random.default_rng(0).normal(size=1000)
    fitted(pd.DataFrame({"error": 1000 + np.abs(x), "x": x}), "error", tmp_path, epochs=10)
    assert Model(tmp_path).problem.target.prediction == "predicted_error"
    assert evaluation_rmse(tmp_path) < 0.05
    verdict = judge(evaluate(locate(tmp_path)), Model(tmp_path).problem.target, Settings())
    assert verdict.outcome == "released", "a target without noise gives the narrowest of intervals"


@pytest.mark.parametrize(
    ("file", "target", "flags", "rmse"),
    [
        ("california_housing.csv", "median_house_value", [], 45_310),
        ("flights_2013.parquet", "arr_delay", ["--epochs=3"], 17.75),
    ],
)
def test_a_real_table_goes_from_init_to_a_served_prediction(
    real_data, tmp_path, file, target, flags, rmse
):
    """`rmse` is LightGBM's on a random 30%."""
    here = {"cwd": tmp_path, "env": {"BABYWEIGHT_CONFIG": str(tmp_path / "babyweight.toml")}}
    babyweight("init", real_data / file, "--target", target, cwd=tmp_path)
    assert "Released" in babyweight("run", *flags, **here).stdout
    [run] = (tmp_path / ".babyweight/runs").iterdir()
    assert evaluation_rmse(run) < 1.1 * rmse
    assert Evaluated.load(locate(run)).overall.coverage.mean == pytest.approx(0.8, abs=0.04)

    table = pd.read_csv(real_data / file) if "csv" in file else pd.read_parquet(real_data / file)
    rows = table.dropna(subset=[target]).sample(100, random_state=0)
    instances = rows.astype(str).fillna("").to_dict("records")
    with server("--home", tmp_path / ".babyweight") as client:
        answers = client.post("/predict", json={"instances": instances}).json()["predictions"]
    assert np.corrcoef([answer[target] for answer in answers], rows[target])[0, 1] > 0.5


def test_intervals_hold_for_new_patients_when_the_split_is_by_patient(tmp_path):
    random, patient = np.random.default_rng(0), np.arange(1000).repeat(10)
    traits = random.normal(size=(1000, 5))[patient]
    visits = pd.DataFrame(traits[:, :4], columns=list("abcd")).assign(
        patient=patient,
        week=random.random(len(patient)),
        y=traits[:, 0] + traits[:, 4] + random.normal(0, 0.3, len(patient)),
    )
    fitted(visits, "y", tmp_path, ["patient"], id_columns=["patient"])
    assert evaluate(locate(tmp_path)).overall.coverage.mean == pytest.approx(0.8, abs=0.1)
