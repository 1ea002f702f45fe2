"""The training step."""

import tempfile
import uuid
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras
from upath import UPath

from babyweight.errors import UserError
from babyweight.runs.home import (
    DRAFT,
    MODEL,
    PROBE,
    SCRATCH,
    TRANSFORM,
    TRANSFORMED,
    files_under,
    load_complete,
)
from babyweight.runs.outputs import publish
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.settings.training import TrainingSettings
from babyweight.storage import copy_folder, locate, remove
from babyweight.training.export import export
from babyweight.training.fit import fit
from babyweight.training.folding import FIT, HOLDOUT, FoldedRows
from babyweight.training.network import Spread, build_network, predict

_LIBRARIES = ("tensorflow", "tensorflow-transform", "tf-keras", "apache-beam", "pyarrow")


def train(settings: TrainingSettings, preprocessed: UPath, output: UPath) -> Trained:
    """Train on the training side of a preprocessed folder, and write `output`/model/1."""
    record = load_complete(preprocessed, Preprocessed)
    target = record.problem.target
    transform = tft.TFTransformOutput(str(preprocessed / TRANSFORM))
    spec = transform.transformed_feature_spec()
    keras.utils.set_random_seed(settings.seed)

    def files(prefix: str) -> list[str]:
        return [str(preprocessed / name) for name in record.named(prefix)]

    with tempfile.TemporaryDirectory() as scratch:
        rows = FoldedRows(
            files(f"{TRANSFORMED}/train-"), spec, target.name, settings.seed, Path(scratch)
        )
        if rows.births != record.train_rows:
            raise UserError(
                f"{preprocessed} has {rows.births:,} of its {record.train_rows:,} records."
            )
        spreads = _spreads(rows, target.name)
        network = build_network(transform, record.problem, spreads, record.train_rows, settings)
        history, best_epoch = fit(network, rows, settings)
        export(network, transform, record.problem, Path(scratch, MODEL))
        probe = tf.io.parse_example(list(tf.data.TFRecordDataset(files(f"{PROBE}-"))), spec)
        sizes = files_under(locate(scratch), MODEL)
        trained = Trained(
            history=history,
            best_epoch=best_epoch,
            parameters=network.count_params(),
            mean_target=spreads[target.name].mean,
            probe_predictions=predict(network, target, probe).numpy().tolist(),
            versions={library: version(library) for library in _LIBRARIES},
            files=sizes,
            checksums={n: sha256(Path(scratch, n).read_bytes()).hexdigest() for n in sizes},
        )
        _publish(trained, locate(scratch) / MODEL, output)
    return trained


def _publish(trained: Trained, model: UPath, output: UPath) -> None:
    scratch = output / f"{SCRATCH}{uuid.uuid4().hex[:8]}"
    try:
        copy_folder(model, scratch / DRAFT / MODEL)
        trained.save(scratch / DRAFT)
        publish(scratch / DRAFT, output, (Trained.filename, MODEL.partition("/")[0]))
    finally:
        remove(scratch)


def _spreads(rows: FoldedRows, target: str) -> dict[str, Spread]:
    measured: dict[str, list[tuple[float, ...]]] = {}
    for chunk in rows.chunks():
        counts = chunk[FIT]["count"] + chunk[HOLDOUT]["count"]
        columns = {name: chunk[name].astype(np.float64) for name in rows.feature_names}
        columns[target] = (chunk[FIT]["total"] + chunk[HOLDOUT]["total"]) / counts
        for name, x in columns.items():
            sums = (counts.sum(), (counts * x).sum(), (counts * x**2).sum())
            measured.setdefault(name, []).append((*sums, x.min(), x.max()))
    spreads = {}
    for name, chunks in measured.items():
        counts, totals, squares, lowest, highest = np.array(chunks).T
        mean = totals.sum() / counts.sum()
        # A constant's variance comes out as rounding error, which must not be divided by.
        varies = lowest.min() < highest.max()
        deviation = np.sqrt(max(squares.sum() / counts.sum() - mean**2, 0)) * varies
        spreads[name] = Spread(*map(float, (mean, deviation, lowest.min(), highest.max())))
    return spreads
