import json
import shutil

import apache_beam as beam
import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam

from babyweight.data.rows import CONTENT, HASH
from babyweight.data.split import is_evaluation
from babyweight.errors import UserError
from babyweight.features import PROBLEM
from babyweight.preprocessing.pipeline import preprocess
from babyweight.preprocessing.runner import pipeline_options
from babyweight.preprocessing.tensors import raw_feature_spec
from babyweight.runs.home import load_complete
from babyweight.runs.records.data import Preprocessed
from babyweight.settings import Settings
from babyweight.sources.sample import synthetic_births
from babyweight.storage import file_sizes, locate
from tests.commands import babyweight, refusal
from tests.rows import CSV, HEADER, TODAY, read_births
from tests.shelf import ROWS


def records(folder, split):
    """As any reader of tf.Transform's output would parse them."""
    spec = tft.TFTransformOutput(str(folder / "transform")).transformed_feature_spec()
    files = sorted(map(str, folder.glob(f"transformed/{split}-*.tfrecords")))
    [serialized] = tf.data.TFRecordDataset(files).batch(10**6)
    return {name: values.numpy() for name, values in tf.io.parse_example(serialized, spec).items()}


def as_matrix(columns):
    matrix = np.column_stack([columns[name] for name in sorted(columns)]).astype(np.float64)
    return matrix[np.lexsort(matrix.T.round(3))]


def test_the_layout(shelf):
    folder = shelf.folder / "births"
    for name in ("is_male", "is_multiple", "mother_race"):
        assert (folder / "transform/transform_fn/assets" / name).exists()
    assert (folder / "transform/transformed_metadata/schema.pbtxt").exists()
    assert {path.name for path in folder.iterdir()} == {
        *("transformed", "arrays", "transform", "raw", "debug", "preprocess.json", "outputs.json")
    }
    record = Preprocessed.load(locate(folder))
    assert len(records(folder, "train")["weight_pounds"]) == record.train_rows
    assert (
        len(records(folder, "eval")["weight_pounds"])
        == record.eval_rows
        == ROWS - record.train_rows
    )
    text = [json.loads(line) for path in folder.glob("debug/eval-*") for line in path.open()]
    columns = {name: [row[name] for row in text] for name in text[0]}
    np.testing.assert_allclose(as_matrix(columns), as_matrix(records(folder, "eval")), atol=1e-6)


def plain_preprocessing_fn(inputs):
    """The tutorial's transform in plain tf.Transform, with plurality_log added."""

    def index(labels, name):
        return tft.compute_and_apply_vocabulary(labels, vocab_filename=name)

    return {
        "weight_pounds": inputs["weight_pounds"],
        "mother_age_normalized": tft.scale_to_z_score(inputs["mother_age"]),
        "mother_age_bucketized": tft.bucketize(inputs["mother_age"], 5),
        "mother_age_log": tf.math.log(inputs["mother_age"]),
        "gestation_weeks_scaled": tft.scale_to_0_1(inputs["gestation_weeks"]),
        "is_male_index": index(inputs["is_male"], "is_male"),
        "mother_race_index": index(inputs["mother_race"], "mother_race"),
        "is_multiple_index": index(tf.as_string(inputs["plurality"] > 1), "is_multiple"),
        "plurality_log": tf.math.log(inputs["plurality"]),
    }


def test_the_records_equal_plain_per_row_transform_of_the_training_split(shelf, tmp_path):
    rows, _ = read_births(shelf.source)
    unseen = is_evaluation(np.array([row.pop(HASH) for row in rows], np.uint64))
    rows = [{name: row[name] for name in row if name != CONTENT} for row in rows]
    training = [row for row, evaluation in zip(rows, unseen, strict=True) if not evaluation]
    metadata = tft.DatasetMetadata.from_feature_spec(raw_feature_spec(PROBLEM.columns))
    with beam.Pipeline("FnApiRunner") as pipeline, tft_beam.Context(str(tmp_path / "scratch")):
        dataset = (pipeline | beam.Create(training, reshuffle=False), metadata)
        transform_fn = dataset | tft_beam.AnalyzeDataset(plain_preprocessing_fn)
        transform_fn | tft_beam.WriteTransformFn(str(tmp_path / "plain"))

    plain = tft.TFTransformOutput(str(tmp_path / "plain"))
    expected = plain.transform_raw_features({n: tf.constant([r[n] for r in rows]) for n in rows[0]})
    for split, chosen in (("train", ~unseen), ("eval", unseen)):
        np.testing.assert_allclose(
            as_matrix(records(shelf.folder / "births", split)),
            as_matrix({name: values.numpy()[chosen] for name, values in expected.items()}),
            atol=1e-4,
        )


