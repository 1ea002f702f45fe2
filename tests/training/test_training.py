import itertools
from hashlib import sha256

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft

from babyweight.errors import UserError
from babyweight.features import PROBLEM
from babyweight.runs.records.model import Trained
from babyweight.serving.model import Model
from babyweight.settings import Settings
from babyweight.storage import locate
from babyweight.training import aggregation
from babyweight.training.aggregation import FIT, HOLDOUT, AggregatedRows
from babyweight.training.fit import Weighted, weighted_errors
from babyweight.training.inputs import categoricals, measure
from babyweight.training.network import build_network
from babyweight.training.train import train
from tests.commands import babyweight

TARGET = PROBLEM.target.name


@pytest.fixture
def births(shelf):
    """The transform, and the training records of the shelf's births."""
    files = sorted(map(str, shelf.folder.glob("births/transformed/train-*")))
    [records] = tf.data.TFRecordDataset(files).batch(10**6)
    return tft.TFTransformOutput(str(shelf.folder / "births/transform")), records.numpy()


def aggregated(records, spec, folder):
    folder.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "records")) as writer:
        for record in records:
            writer.write(record)
    return AggregatedRows([str(folder / "records")], spec, TARGET, 0, folder)


@pytest.mark.parametrize("limit", [200_000, 3000], ids=["in memory", "spilled"])
def test_the_aggregated_loss_and_its_gradient_equal_the_plain_ones(
    births, tmp_path, monkeypatch, limit
):
    monkeypatch.setattr(aggregation, "MAX_CHUNK_ROWS", limit)
    transform, records = births
    spec = transform.transformed_feature_spec()
    rows = aggregated(records, spec, tmp_path)
    assert rows.spilled == (limit == 3000)
    network = build_network(PROBLEM, measure(rows, categoricals(transform, PROBLEM), 8), Settings())
    random, model = np.random.default_rng(0), network.model
    model.set_weights([random.normal(0, 0.2, w.shape) for w in model.get_weights()])

    every_epoch = np.concatenate([rows.epoch(n) for n, _ in enumerate(rows.chunks())])
    columns = tf.io.parse_example(records, spec)
    targets = (columns.pop(TARGET) - network.mean) / network.scale
    held_out = np.arange(len(targets)) % aggregation.HOLDOUT_EVERY == 0
    for use, chosen in ((FIT, ~held_out), (HOLDOUT, held_out)):
        data = Weighted.of(every_epoch, use, network)
        with tf.GradientTape(persistent=True) as tape:
            ours = weighted_errors(network, data.inputs, data.means, data.weights)[0] + data.within
            plain = tf.reduce_mean(tf.square(network.members(columns)[:, 0] - targets)[chosen])
        assert len(data.means) < chosen.sum()
        assert float(ours) == pytest.approx(float(plain), rel=1e-5)
        gradients = (tape.gradient(loss, model.trainable_variables) for loss in (ours, plain))
        for found, expected in zip(*gradients, strict=True):
            np.testing.assert_allclose(
                tf.convert_to_tensor(found), tf.convert_to_tensor(expected), rtol=1e-3, atol=1e-4
            )


def test_records_are_read_alike_wherever_their_target_stands(births, tmp_path):
    transform, records = births[0], births[1][:500]
    spec = transform.transformed_feature_spec()

    def target_first(record):
        rest, target = tf.train.Example.FromString(record), tf.train.Example()
        target.features.feature[TARGET].CopyFrom(rest.features.feature[TARGET])
        del rest.features.feature[TARGET]
        return target.SerializeToString() + rest.SerializeToString()

    ours = aggregated(records, spec, tmp_path / "ours").epoch(0)
    theirs = aggregated(map(target_first, records), spec, tmp_path / "theirs").epoch(0)
    assert ours.tolist() == theirs.tolist()


def weights_of(trained):
    return [checksum for name, checksum in trained.checksums.items() if "variables.data" in name]


def test_training_is_seeded_and_never_reads_evaluation_rows(trained, tmp_path):
    first = Trained.load(trained)
    for path in (*trained.glob("transformed/eval-*"), *trained.glob("raw/eval-*")):
        path.write_bytes(bytes(path.stat().st_size))

    babyweight("train", "--input", trained, "--output", tmp_path / "again")

    again = Trained.load(locate(tmp_path / "again"))
    assert weights_of(again) == weights_of(first)
    other = train(Settings(seed=1, epochs=2, hidden_units=(8,)), trained, trained)
    assert (len(other.history), other.parameters < first.parameters) == (2, True)


def test_overfitting_stops_training_at_the_best_epoch(trained):
    settings = Settings(epochs=2000, patience=3, regularization=0, learning_rate=0.05)
    result = train(settings, trained, trained)
    assert len(result.history) == result.best_epoch + 3 < 2000
    kept = result.history[result.best_epoch - 1].holdout_rmse
    assert kept < min(epoch.holdout_rmse for epoch in result.history[-3:])


def test_training_again_replaces_only_its_own_files(trained, tmp_path):
    (trained / "model/1/notes.txt").write_text("mine")
    result = train(Settings(epochs=1), trained, trained)
    assert (trained / "model/1/notes.txt").read_text() == "mine"
    assert "model/1/notes.txt" not in result.files
    assert result.checksums == {
        name: sha256((trained / name).read_bytes()).hexdigest() for name in result.files
    }

    theirs = tmp_path / "theirs/model/1/saved_model.pb"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    with pytest.raises(UserError, match="not on record"):
        train(Settings(epochs=1), trained, locate(tmp_path / "theirs"))
    assert [path for path in (tmp_path / "theirs").rglob("*") if path.is_file()] == [theirs]
    assert theirs.read_text() == "mine"


def test_damaged_records_are_not_trained_on(trained):
    path = max(trained.glob("transformed/train-*"), key=lambda path: path.stat().st_size)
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
