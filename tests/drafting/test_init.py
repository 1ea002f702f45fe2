"""What `init` guesses and writes. Nothing here needs TensorFlow."""

import ast
import re
import tomllib
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.data.mapping import check_mapping, clean_source, request_for
from babyweight.drafting import survey
from babyweight.drafting.initialize import initialize
from babyweight.errors import UserError
from babyweight.feature_types import Category, Date, Number
from babyweight.problem_files import ProblemFiles
from babyweight.settings import Settings
from babyweight.sources.catalog import open_source
from babyweight.sources.part import plain_name
from tests.commands import babyweight, refusal

ROWS = 600
RANDOM = np.random.default_rng(0)
BASE = {"y": RANDOM.normal(size=ROWS), "x": RANDOM.normal(size=ROWS)}
DAYS = [date(2024, 1, 1) + timedelta(days=int(n)) for n in RANDOM.integers(0, 300, ROWS)]


def drafted(source, folder, target="y", exclude=()):
    """The problem and the settings as a run would load them, and what init said."""
    said = initialize(folder, Settings(source=str(source)), target, exclude, "")
    settings = Settings(**tomllib.loads((folder / "babyweight.toml").read_text()))
    problem = ProblemFiles(folder / settings.declarations, folder / settings.module).problem()
    check_mapping(settings, problem)
    return problem, settings, said


def as_csv(folder, **columns):
    pd.DataFrame(BASE | columns).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def cleaned(source, problem, settings):
    parts = open_source(str(source)).parts(request_for(settings, problem.columns))
    table = pa.concat_tables(table for part in parts for table in part())
    return clean_source(table, settings, problem.columns)


def repeated(*values):
    return np.resize(np.array(values, object), ROWS)


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        (repeated(1.5, 2.5, None), Number, 1.5),
        (repeated("1,234", "12", "2,000,000"), Number, 1234),
        (repeated("1,234", "0,5", "7"), Number, 1.234),
        (repeated(*range(20), "?"), Number, 0),
        (RANDOM.permutation(10**6)[:ROWS], Number, None),
        (repeated("02134", "10001", "94110"), Category, "02134"),
        (repeated("a", "A", "None"), Category, "a"),
        (repeated(True, False), Category, "True"),
        (repeated("Twins(2)", "Single(1)"), Category, "Twins(2)"),
        (repeated(*(f"shop {n}" for n in range(100))), Category, "shop 0"),
        (DAYS, Date, str(DAYS[0])),
        ([day.strftime("%d/%m/%Y") for day in DAYS], Date, str(DAYS[0])),
        ([day.strftime("%b %d, %Y") for day in DAYS], Date, str(DAYS[0])),
        ([f"{day}T{n % 24:02}:30:00Z" for n, day in enumerate(DAYS)], Date, f"{DAYS[0]} 00:30:00"),
    ],
)
def test_a_column_is_declared_so_that_every_row_fits(tmp_path, values, kind, first):
    source = as_csv(tmp_path, thing=values)
    problem, settings, _ = drafted(source, tmp_path)
    result = cleaned(source, problem, settings)
    assert type(problem.features[1]) is kind
    assert (result.reasons, result.unlisted) == ([], {})
    assert first is None or result.rows["thing"][0].as_py() == pytest.approx(first)
    assert len(result.rows["thing"].unique()) == len(set(values))


def test_every_format_gives_the_same_draft(tmp_path):
    frame = pd.DataFrame(BASE).round(3).assign(kind=repeated("a", "b"), n=repeated(1, 2, None))
    frame = frame.assign(day=list(map(str, DAYS)), flag=frame["x"] > 0)
    frame.to_csv(tmp_path / "t.csv.gz", index=False)
    frame.astype({"kind": "category", "day": "M8[s]"}).to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    sources, drafts = sorted(tmp_path.iterdir()), []
    for source in sources:
        (folder := tmp_path / source.suffix[1:]).mkdir()
        drafts.append(drafted(source, folder)[:2])
    assert len({repr(problem).lower() for problem, _ in drafts}) == 1  # True, or true.
    for source in sources:
        result = cleaned(source, *drafts[0])
        assert (result.reasons, result.unlisted) == ([], {})


