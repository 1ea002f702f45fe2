import itertools
from hashlib import sha256

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft

from babyweight.data.transformed_rows import ARRAYS, TransformedRows
from babyweight.errors import UserError
from babyweight.features import PROBLEM
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.serving.model import Model
from babyweight.settings import Settings
from babyweight.storage import locate
from babyweight.training import aggregation
from babyweight.training.aggregation import FIT, HOLDOUT, AggregatedRows
from babyweight.training.fit import WeightedRows, weighted_errors
from babyweight.training.inputs import categoricals, compute_statistics
from babyweight.training.network import build_network
from babyweight.training.reading import training_batches
from babyweight.training.train import train
from tests.commands import babyweight

TARGET = PROBLEM.target.name


@pytest.fixture
def births(shelf):
    """The shelf's preprocessed births: their folder, record and transform."""
    folder = locate(shelf.folder / "births")
    return folder, Preprocessed.load(folder), tft.TFTransformOutput(str(folder / "transform"))


def expanded(batches):
    """Every row's features and target."""
    tables = [
        {name: column[batch.distinct_of_row] for name, column in batch.features.items()}
        | {TARGET: batch.targets}
        for batch in batches
    ]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def aggregated(batches, folder):
    types = {name: column.dtype for name, column in batches[0].features.items()}
    return AggregatedRows(batches, sum(len(b.targets) for b in batches), types, 0, folder)


@pytest.mark.parametrize("limit", [200_000, 1000], ids=["in memory", "spilled"])
def test_the_aggregated_loss_and_its_gradient_equal_the_plain_ones(
    births, tmp_path, monkeypatch, limit
):
    monkeypatch.setattr(aggregation, "MAX_CHUNK_ROWS", limit)
    folder, record, transform = births
    batches = list(training_batches(folder, record, transform.transformed_feature_spec()))
    rows = aggregated(batches, tmp_path)
    assert (rows.chunk_count > 1) == (limit == 1000)
    network = build_network(
        PROBLEM, compute_statistics(rows, categoricals(transform, PROBLEM), 8), Settings()
    )
    random, model = np.random.default_rng(0), network.model
    model.set_weights([random.normal(0, 0.2, w.shape) for w in model.get_weights()])

    every_epoch = np.concatenate([rows.shard(n, 3) for n in range(3)])
    columns = expanded(batches)
    targets = network.standardize(columns.pop(TARGET))
    held_out = np.concatenate([held for _, held in aggregation.with_holdout(batches, 0)])
    for use, chosen in ((FIT, ~held_out), (HOLDOUT, held_out)):
        data = WeightedRows.of(every_epoch, use, network)
        with tf.GradientTape(persistent=True) as tape:
            ours = weighted_errors(network, *data.columns)[0] + data.irreducible
            plain = tf.reduce_mean(tf.square(network.members(columns)[:, 0] - targets)[chosen])
        assert len(data.means) < chosen.sum()
        assert float(ours) == pytest.approx(float(plain), rel=1e-5)
        gradients = (tape.gradient(loss, model.trainable_variables) for loss in (ours, plain))
        for found, expected in zip(*gradients, strict=True):
            np.testing.assert_allclose(
                tf.convert_to_tensor(found), tf.convert_to_tensor(expected), rtol=1e-3, atol=1e-4
            )


def ungrouped(features, distinct_of_row, targets):
    return TransformedRows(features, distinct_of_row, targets, np.ones(len(targets), bool))


def test_copies_of_a_row_are_held_out_together():
    distinct = np.arange(4000).repeat(2)
    batch = ungrouped({"x": np.arange(4000.0)}, distinct, distinct.astype(np.float32))
    [(_, held_out)] = aggregation.with_holdout([batch], 3)
    assert held_out.mean() == 0.1
    assert (held_out[::2] == held_out[1::2]).all()


