"""`babyweight predict`, in its own process."""

import json

import pytest

from babyweight.export.declarations import write_declarations
from babyweight.runs.records.model import Declarations
from tests.commands import babyweight, refusal
from tests.rows import CSV, INSTANCE

BAD_ROW = "7,True,0,1,40,1\n"


def test_by_default_it_prints_three_columns_and_names_the_model(shelf, tmp_path):
    (tmp_path / "births.csv").write_text(CSV + BAD_ROW)
    model = shelf.folder / "good/model/1"
    result = babyweight("predict", tmp_path / "births.csv", "--model", model)
    assert result.stdout.splitlines()[0] == "uid,weight,error"
    assert result.stdout.splitlines()[-1] == "5,,mother_age must be from 10 to 65"
    assert result.stderr == f"Model: {model}\n1 of 5 rows could not be scored.\n"
    assert "No model is live" in refusal("predict", tmp_path / "births.csv", "--home", tmp_path)


def test_the_live_model_scores_standard_input_into_a_file(local_site, tmp_path):
    live, output = local_site.finished("good"), tmp_path / "out.jsonl"
    options = ("--keep=mother_age,plurality", "--run-column", "--output", output)
    options += ("--interval=0.8", "--below=5.5116")
    result = local_site.command("predict", "-", *options, stdin=json.dumps(INSTANCE | {"uid": 7}))
    assert (result.stdout, result.stderr) == ("", f"Model: {live.id}\n")
    assert json.loads(output.read_text()) == {
        "uid": 7,
        "mother_age": 28,
        "plurality": 1,
        "weight": pytest.approx(7.9, abs=0.3),
        "weight_low": pytest.approx(6.6, abs=0.4),
        "weight_high": pytest.approx(9.1, abs=0.4),
        "chance_below": pytest.approx(0.01, abs=0.02),
        "error": None,
        "model_run": live.id,
    }


def test_with_no_row_scored_it_fails_and_still_says_why_for_each(shelf):
    command, header = ("predict", "-", "--model", shelf.folder / "good"), CSV.splitlines()[0]
    result = babyweight(*command, stdin=f"{header}\n{BAD_ROW}", status=1)
    assert result.stdout == "uid,weight,error\n1,,mother_age must be from 10 to 65\n"
    assert "Error: No row could be scored: mother_age must be" in result.stderr
    assert refusal(*command, stdin="") == "standard input is empty.\n"


def test_a_model_that_does_not_load_is_explained(trained):
    (trained / "model/1/saved_model.pb").write_bytes(b"cut short")
    assert "does not load" in refusal("predict", "-", "--model", trained, stdin=CSV)


def test_a_model_of_an_earlier_version_says_that_it_has_no_intervals(trained, model):
    write_declarations(Declarations(problem=model.problem), trained / "model/1")
    message = refusal("predict", "sample", "--model", trained, "--interval=0.8")
    assert "This model has no intervals" in message


def test_a_canarys_answers_are_not_taken_for_the_live_models(cloud_site, cloud, model):
    other, live = cloud_site.finished("rough"), cloud_site.finished("good")
    instance, serving = json.dumps(INSTANCE), cloud.vertex.serving
    [expected] = model.call({name: [value] for name, value in INSTANCE.items()})

    serving.next_to_answer = [other.id] * 2
    printed = babyweight("predict", "-", stdin=instance).stdout
    assert serving.next_to_answer == []
    assert float(printed.splitlines()[1].split(",")[1]) == pytest.approx(expected, abs=1e-5)

    serving.next_to_answer = [other.id] * 1000
    assert f"no longer serves run {live.id}" in refusal("predict", "-", stdin=instance)
