import html
import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babyweight.errors import UserError
from babyweight.features import PROBLEM
from babyweight.report.comparison import chained_ratio
from babyweight.report.overview import RUNS_SHOWN
from babyweight.report.page import update_overview, update_reports, write_report
from babyweight.report.wording import with_whole_bands
from babyweight.runs.deletion import delete_run
from babyweight.runs.home import Home
from babyweight.runs.records.monitoring import Monitored
from babyweight.runs.records.run import Manifest
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Check, Record
from babyweight.storage import locate
from babyweight.workflow.naming import find_run
from tests.commands import ROOT, in_process
from tests.release.varied_home import HOSTILE, varied_home
from tests.shelf import SKEWED_SLICE
from tests.site import FIRST_DAY, Site


@pytest.fixture(scope="module")
def varied(shelf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    return varied_home(Site(shelf, folder, None), folder)


@pytest.fixture
def home(varied, tmp_path):
    """A copy of its records and pages, free to damage."""
    heavy = shutil.ignore_patterns("model", "raw", "transform*", "registry")
    return Home(locate(shutil.copytree(str(varied.home.folder), tmp_path / "home", ignore=heavy)))


def text(page):
    body = page.partition("</style>")[2]
    return " ".join(
        html.unescape(re.sub(r"</?(a|b|span|code)\b[^>]*>|(<[^>]+>)", _gap, body)).split()
    )


def _gap(tag):
    return " " if tag[2] else ""


def headline(page):
    return text("</style>" + re.search(r"<h1>(.*?)</h1>", page)[1])


def slice_chart(page):
    """The HTML of each row of the chart of errors by slice, by the slice's name and in order."""
    rows = re.findall(r'(?s)<td class="first text">([^<]*)(.*?)</tr>', page)
    return {name.strip(): row for name, row in rows if 'class="plot"' in row}


def command(varied, *arguments):
    return in_process(*arguments, "--home", varied.home.folder)


@pytest.mark.parametrize(
    ("run", "headlines"),
    [
        ("first", ["Replaced", "Serving again", "Serving again", "Replaced"]),
        ("second", ["Released and serving", "Rolled back", "Rolled back", "Rolled back"]),
        ("rejected", ["Rejected", "Rejected", "Rejected", "Promoted and serving"]),
    ],
)
def test_a_headline_follows_what_became_of_the_model(varied, run, headlines):
    assert [headline(pages[run]) for pages in varied.then.values()] == headlines


def test_every_page_names_what_serves_and_any_hold(varied):
    serving = {"released": "second", "rolled back": "first", "resumed": "first"}
    for moment, pages in varied.then.items():
        live = serving.get(moment, "rejected")
        for name, page in pages.items():
            who = "This run's model" if name == live else f"Run {getattr(varied.runs, live).id}"
            assert re.search(rf"{who} serves,? [sS]ince 20\d\d-", text(page)), (moment, name)
            assert ("Releases are on hold" in text(page)) == (moment == "rolled back")
    assert "babyweight resume" in varied.then["rolled back"]["held"]
    assert "babyweight resume" not in varied.then["resumed"]["held"]
    assert "on-call lifted that hold" in varied.then["resumed"]["held"]


def test_a_rejection_opens_with_every_failure_in_words_and_the_next_step(varied):
    runs, page = varied.runs, varied.then["released"]["rejected"]
    opening = text(page).partition("Errors by slice")[0]
    failed = [check for check in runs.rejected.decision.checks if not check.passed]

    assert f"For {SKEWED_SLICE}, it was worse than run {runs.second.id}." in opening
    assert f"For {SKEWED_SLICE}, its 80% interval was too narrow." in opening
    assert {check.value in opening for check in failed} == {True}
    assert "The check" not in opening, "the gate has a check that the report has no words for"
    assert f"babyweight promote {runs.rejected.id} --reason" in opening
    assert "seed 0 1" in text(page), "what changed from the model that it was compared with"


def test_the_chart_marks_the_slice_that_the_model_is_bad_for_and_puts_it_first(varied):
    chart = slice_chart(varied.then["released"]["rejected"])
    marked = [name for name, row in chart.items() if '<span class="badge">failed' in row]
    assert marked == list(chart)[:2] == ["All rows", SKEWED_SLICE]


def test_the_chart_has_the_intervals_that_the_gate_judged(varied):
    run, chart = varied.runs.rejected, slice_chart(varied.then["released"]["rejected"])
    drawn = {
        name: interval[1]
        for name, row in chart.items()
        if (interval := re.search("<title>(.*?)</title>", row))
    }
    judged = {
        with_whole_bands(about[1] or "All rows", PROBLEM): check.value
        for check in run.decision.checks
        if (about := re.fullmatch("RMSE against the live model(?: for (.+))?", check.name))
    }
    assert drawn == judged
    assert {"All rows", "plurality 2", SKEWED_SLICE} <= set(drawn)


def test_the_chart_has_the_coverage_of_every_slice(varied):
    scores = Evaluated.load(varied.runs.rejected.folder)
    chart = slice_chart(varied.then["released"]["rejected"])
    slices = {with_whole_bands(errors.name, PROBLEM): errors for errors in scores.slices}
    assert set(chart) == {"All rows", *slices}
    for name, errors in (slices | {"All rows": scores.overall}).items():
        assert f'"coverage">{errors.coverage.mean:.1%}<' in chart[name]


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("plurality under 2", "plurality 1"),
        ("for plurality 2 to under 3: +0.1", "for plurality 2: +0.1"),
        ("plurality 3 and over", "plurality 3 and over"),
        ("weight_pounds 2 to under 3", "weight_pounds 2 to under 3"),
    ],
)
def test_bands_of_whole_numbers(stored, shown):
    assert with_whole_bands(stored, PROBLEM) == shown


