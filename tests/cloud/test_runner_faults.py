"""What Dataflow and GCS do to a job on a bad day. The output still holds each row exactly once."""

import itertools
import shutil
import threading
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import tensorflow as tf
from google.api_core.exceptions import ServiceUnavailable, TooManyRequests

from babyweight.platforms.choose import open_platform
from babyweight.platforms.interface import JobStep
from babyweight.preprocessing.standalone.transformed import Transformed
from babyweight.runs.home import SCRATCH, TRANSFORM, load_complete
from babyweight.runs.outputs import owned_files
from babyweight.runs.records.data import Preprocessed
from babyweight.settings.loading import load_settings
from babyweight.sources.part import BATCH_ROWS
from babyweight.sources.sample import synthetic_births
from babyweight.storage import locate
from babyweight.workflow.plan import plan
from babyweight.workflow.steps import Run
from tests.cloud.project import NAMES
from tests.commands import eventually, in_process
from tests.fakes.gcs import PLACEHOLDER
from tests.site import FIRST_DAY

TABLE = "demo-project.births.all"
ROWS = BATCH_ROWS + 70_000  # So that the pages decide where the first batch ends.
CLIENTS = {"gcsfs", "beam", "TSL"}  # in their user agents; the last is TensorFlow
MODULE = """
import tensorflow_transform as tft
from beside import doubled

def preprocessing_fn(inputs):
    return {"n": doubled(inputs["n"]), "word": tft.compute_and_apply_vocabulary(inputs["word"])}
"""


@pytest.fixture
def cloud(cloud):
    cloud.dataflow.repeat_bundles = True
    cloud.bigquery.stream_count = 1
    return cloud


def varying_pages(cloud):
    """The three attempts at a stream end their first batch at different rows. The last has one."""
    sizes = mock.PropertyMock(side_effect=itertools.cycle([70_000, 90_000, 110_000]))
    return mock.patch.object(type(cloud.bigquery), "page_rows", sizes, create=True)


def refuse_first_calls(cloud):
    """Each client's first call of each method gets a 429 or a 503. Gives those refused so far."""
    refused, errors = set(), itertools.cycle([TooManyRequests, ServiceUnavailable])

    def refuse(method, request):
        agent = request.headers.get("User-Agent", "")
        client = next((name for name in CLIENTS if name in agent), "part of a batch")
        if method.startswith("objects.") and (client, method) not in refused:
            refused.add((client, method))
            raise next(errors)("Slow down.")

    cloud.router.before.append(refuse)
    return refused


def kill_workers_while_publishing(cloud, name):
    """When they have put some files in place, and are about to copy one called `name`."""
    killed = threading.Event()

    def kill(method, request):
        destination = request.target.partition("/rewriteTo/")[2]
        if name in destination and SCRATCH not in destination and not killed.is_set():
            killed.set()
            cloud.dataflow.kill_workers()

    cloud.router.before.append(kill)
    return killed


def stored(cloud, folder):
    """Every object under a folder, placeholders too."""
    top = cloud.local_path(folder)
    return {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()}


def weights_in(folder, pattern):
    records = tf.data.TFRecordDataset(sorted(map(str, folder.glob(pattern)))).batch(ROWS)
    spec = {"weight_pounds": tf.io.FixedLenFeature([], tf.float32)}
    return tf.io.parse_example(next(iter(records)), spec)["weight_pounds"].numpy()


def test_a_run_is_preprocessed_exactly_once(cloud):
    weights = 4 + np.arange(ROWS) / 2**17  # Each names its row, and is exact as a float32.
    cloud.bigquery.add_table(
        TABLE, synthetic_births(ROWS).set_column(0, "weight_pounds", [weights])
    )
    settings = load_settings(source=f"bq://{TABLE}")
    platform = open_platform(settings)
    run = Run(platform, plan(platform, settings, "first", FIRST_DAY))
    refused = refuse_first_calls(cloud)
    killed = kill_workers_while_publishing(cloud, "preprocess.json")

    with varying_pages(cloud):
        eventually(lambda: run.advance_job(JobStep.PREPROCESS, attempt=1), seconds=900, every=1)

    assert killed.is_set()
    assert {client for client, _ in refused} >= CLIENTS
    record, folder = load_complete(run.folder, Preprocessed), cloud.local_path(run.folder)
    train, evaluation = (weights_in(folder, f"transformed/{s}-*") for s in ("train", "eval"))
    assert (record.train_rows, record.eval_rows) == (len(train), len(evaluation))
    assert np.array_equal(np.sort(np.concatenate([train, evaluation])), weights)
    raw = pyarrow.parquet.read_table(list(folder.glob("raw/eval-*")))
    assert np.array_equal(np.sort(raw["weight_pounds"]), np.sort(evaluation))
    assert owned_files(run.folder) == {*record.files, Preprocessed.filename}
    assert not [name for name in stored(cloud, run.folder) if SCRATCH in name]


@pytest.mark.parametrize("kept", [0, -1], ids=["first attempt kept", "last attempt kept"])
def test_a_standalone_module_and_the_file_beside_it_transform_each_row_once(cloud, tmp_path, kept):
    cloud.dataflow.kept_attempt = kept
    words = np.array(["rare", "common", "common"]).take(np.arange(ROWS) % 3)
    cloud.bigquery.add_table(TABLE, pa.table({"n": np.arange(ROWS), "word": words}))
    (code := tmp_path / "code").mkdir()
    (code / "module.py").write_text(MODULE)
    (code / "beside.py").write_text("def doubled(x):\n    return 2 * x\n")
    output, template = "gs://demo-bucket/out", "gs://demo-bucket/job/template"
    in_process(
        *("transform", "--module", code / "module.py", "--input", f"bq://{TABLE}"),
        *("--output", output, "--runner=DataflowRunner", f"--template_location={template}"),
        *("--project=demo-project", "--region=us-central1"),
        *("--temp_location=gs://demo-bucket/job", f"--sdk_container_image={NAMES.ml_image}"),
    )
    shutil.rmtree(code)

    with varying_pages(cloud):
        ending = cloud.dataflow.run_template(template)

    assert ending.how == "succeed", ending.output
    written = Transformed(locate(output), locate(output) / TRANSFORM)
    rows = pa.Table.from_pylist(list(written.rows())).sort_by("n")
    assert np.array_equal(rows["n"], 2 * np.arange(ROWS))
    assert np.array_equal(rows["word"], words == "rare")
    assert stored(cloud, output) - owned_files(locate(output)) <= {"outputs.json", PLACEHOLDER}
