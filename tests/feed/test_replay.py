"""Whole runs on a feed, over days. `make bench` replays sixty."""

import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from babyweight.preprocessing import partitions
from babyweight.runs.records.data import DataChecked, Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.runs.records.scores import Evaluated
from babyweight.sources.sample import synthetic_births
from benchmarks.feeds import DAMAGES, Feed
from tests.commands import babyweight, refusal
from tests.feed.runs import last_run


def births(number):
    return synthetic_births(4000, seed=number)


def live_feed(folder, layout):
    feed = Feed(folder, layout, {"epochs": 20})
    feed.deliver({number: births(number) for number in range(1, 11)})
    assert feed.run(10).outcome == "released"
    return feed


def test_a_dated_feed_names_its_bad_days_and_notices_when_it_is_overdue(tmp_path):
    feed = live_feed(tmp_path, "days")
    manifest = json.loads((last_run(feed) / "manifest.json").read_text())
    assert manifest["dates"] == ["2026-01-01", "2026-01-10"]
    assert sorted(manifest["files"]) == sorted(map(str, feed.source.iterdir()))
    assert "weight_pounds" in manifest["hashed_columns"]

    assert "no new rows" in feed.run(11).reason

    undated = births(12).append_column("born", pa.nulls(4000))
    feed.deliver({11: DAMAGES["kilograms"](births(11)), 12: undated, 13: births(13)})
    stop = feed.stop(13)
    assert "2026-01-11: " in stop
    assert "weight_pounds" in stop
    assert "the date is missing or unreadable: 4,000, from 0" in stop
    assert "2026-01-13" not in stop

    feed.deliver({12: births(12)})
    verdict = feed.run(13, leave_out=["2026-01-11"])
    assert verdict.outcome == "tied", "a clean day is not worth a deployment"
    assert "2026-01-11" not in Preprocessed.load(last_run(feed)).feed.spans
    [recent] = [s for s in Evaluated.load(last_run(feed)).slices if "recent" in s.name]
    assert recent.rows == pytest.approx(1200, rel=0.1)

    stop = feed.stop(19, leave_out=["2026-01-11"])
    assert "newest row: 7 days, as it is of 2026-01-13. The feed is overdue" in stop


def test_a_feed_of_files_stops_at_a_bad_one_until_it_is_accepted(tmp_path):
    feed = live_feed(tmp_path, "files")
    first = Preprocessed.load(last_run(feed))
    assert "nothing to accept" in refusal("accept", "--reason=x", "--home", feed.home)

    # A constant column is added, of those that the split would hash.
    feed.deliver({n: rows.append_column("month", [[1] * 4000]) for n, rows in feed.days.items()})
    assert "no new rows" in feed.run(10).reason
    assert Preprocessed.load(last_run(feed)).hashed_columns == first.hashed_columns

    flipped = DAMAGES["sex flipped"](births(11))
    feed.deliver({11: flipped})
    assert "2026-01-11.csv: Bias of the live model for is_male" in feed.stop(11)
    assert Preprocessed.load(last_run(feed)).feed.new == ["2026-01-11.csv"]

    babyweight("accept", "--reason", "The registry confirms it", "--home", feed.home)
    feed.deliver({12: births(12)})
    assert feed.stop(12) is None
    assert "The registry confirms it" in str(DataChecked.load(last_run(feed)).checks)

    feed.deliver({11: DAMAGES["kilograms"](flipped)})
    assert "2026-01-11.csv" in feed.stop(12), "what was accepted were other rows"

    feed.deliver({11: births(11)})
    planned, file = feed.planned(12), feed.source / "2026-01-12.csv"
    times = file.stat()
    file.write_text(file.read_text().replace("true", "TRUE", 1))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "2026-01-12.csv has changed since this run was planned" in feed.checked(planned)

    verdict = feed.run(
        12, id_columns=["weight_pounds", "mother_age", "gestation_weeks"], max_shift=1
    )
    assert "The split moved" in verdict.reason


def test_bad_rows_added_to_a_growing_file_are_found_and_can_be_left_out(tmp_path, monkeypatch):
    feed = live_feed(tmp_path, "growing")
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 20_000)  # Other partitions than before.
    feed.deliver({number: births(number) for number in range(11, 31)})
    assert feed.stop(30) is None

    feed.deliver({31: DAMAGES["sex flipped"](births(31))})
    assert "is_male" in feed.stop(31), "twenty clean days since the live model do not hide it"
    bad = last_run(feed).name
    feed.deliver({32: births(32)})
    assert f"rows added to all.csv by run {bad}: " in feed.stop(32)
    assert feed.stop(32, leave_out=[bad]) is None
    assert Preprocessed.load(last_run(feed)).rows.filtered_out == pytest.approx(4000, abs=10)

    feed.deliver({31: births(31), 33: births(33)})
    assert feed.stop(33) is None

    pyarrow.csv.write_csv(births(1), feed.source)
    assert "the source: Rows: 4,000, from 40,000" in feed.stop(34)


@pytest.mark.parametrize("appended", ["2026-03.csv", "part-00002.csv"])
def test_a_folder_whose_last_file_or_export_grows(tmp_path, appended):
    feed = Feed(tmp_path, "files", {"epochs": 10})
    feed.source.mkdir()
    growing = "2026-03.csv" if appended == "2026-03.csv" else "part-00001.csv"
    for seed, name in enumerate(("2026-01.csv", "2026-02.csv", growing)):
        pyarrow.csv.write_csv(synthetic_births(30_000, seed), feed.source / name)
    assert feed.run(1).outcome == "released"

    with (feed.source / appended).open("ab") as file:
        options = pyarrow.csv.WriteOptions(include_header=appended != growing)
        pyarrow.csv.write_csv(DAMAGES["sex flipped"](births(9)), file, options)
    stop = feed.stop(2)
    assert f"rows added to {appended.replace('00002', '*')} by run" in stop
    if appended == growing:
        pyarrow.csv.write_csv(births(10), feed.source / "2026-04.csv")
        assert feed.stop(3) == stop


def test_the_same_rows_give_the_same_model_however_they_are_sorted_and_sharded(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 8000)
    feed, rows = Feed(tmp_path, "files", {"epochs": 5}), synthetic_births(30_000)
    feed.deliver({1: rows})
    assert feed.run(1).outcome == "released"
    first = Trained.load(last_run(feed))

    shutil.rmtree(feed.source)
    feed.source.mkdir()
    by_weight = rows.sort_by("weight_pounds")
    for number, first_row in enumerate(range(0, len(rows), 7000)):
        pq.write_table(by_weight[first_row : first_row + 7000], feed.source / f"{number}.parquet")
    assert feed.run(2).outcome == "skipped"
    assert feed.run(3, force=True).outcome == "tied"

    again = Trained.load(last_run(feed))
    assert again.history == first.history
    assert np.array_equal(again.probe_predictions, first.probe_predictions)