def test_row_ids_identify_rows_and_are_not_features(tmp_path):
    ids = {
        "row": np.arange(ROWS),
        "Order ID": RANDOM.permutation(10**6)[:ROWS],
        "token": [f"t-{n:x}" for n in range(ROWS)],
    }
    others = {"same": 1, "empty": None, "secret": BASE["y"], "store_id": repeated(*range(50))}
    source = as_csv(tmp_path, **ids, **others, day=repeated("01/02/2024", "02/03/2024"))
    problem, _, said = drafted(source, tmp_path, exclude=["Secret"])
    assert [(f.name, type(f)) for f in problem.features] == [("x", Number), ("store_id", Category)]
    assert problem.identified_by == ("row", "order_id", "token")
    assert problem.split_by == ("y", "x", "store_id")
    assert said.count("looks like a row id") == 3
    assert "day and month could be swapped" in said


def test_a_sorted_source_shows_its_ends_and_its_rare_values(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 100)
    monkeypatch.setattr(survey, "ROWS_TO_READ", 2000)
    (tmp_path / "data").mkdir()
    for part in range(10):
        x = 10.0**part * RANDOM.uniform(1, 10, 1000)
        z = np.r_[RANDOM.random(997), -500, np.nan, 0] if part == 9 else RANDOM.random(1000)
        kind = ["rare" if (part, row) == (9, 5) else "ab"[row % 2] for row in range(1000)]
        table = pa.table({"y": x + z[0], "x": x, "z": z, "kind": kind})
        pq.write_table(table, tmp_path / f"data/{part}.parquet")
    problem, settings, said = drafted(tmp_path / "data", tmp_path)
    assert said.startswith("From 2,000 rows")
    result = cleaned(tmp_path / "data", problem, settings)
    assert (result.reasons, result.unlisted) == ([], {})


TEXT = st.text(st.sampled_from("aB \"'\\{}()#=é价\n\x7f%$."), min_size=1, max_size=8)


@given(
    names=st.lists(TEXT.map(str.strip).filter(bool), min_size=3, max_size=3, unique_by=plain_name),
    labels=st.lists(TEXT, min_size=2, max_size=4),
)
def test_the_tables_text_stays_text(tmp_path_factory, names, labels):
    folder = tmp_path_factory.mktemp("text")
    columns = [BASE["y"], repeated("plain", "text", *labels), repeated(*map(str, range(20)), '"\\')]
    pq.write_table(pa.table(columns, names), folder / "table.parquet")
    problem, settings, _ = drafted(folder / "table.parquet", folder, names[0])
    assert [column.name for column in problem.columns] == names
    result = cleaned(folder / "table.parquet", problem, settings)
    assert (result.reasons, result.unlisted) == ([], {})
    module = ast.parse((folder / "module.py").read_text())
    outputs = next(node for node in ast.walk(module) if isinstance(node, ast.Dict))
    assert [key.value for key in outputs.keys] == names


@pytest.mark.parametrize("values", [repeated("cat", "dog"), repeated(True, False), DAYS])
def test_a_target_that_is_not_a_number_is_refused(tmp_path, values):
    with pytest.raises(UserError, match="The target kind is not a number"):
        drafted(as_csv(tmp_path, kind=values), tmp_path, "kind")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_the_command_overwrites_nothing(tmp_path):
    command = ("init", as_csv(tmp_path, a=BASE["x"], b=BASE["x"]), "--exclude=a,b", "--target")
    assert "has no column price" in refusal(*command, "price", cwd=tmp_path)
    (tmp_path / "module.py").write_text("mine")
    assert "module.py is already here" in refusal(*command, "y", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["module.py", "table.csv"]
    (tmp_path / "module.py").unlink()
    assert babyweight(*command, "y", cwd=tmp_path).stdout.count("left out, as asked") == 2
    assert "babyweight" not in (tmp_path / "module.py").read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('name="x",', 'name="x"', "invalid syntax"),
        ('name="x",', 'name="x", nulable=True,', "Number nulable: Extra inputs"),
        ('Number(name="x"', 'Numbr(name="x"', "NameError"),
        ('name="x", minimum=', 'name="x", minimum=999', "minimum is above maximum"),
    ],
)
def test_a_mistake_in_the_declarations_is_one_line(tmp_path, right, wrong, message):
    drafted(as_csv(tmp_path), tmp_path)
    path = tmp_path / "features.py"
    path.write_text(path.read_text().replace(right, wrong))
    with pytest.raises(UserError) as error:
        ProblemFiles(path, path).problem()
    assert re.fullmatch(rf"{path}, line 7: .*{message}.*", str(error.value))