def test_odd_data_is_marked_and_its_rows_add_up(varied):
    page = varied.then["released"]["drifted"]
    counts = re.findall(r'<td class="number">([\d,]+)</td>', page)
    *parts, read = (int(count.replace(",", "")) for count in counts)

    assert (sum(parts), sum(parts[:2])) == (read, 3000)
    assert "gestation_weeks drifted" in text(page)
    assert "mother_age drifted" not in text(page)
    assert "babyweight accept" in page


def test_runs_that_trained_nothing_say_why_and_what_to_do(varied):
    pages = {name: text(page) for name, page in varied.then["released"].items()}

    assert "rejected" in pages["skipped"]
    assert f"babyweight explain {varied.runs.rejected.id}" in pages["skipped"]
    assert varied.runs.sourceless.decision.outcome == "skipped"
    assert "`source` must be set" in varied.runs.sourceless.decision.reason
    assert "was trained" not in pages["sourceless"]
    assert "Next step Mend the cause" in pages["unplanned"]


def test_text_stays_text_and_pages_stand_alone(varied):
    for page in (page for pages in varied.then.values() for page in pages.values()):
        assert not re.search(r"<script|<link|src=|url\(", page)
    for name in ("second", "overview", "unplanned"):
        assert "&lt;script&gt;alert(1)" in varied.then["rolled back"][name]
    runs = varied.runs
    assert "\x1b" not in command(varied, "explain", runs.second.id) + command(varied, "history")
    assert "\x1b" not in command(varied, "compare", runs.second.id, runs.unplanned.id)


def test_the_page_and_the_terminal_give_the_same_facts(varied):
    run = varied.runs.rejected.id
    page, terminal = text(varied.then["promoted"]["rejected"]), command(varied, "explain", run)
    facts = json.loads(command(varied, "explain", run, "--json"))

    assert (facts["outcome"], facts["standing"]) == ("rejected", "serving")
    assert set(facts["checks"]) == {"Data", "Export", "Gate"}
    for shown in (page, terminal):
        assert "Promoted and serving" in shown
        assert "not for clinical use" in shown
        for check in (check for checks in facts["checks"].values() for check in checks):
            assert all(check[part] in shown for part in ("name", "value", "limit"))


def test_compare(varied):
    first, second, rejected = (getattr(varied.runs, n).id for n in ("first", "second", "rejected"))
    paired = json.loads(command(varied, "compare", rejected, second, "--json"))
    chained = json.loads(command(varied, "compare", first, rejected, "--json"))

    assert (paired["before"]["run"], paired["paired"], chained["paired"]) == (second, True, False)
    assert paired["differences"] == [{"name": "seed", "before": "0", "after": "1"}]
    for result in (paired, chained):  # These runs do share their rows, which checks the chain.
        assert result["rmse_ratio"] == pytest.approx(
            result["after"]["rmse"] / result["before"]["rmse"]
        )
    assert re.search(r"mother_race .* FAIL", command(varied, "compare", second, rejected))
    assert "has no evaluation" in command(varied, "compare", first, varied.runs.skipped.id)
    with pytest.raises(UserError, match="has no run 20200101-000000-abcdef"):
        command(varied, "compare", first, "20200101-000000-abcdef")


@given(
    st.lists(st.tuples(st.integers(0, 20), st.floats(0.5, 2)), min_size=1, max_size=8), st.data()
)
def test_a_chain_of_comparisons_gives_the_true_ratio(runs, data):
    errors = [1.0, *(error for _, error in runs)]
    others = {number: other % number for number, (other, _) in enumerate(runs, 1)}
    links = {str(n): (str(other), errors[n] / errors[other]) for n, other in others.items()}
    before, after = (data.draw(st.integers(0, len(runs))) for _ in range(2))
    assert chained_ratio(str(before), str(after), links.get) == pytest.approx(
        errors[after] / errors[before]
    )


