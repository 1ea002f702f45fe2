"""The commands delete or overwrite only what they wrote."""

import json
import shutil

import pytest

from babyweight.errors import UserError
from tests.commands import ROOT, in_process
from tests.rows import INSTANCE

SCALE = ("--module", ROOT / "docs/scale.py")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_rows(path, rows):
    path.parent.mkdir(parents=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def test_sources_that_look_like_output_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    births = [INSTANCE | {"weight_pounds": 6 + n / 100} for n in range(200)]
    sources = [
        write_rows(tmp_path / "raw/2025/part-00000-of-00001.jsonl", births),
        write_rows(tmp_path / "own/transformed/part-00000-of-00001.jsonl", [{"x": 1}, {"x": 3}]),
    ]
    before = [path.read_bytes() for path in sources]

    in_process("preprocess", "--source", "raw", "--output", ".")
    in_process("transform", "--input", "own/*/part-*.jsonl", "--output", "own", *SCALE)

    assert [path.read_bytes() for path in sources] == before


def test_a_transform_that_fails_on_a_row_leaves_the_earlier_output_whole(tmp_path):
    source = write_rows(tmp_path / "in/rows.jsonl", [{"x": 1}, {"x": 3}])
    output, module = tmp_path / "out", tmp_path / "failing.py"
    in_process("transform", "--input", source, "--output", output, *SCALE)
    before = contents(output)
    module.write_text(
        "import tensorflow as tf\n"
        "def preprocessing_fn(inputs):\n"
        "    return {'y': tf.debugging.check_numerics(1 / tf.cast(inputs['x'] - 3, 'float32'), '')}"
    )

    with pytest.raises(UserError):
        in_process("transform", "--input", source, "--output", output, "--module", module)

    assert contents(output) == before


def test_train_refuses_to_overwrite_a_model_that_it_did_not_write(shelf, tmp_path):
    (tmp_path / "model/1").mkdir(parents=True)
    for name in ("saved_model.pb", "notes.txt"):
        (tmp_path / "model/1" / name).write_text("mine")
    before = contents(tmp_path)

    with pytest.raises(UserError, match="not on record"):
        in_process("train", "--input", shelf.folder / "births", "--output", tmp_path, "--epochs=1")

    assert contents(tmp_path) == before


def test_teardown_keeps_and_names_what_is_not_its_own(local_site):
    run, home = local_site.finished("good"), local_site.platform.home
    mine = [
        home.folder / "runs/2025/a.csv",
        home.registered(run.id) / "a.csv",
        run.folder / "raw/a.csv",
    ]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "docs/example.csv", str(path))

    done = local_site.command("teardown", "--runs", "--yes")

    assert {p for p in home.folder.rglob("*.*") if p.name != "release.lock"} == set(mine)
    assert "Kept 2 files" in done.stderr


def test_prune_keeps_what_someone_put_in_a_runs_folder(local_site):
    failed = local_site.trained("good", local_site.plan())
    failed.finish()
    local_site.trained("good", local_site.plan(force=True)).finish()
    notes = failed.folder / "model/1/notes.txt"
    notes.write_text("mine")

    in_process("prune", "--keep=0", "--yes", "--home", local_site.platform.home.folder)

    assert [path for path in failed.folder.rglob("*") if path.is_file()] == [notes]
