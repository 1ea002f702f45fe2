"""The training step."""

import tempfile
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft
from upath import UPath

from babyweight.problem import Problem
from babyweight.runs.home import (
    DRAFT,
    MODEL,
    PROBE,
    TRANSFORM,
    files_under,
    load_complete,
)
from babyweight.runs.outputs import new_scratch, publish
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained, Trial
from babyweight.settings.training import TrainingSettings
from babyweight.storage import copy_folder, locate, remove
from babyweight.training.aggregation import AggregatedRows
from babyweight.training.binned import BINS
from babyweight.training.export import export
from babyweight.training.fit import Fitted, fit
from babyweight.training.inputs import Statistics, categoricals, compute_statistics
from babyweight.training.network import build_network
from babyweight.training.quantiles import QuantileNetwork
from babyweight.training.reading import training_batches

_LIBRARIES = ("tensorflow", "tensorflow-transform", "tf-keras", "apache-beam", "pyarrow")


def train(settings: TrainingSettings, preprocessed: UPath, output: UPath) -> Trained:
    """Train on the training split of a preprocessed folder, and write `output`/model/1."""
    record = load_complete(preprocessed, Preprocessed)
    problem = record.problem
    transform = tft.TFTransformOutput(str(preprocessed / TRANSFORM))
    spec = transform.transformed_feature_spec()
    categories = categoricals(transform, problem)
    types = {n: kind.dtype.as_numpy_dtype for n, kind in spec.items() if n != problem.target.name}
    with tempfile.TemporaryDirectory() as scratch:
        batches = training_batches(preprocessed, record, spec)
        rows = AggregatedRows(batches, record.train_rows, types, settings.seed, Path(scratch))
        statistics = compute_statistics(rows, categories, BINS)
        fitted, trials = _best_fit(problem, rows, statistics, settings)
        network = fitted.network
        quantiles = QuantileNetwork(network, statistics, rows.sample, settings.seed)
        export(network, quantiles, transform, problem, Path(scratch, MODEL))
        files = [str(preprocessed / name) for name in record.named(f"{PROBE}-")]
        probe = tf.io.parse_example(list(tf.data.TFRecordDataset(files)), spec)
        distributions = quantiles.distributions(probe, network.standardized_mean(probe))
        chances = quantiles.chance_below(distributions, tf.constant([statistics.target_mean]))
        sizes = files_under(locate(scratch), MODEL)
        trained = Trained(
            history=fitted.history,
            best_epoch=fitted.best_epoch,
            trials=trials,
            parameters=network.model.count_params(),
            mean_target=statistics.target_mean,
            probe_predictions=network.predict(probe).numpy().tolist(),
            probe_chances=chances.numpy().tolist(),
            versions={library: version(library) for library in _LIBRARIES},
            files=sizes,
            checksums={n: sha256(Path(scratch, n).read_bytes()).hexdigest() for n in sizes},
        )
        _publish(trained, locate(scratch) / MODEL, output)
    return trained


def _best_fit(
    problem: Problem, rows: AggregatedRows, statistics: Statistics, settings: TrainingSettings
) -> tuple[Fitted, list[Trial]]:
    def attempt(tried: TrainingSettings) -> Fitted:
        return fit(build_network(problem, statistics, tried), rows, tried)

    if not settings.trials:
        return attempt(settings), []
    from babyweight.training.tuning import tune  # Optuna takes a while to import.

    return tune(attempt, settings)


def _publish(trained: Trained, model: UPath, output: UPath) -> None:
    scratch = new_scratch(output)
    try:
        copy_folder(model, scratch / DRAFT / MODEL)
        trained.save(scratch / DRAFT)
        publish(scratch / DRAFT, output, (Trained.filename, MODEL.partition("/")[0]))
    finally:
        remove(scratch)