def test_a_run_is_found_by_the_id_of_its_dag_run(varied):
    key, run = str(FIRST_DAY + timedelta(days=10)), varied.runs.first.id
    assert find_run(varied.home, f"{key} ") == find_run(varied.home, f" {run}\n") == run
    with pytest.raises(UserError, match="'manual__2020' is not a run"):
        find_run(varied.home, "manual__2020")


def test_the_overview_links_each_run_and_marks_each_change(varied, home):
    failure = Check(name="Shift in mother_age", passed=False, value=HOSTILE, limit="at most 0.2")
    Monitored(at=datetime.now(UTC), live=varied.runs.rejected.id, checks=[failure]).save(
        home.folder
    )
    overview = update_overview(home)
    page = (home.folder / "index.html").read_text()

    links = set(re.findall(r'href="([^"]+)"', page))
    assert links == {f"runs/{run}/report.html" for run in home.runs()}
    assert all((home.folder / link).exists() for link in links)
    assert [(place, event.action) for place, event in overview.marks if place < 2] == [
        *((0, "released"), (1, "released"))
    ]
    assert [event.action for _, event in overview.marks[2:]] == ["rolled back", "promoted"]
    assert "0 of 1 checks passed" in text(page)
    assert "Shift in mother_age: <script>" in text(page)


def test_a_run_in_progress_is_listed_without_a_link(local_site):
    run = local_site.plan()
    page = (local_site.platform.home.folder / "index.html").read_text()
    assert f"{run.id} unfinished" in text(page)
    assert "href" not in page


def test_in_a_bucket_links_are_absolute(cloud):
    location = f"gs://{cloud.bucket}/home"
    shutil.copytree(ROOT / "tests/runs/format-1", cloud.local_path(location))
    home, url = Home(locate(location)), f"https://storage.cloud.google.com/{cloud.bucket}/home"
    update_reports(home)
    first = home.runs()[-1]

    assert f'href="{url}/runs/{first}/report.html"' in (home.folder / "index.html").read_text()
    assert f'href="{url}/index.html"' in (home.run(first) / "report.html").read_text()


def test_a_refresh_reads_no_more_in_a_home_of_many_runs(home, monkeypatch):
    template = home.run(home.runs()[1])
    for day in range(2 * RUNS_SHOWN):
        date = FIRST_DAY - timedelta(days=day)
        shutil.copytree(str(template), str(home.run(f"{date:%Y%m%d}-000000-abcdef")))
    update_overview(home)
    read, find = [], Record.find.__func__
    spy = classmethod(lambda record, folder: read.append(folder.name) or find(record, folder))
    monkeypatch.setattr(Record, "find", spy)

    assert len(update_overview(home).lines) == RUNS_SHOWN
    assert not set(read) & set(home.runs())
    update_reports(home)
    assert 0 < len(set(read)) < 15


def test_pruned_runs_stay_in_the_trend_until_no_run_is_left(varied, home):
    delete_run(home, varied.runs.drifted.id)
    (line,) = (line for line in update_overview(home).lines if line.pruned)

    assert (line.rows, line.note) == (3000, "")
    assert f"runs/{line.run}" not in (home.folder / "index.html").read_text()

    for run in home.runs():
        delete_run(home, run)
    update_reports(home)
    assert not {"index.html", "overview.json"} & {path.name for path in home.folder.iterdir()}


def test_someone_elses_index_is_left_alone(home):
    (home.folder / "index.html").write_text("Mine")
    update_overview(home)
    for run in home.runs():
        delete_run(home, run)
    update_overview(home)
    assert (home.folder / "index.html").read_text() == "Mine"


def test_the_overview_opens_with_any_one_record_damaged(varied, home):
    live = varied.runs.rejected.id
    for path in [*home.run(live).glob("*.json"), *home.folder.glob("*.json")]:
        content = path.read_bytes()
        path.write_text("{")
        write_report(home, live)
        assert headline((home.folder / "index.html").read_text()) == f"Run {live} serves"
        path.write_bytes(content)

    for folder in (home.folder, home.folder / "spares"):
        (folder / "releases.json").write_text("{")
    update_overview(home)
    assert headline((home.folder / "index.html").read_text()) == "What serves is not known"


def test_a_home_of_format_1_gets_its_pages(tmp_path):
    home = Home(locate(shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / "home")))
    _, second, first = home.runs()
    (home.run(second) / "report.html").write_text("<h1>Released</h1>")
    update_overview(home)

    assert headline((home.folder / "index.html").read_text()) == f"Run {first} serves"
    assert headline((home.run(second) / "report.html").read_text()) == "Rolled back"
    assert "on the same rows" in in_process("compare", first, second, "--home", home.folder)
    assert json.loads((home.run(first) / Manifest.filename).read_text())["format"] == 1
