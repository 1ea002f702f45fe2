"""Validation passes the real export, and rejects exports that are really broken."""

import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from babyweight.errors import UserError
from babyweight.evaluation.evaluate import evaluate
from babyweight.evaluation.validate import validate
from babyweight.export.signature import DISTRIBUTION, SIGNATURE, input_specs
from babyweight.features import FEATURES, PROBLEM
from babyweight.release.gate import judge
from babyweight.settings import Settings
from tests.rows import INSTANCE


def export_again(run, change, specs=None, key=SIGNATURE):
    """Wrap a real signature in one that `change`s it."""
    folder = str(run / "model/1")
    module = tf.Module()
    module.saved = tf.saved_model.load(folder)
    real = module.saved.signatures[key]
    function = tf.function(lambda **raw: change(real, raw), autograph=False)
    changed = function.get_concrete_function(**(specs or real.structured_input_signature[1]))
    tf.saved_model.save(module, folder, dict(module.saved.signatures) | {key: changed})


def test_saved_model_cli_shows_the_reference_signature_and_runs_it(shelf):
    def cli(*arguments):
        where = ("--dir", shelf.folder / "good/model/1", "--tag_set=serve")
        command = [Path(sys.executable).with_name("saved_model_cli"), *arguments, *where]
        return subprocess.check_output([*command, f"--signature_def={SIGNATURE}"], text=True)

    shown = " ".join(cli("show").split())
    for direction, kind, names in (
        ("inputs", "STRING", ("uid", "is_male", "mother_race")),
        ("inputs", "FLOAT", ("mother_age", "plurality", "gestation_weeks")),
        ("outputs", "STRING", ("uid",)),
        ("outputs", "FLOAT", ("weight",)),
    ):
        for name in names:
            assert f"{direction}['{name}'] tensor_info: dtype: DT_{kind} shape: (-1)" in shown
    assert shown.count("tensor_info") == 8
    inputs = ";".join(f"{name}={[value]}" for name, value in INSTANCE.items())
    assert "weight:\n[7." in cli("run", f"--input_exprs={inputs}")


@pytest.mark.parametrize(
    ("name", "value"),
    [("mother_age", 0), ("gestation_weeks", 99), ("plurality", float("nan")), ("is_male", "both")],
)
def test_the_saved_model_alone_refuses_an_impossible_value(model, name, value):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name} must be"):
        model.call(
            {key: [usual, value if key == name else usual] for key, usual in INSTANCE.items()}
        )


def test_the_saved_model_alone_knows_the_spellings(model):
    spelled = {"is_male": ["True", " true", "M"], "mother_race": ["White", "WHITE", "1.0"]}
    weights = model.call({name: [value] * 3 for name, value in INSTANCE.items()} | spelled)
    assert weights == pytest.approx([weights[0]] * 3)


@pytest.mark.parametrize(
    ("served", "outcome"), [(0.5, "rejected"), (0.95, "rejected"), (0.8, "released")]
)
def test_the_gate_rejects_a_model_whose_intervals_are_of_another_level(trained, served, outcome):
    export_again(
        trained,
        lambda real, raw: real(**raw | {"interval": tf.constant([served])}),
        key=DISTRIBUTION,
    )
    verdict = judge(evaluate(trained), PROBLEM.target, Settings())
    assert verdict.outcome == outcome
    assert verdict.reason.startswith("Coverage of the 80% interval:") == (outcome == "rejected")


def test_a_wrong_output_name(trained):
    export_again(trained, lambda real, raw: {"uid": raw["uid"], "pounds": real(**raw)["weight"]})
    with pytest.raises(UserError, match="Signature outputs: pounds"):
        validate(trained)


def test_a_wrong_input_type(trained):
    specs = input_specs(FEATURES) | {"plurality": tf.TensorSpec([None], tf.int64, "plurality")}
    export_again(
        trained,
        lambda real, raw: real(**raw | {"plurality": tf.cast(raw["plurality"], "float32")}),
        specs,
    )
    with pytest.raises(UserError, match=r"Signature inputs: .*plurality int64"):
        validate(trained)


def test_a_uid_that_does_not_pass_through(trained):
    export_again(trained, lambda real, raw: real(**raw) | {"uid": raw["uid"][::-1]})
    with pytest.raises(UserError, match="Changed uids"):
        validate(trained)


def test_a_model_that_answers_impossible_values(trained):
    export_again(
        trained, lambda real, raw: real(**raw | {"mother_age": tf.maximum(raw["mother_age"], 10)})
    )
    with pytest.raises(UserError, match="Impossible values answered"):
        validate(trained)


def test_a_missing_vocabulary(trained):
    (trained / "model/1/assets/mother_race").unlink()
    with pytest.raises(UserError, match=r"does not load: .*mother_race"):
        validate(trained)


def test_a_skewed_transform(trained):
    vocabulary = trained / "model/1/assets/is_male"
    vocabulary.write_text("\n".join(reversed(vocabulary.read_text().split())))
    with pytest.raises(UserError, match="Raw against transformed rows"):
        validate(trained)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda out: {"weight_low": out["weight_high"]}, "Faulty intervals"),
        (lambda out: {"weight_high": out["weight_high"] + 20}, "Faulty intervals"),
        (lambda out: {"chance_below": 1 - out["chance_below"]}, "Faulty intervals"),
        (
            lambda out: {"chance_below": out["chance_below"] ** 2},
            "Chances in TF Serving",
        ),
        (lambda out: {"weight": out["weight"] + 0.01}, "Loaded as TF Serving does"),
    ],
    ids=["crossing", "impossible", "falling", "skewed", "another prediction"],
)
def test_a_faulty_second_signature(trained, change, complaint):
    export_again(trained, lambda real, raw: (out := real(**raw)) | change(out), key=DISTRIBUTION)
    with pytest.raises(UserError, match=complaint):
        validate(trained)
