"""The exercise in docs/architecture.md, on a copy of the package."""

import csv
import io
import json

import numpy as np
import pyarrow.csv

from babyweight.runs.records.data import Preprocessed
from benchmarks.extended import BMI, package_with
from benchmarks.inputs import with_bmi
from tests.commands import babyweight, server
from tests.rows import INSTANCE

SMOKING = (
    'Category(name="cigarette_use", labels={"True": (), "False": (), "Unknown": ()}, %s)',
    '"cigarette_use_index": index(inputs["cigarette_use"], "cigarette_use")',
)


def run_with(site, feature, births, folder, *flags):
    # The feature's effect is put into the weights, which the data checks rightly notice.
    env = site.env | package_with(*feature, folder) | {"BABYWEIGHT_MAX_SHIFT": "1"}
    pyarrow.csv.write_csv(births, folder / "births.csv")
    babyweight("run", "--source", folder / "births.csv", *flags, env=env)
    return site.json("explain")  # With the package as it is, which does not know the feature.


def test_an_optional_feature_ships_and_a_required_one_is_stopped(local_site, tmp_path):
    site, good = local_site, local_site.finished("good")
    births = pyarrow.csv.read_csv(site.source)
    smokes = np.random.default_rng(0).random(len(births)) < 0.15
    weights = (births["weight_pounds"].to_numpy() - 0.5 * smokes).clip(0.5)
    births = births.set_column(0, "weight_pounds", [weights]).append_column(
        "cigarette_use", [smokes]
    )

    required = (SMOKING[0] % 'default="Unknown"', SMOKING[1])
    facts = run_with(site, required, births, tmp_path / "required", "--epochs=10")
    assert facts["outcome"] == "rejected"
    assert "would break callers: cigarette_use is newly required" in facts["reason"]
    site.assert_only_live(good)

    optional = (SMOKING[0] % 'default="Unknown", required=False', SMOKING[1])
    facts = run_with(site, optional, births, tmp_path / "optional")
    assert (facts["outcome"], facts["evaluation"]["compared_with"]) == ("released", good.id)
    assert "cigarette_use True" in json.dumps(facts["checks"]["Gate"])

    instances = [INSTANCE | {"cigarette_use": True}, INSTANCE, INSTANCE | {"cigarette_use": False}]
    with server("--home", site.platform.home.folder) as client:
        reply = client.post("/predict", json={"instances": instances}).json()
    smoker, old_caller, non_smoker = (p["weight"] for p in reply["predictions"])
    assert smoker < old_caller < non_smoker
    assert 0.35 < non_smoker - smoker < 0.65


def test_a_continuous_feature_is_learned_and_moves_no_row(local_site, tmp_path):
    site, good = local_site, local_site.finished("good")
    plain = pyarrow.csv.read_csv(site.source)
    env = package_with(*BMI, tmp_path / "package")

    pyarrow.csv.write_csv(plain.append_column("bmi", with_bmi(plain)["bmi"]), tmp_path / "same.csv")
    printed = babyweight(
        "preprocess", f"--source={tmp_path}/same.csv", f"--output={tmp_path}", env=env
    )
    assert f"{Preprocessed.load(good.folder).eval_rows:,} for evaluation" in printed.stdout

    facts = run_with(site, BMI, with_bmi(plain), tmp_path / "package")
    assert facts["outcome"] == "released"
    assert facts["rmse"] < 1.05
    (tmp_path / "ask.jsonl").write_text(
        "\n".join(json.dumps(INSTANCE | {"bmi": b}) for b in (22, 32))
    )
    output = site.command("predict", tmp_path / "ask.jsonl").stdout
    light, heavy = (float(row["weight"]) for row in csv.DictReader(io.StringIO(output)))
    assert 1.3 < heavy - light < 1.9, "2% a unit, of about 7.9 lb"