@pytest.mark.parametrize(("groups", "most_parts"), [(400, 1), (20, 1), (2, 2)])
def test_a_group_is_held_out_whole_unless_it_is_much_of_the_table(groups, most_parts):
    rows = np.arange(8000)
    begins_group = rows % (len(rows) // groups) == 0
    batch = TransformedRows({"x": rows * 1.0}, rows, rows.astype(np.float32), begins_group)
    [(_, held_out)] = aggregation.with_holdout([batch], 3)
    assert held_out.mean() == 0.1
    assert max(len(set(group)) for group in held_out.reshape(groups, -1)) == most_parts


def test_the_sample_is_bounded_and_favors_rare_features_but_no_target(tmp_path, monkeypatch):
    monkeypatch.setattr(aggregation, "MAX_CHUNK_ROWS", 5000)
    random = np.random.default_rng(0)
    is_rare = random.random(100_000) < 0.001
    targets = random.normal(size=len(is_rare)).astype(np.float32)
    batch = ungrouped({"x": np.arange(2.0)}, is_rare.astype(np.int32), targets)
    sample = aggregated([batch], tmp_path).sample
    assert len(sample) == pytest.approx(5000, rel=0.05)
    assert sample["x"].sum() == is_rare.sum()
    quantiles = np.quantile(sample[aggregation.TARGET], [0.1, 0.9])
    assert quantiles == pytest.approx([-1.28, 1.28], abs=0.07)


def without_arrays(record):
    """As an earlier version wrote it."""
    files = {name: size for name, size in record.files.items() if not name.startswith(ARRAYS)}
    assert files != record.files
    return record.model_copy(update={"files": files})


def test_the_arrays_hold_the_rows_of_the_tfrecords(births):
    folder, record, transform = births
    arrays, records = (
        expanded(training_batches(folder, listed, transform.transformed_feature_spec()))
        for listed in (record, without_arrays(record))
    )
    np.testing.assert_equal(arrays, records)


def weights_in(folder):
    return (folder / "model/1/variables/variables.data-00000-of-00001").read_bytes()


def test_training_is_seeded_and_never_reads_evaluation_rows(trained, tmp_path):
    first = Trained.load(trained)
    for path in (*trained.glob("transformed/eval-*"), *trained.glob("raw/eval-*")):
        path.write_bytes(bytes(path.stat().st_size))

    babyweight("train", "--input", trained, "--output", tmp_path / "again")

    assert weights_in(tmp_path / "again") == weights_in(trained)
    other = train(Settings(seed=1, epochs=2, hidden_units=(8,)), trained, trained)
    assert (len(other.history), other.parameters < first.parameters) == (2, True)


def test_overfitting_stops_training_at_the_best_epoch(trained):
    settings = Settings(epochs=2000, patience=3, regularization=0, learning_rate=0.05)
    result = train(settings, trained, trained)
    assert len(result.history) == result.best_epoch + 3 < 2000
    kept = result.history[result.best_epoch - 1].holdout_rmse
    assert kept < min(epoch.holdout_rmse for epoch in result.history[-3:])


def test_training_again_replaces_only_its_own_files(trained):
    (trained / "model/1/notes.txt").write_text("mine")
    result = train(Settings(epochs=1), trained, trained)
    assert (trained / "model/1/notes.txt").read_text() == "mine"
    assert "model/1/notes.txt" not in result.files
    assert "model/1/saved_model.pb" in result.files
    assert result.checksums == {
        name: sha256((trained / name).read_bytes()).hexdigest() for name in result.files
    }


@pytest.mark.parametrize("folder", [ARRAYS, "transformed"])
def test_damaged_rows_are_not_trained_on(trained, folder):
    if folder != ARRAYS:
        without_arrays(Preprocessed.load(trained)).save(trained)
    path = max(trained.glob(f"{folder}/train-*"), key=lambda path: path.stat().st_size)
    content = path.read_bytes()
    path.write_bytes(content[:5000] + b"x" + content[5001:])
    with pytest.raises(UserError, match="damaged"):
        train(Settings(), trained, trained)
    path.write_bytes(content[:-1000])
    with pytest.raises(UserError, match="missing or cut short"):
        train(Settings(), trained, trained)


def assert_sensible_where_data_is_thin(model):
    def weight(weeks=39, plurality=1, age=28, sex="True", race="White"):
        values = (sex, race, age, plurality, weeks)
        return model.call({f.name: [v] for f, v in zip(model.features, values, strict=True)})[0]

    for plurality in (1, 2, 3):
        curve = [weight(weeks, plurality) for weeks in range(22, 39, 2)]
        assert curve == sorted(curve)
        assert 0.7 < weight(22, plurality) < 1.6
    assert weight(34, 3) < weight(34, 2) < weight(34, 1)
    assert weight(sex="False") < weight(sex="Unknown") < weight(sex="True")
    for age, race in itertools.product((10, 13, 50, 65), model.features[1].labels):
        assert 6.3 < weight(age=age, race=race) < 8.4
    for age, plurality in itertools.product((10, 28, 65), (1, 5, 9)):
        assert 0.5 < weight(16, plurality, age) < 1.5


def test_predictions_are_sensible_where_synthetic_data_is_thin(model):
    assert_sensible_where_data_is_thin(model)


def test_predictions_are_sensible_where_real_data_is_thin(real_data, tmp_path):
    babyweight("preprocess", "--source", real_data / "natality_65k.csv", "--output", tmp_path)
    train(Settings(), locate(tmp_path), locate(tmp_path))
    assert_sensible_where_data_is_thin(Model(tmp_path))