def test_a_sample_is_exact_and_the_same_however_the_source_is_arranged(tmp_path):
    births = synthetic_births(3000).take(list(range(3000)) * 2)  # Ties must not add rows.
    pyarrow.csv.write_csv(births, tmp_path / "all.csv")
    (tmp_path / "shards").mkdir()
    for shard in range(3):
        pq.write_table(births[::-1][shard::3], tmp_path / "shards" / f"{shard}.parquet")
    output, samples = tmp_path / "output", []

    # The second job writes fewer shards over the first's.
    for source in ("shards", "all.csv"):
        preprocess(Settings(source=str(tmp_path / source), data_size=4001), locate(output), TODAY)
        record = load_complete(locate(output), Preprocessed)
        assert record.train_rows + record.eval_rows == 4001
        samples.append([sorted(records(output, s)["weight_pounds"]) for s in ("train", "eval")])

    assert samples[0] == samples[1]
    smallest = sorted(read_births(tmp_path / "all.csv")[0], key=lambda row: row[HASH])[:4001]
    assert sorted(samples[0][0] + samples[0][1]) == sorted(r["weight_pounds"] for r in smallest)


def test_the_command_counts_drops_and_runs_across_processes(tmp_path):
    source = tmp_path / "births.csv"
    source.write_text(CSV + "7,True,28,1,99,1\n7,True,28,1,99,2\n,True,28,1,40,1\n")
    output = tmp_path / "out 100% é"
    arguments = ("--direct_running_mode=multi_processing", "--data-size=1000")
    printed = babyweight("preprocess", "--source", source, "--output", output, *arguments).stdout
    assert "7 rows read, 3 dropped" in printed
    assert load_complete(locate(output), Preprocessed).rows.dropped == {
        "gestation_weeks must be from 16 to 50": 2,
        "weight_pounds is missing": 1,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "\n", "No usable rows: the source has no rows"),
        (HEADER + "\n3400,True,28,1,40,1\n", "from 0.25 to 20 (1 rows, such as 3400). For grams"),
        (CSV[:-9], "is cut short"),
    ],
)
def test_bad_input_is_explained_and_leaves_earlier_output_whole(shelf, tmp_path, content, message):
    output = shutil.copytree(shelf.folder / "births", tmp_path / "output")
    before = file_sizes(locate(output))
    (tmp_path / "bad.csv").write_text(content)
    assert message in refusal("preprocess", "--source", tmp_path / "bad.csv", "--output", output)
    load_complete(locate(output), Preprocessed)
    assert file_sizes(locate(output)) == before


def test_beam_options_pass_through_and_dataflow_gets_what_it_needs(tmp_path):
    class InGcs:
        protocol = "gs"

    dataflow = ["--runner=DataflowRunner", "--max_num_workers=7", "--region=us-east1"]
    options = pipeline_options([*dataflow, "--setup_file=setup.py"], InGcs).get_all_options()
    assert (options["runner"], options["max_num_workers"]) == ("DataflowRunner", 7)
    with pytest.raises(UserError, match="--sdk_container_image or --setup_file"):
        pipeline_options(dataflow, InGcs)
    with pytest.raises(UserError, match="must be a gs:// location"):
        pipeline_options(dataflow, locate(tmp_path))
    with pytest.raises(UserError, match="--data_sise"):
        pipeline_options(["--data_sise=10"], locate(tmp_path))
    with pytest.raises(UserError, match="belongs to no option"):
        pipeline_options(["--job_name", "mine", "births.csv"], locate(tmp_path))


def test_a_missing_number_spoils_no_range(tmp_path):
    (tmp_path / "features.py").write_text(
        "from babyweight.feature_types import Number\n"
        "from babyweight.problem import Problem, Target\n"
        "x = Number(name='x', minimum=0, maximum=99, nullable=True)\n"
        "y = Target(name='y', minimum=0, maximum=99)\n"
        "PROBLEM = Problem(target=y, features=(x,), split_by=('y',))\n"
    )
    (tmp_path / "module.py").write_text(
        "import tensorflow_transform as tft\n"
        "def preprocessing_fn(inputs):\n"
        "    return {'y': inputs['y'], 'x': tft.scale_to_0_1(inputs['x'])}\n"
    )
    cells = ("10", "20", "30", "")
    (tmp_path / "a.csv").write_text("y,x\n" + "".join(f"{n},{cells[n % 4]}\n" for n in range(80)))
    files = {"source": "a.csv", "declarations": "features.py", "module": "module.py"}
    settings = Settings(**{key: str(tmp_path / name) for key, name in files.items()})
    preprocess(settings, locate(tmp_path), TODAY)
    np.testing.assert_equal(np.unique(records(tmp_path, "train")["x"]), [0, 0.5, 1, np.nan])
