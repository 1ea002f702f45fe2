"""Each model is scored on the columns that it was trained with."""

from pathlib import Path

import numpy as np
import pytest

from babyweight import features
from babyweight.preprocessing import module
from babyweight.runs.records.scores import Evaluated
from babyweight.sources.sample import synthetic_births
from benchmarks.feeds import Feed, changed
from tests.feed.runs import last_run


def edited(original, folder, old, new):
    text = Path(original.__file__).read_text()
    assert old in text
    path = folder / f"{len(list(folder.glob('*.py')))}.py"
    path.write_text(text.replace(old, new, 1))
    return str(path)


def test_removing_or_widening_a_feature(tmp_path):
    smokes = np.random.default_rng(0).random(30_000) < 0.3
    births = changed("weight_pounds", lambda x: (x - smokes).clip(0.5))(synthetic_births(30_000))
    births = changed("mother_age", lambda ages: 68, rows=300)(births)
    feed = Feed(tmp_path, "growing", {"epochs": 20})
    feed.deliver({1: births.append_column("smokes", [smokes.astype(int)])})
    declaration = 'Number(name="smokes", minimum=0, maximum=1, default=0, required=False),'
    with_feature = {
        "declarations": edited(features, tmp_path, "...] = (", f"...] = ({declaration}"),
        "module": edited(module, tmp_path, "return {", 'return {"smokes": inputs["smokes"],'),
    }
    assert feed.run(1, **with_feature).outcome == "released"
    live = Evaluated.load(last_run(feed)).overall

    wider = edited(features, tmp_path, "maximum=65", "maximum=70")
    assert feed.run(2, declarations=wider).outcome == "rejected"
    scores = Evaluated.load(last_run(feed)).overall
    assert scores.rows > live.rows, "with the ages that the live model refuses"
    assert scores.live.mean == pytest.approx(live.challenger.mean), "as in its own run"

    feed.deliver({1: births})
    verdict = feed.run(3)
    assert verdict.outcome == "rejected"
    assert "takes smokes, which the source lacks" in verdict.reason
