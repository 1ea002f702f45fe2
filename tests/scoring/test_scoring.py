"""A scoring's steps on both platforms, and the DAG that runs them."""

import os
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from babyweight.errors import BabyweightError, UserError
from babyweight.scoring import pipeline
from babyweight.serving.model import Model
from babyweight.sources.sample import synthetic_births
from babyweight.storage import file_sizes
from babyweight.workflow.scoring import Scoring
from babyweight.workflow.teardown import tear_down
from tests.commands import ROOT, eventually
from tests.dags.real_airflow import PYTHON, Airflow
from tests.rows import CSV
from tests.scoring.scored import score
from tests.site import FIRST_DAY

SOURCE, TABLE = "demo-project.births.expected", "demo-project.births.scored"
OUTPUT = "gs://demo-bucket/weights.csv"


def planned(site, output, **settings):
    settings = {"score_source": site.source, "score_output": str(output)} | settings
    scoring = Scoring.named(site.platform, "a DAG run", FIRST_DAY)
    scoring.plan(site.settings.model_copy(update=settings))
    return scoring


def wait_for(scoring, attempt=1):
    eventually(lambda: scoring.advance_job(attempt))


def numbered_births(rows):
    return synthetic_births(rows).append_column("uid", pa.array(range(rows)))


def test_one_version_scores_all_whatever_is_released_or_pruned_meanwhile(local_site, tmp_path):
    site, source = local_site, tmp_path / "parts"
    source.mkdir()
    for number in range(3):
        pq.write_table(synthetic_births(50, seed=number), source / f"{number}.parquet")
    first = site.finished("rough")
    expected, output = tmp_path / "expected.csv", tmp_path / "weights.csv"
    score(Model(first.folder), source, expected)
    scoring = planned(site, output, score_source=str(source))

    site.finished("good")
    shutil.rmtree(str(site.platform.home.registered(first.id)))
    shutil.rmtree(str(first.folder))
    assert planned(site, tmp_path / "ignored.csv", score_source="sample") == scoring  # A retry.
    pipeline.score(scoring.folder)

    assert scoring.advance_job(attempt=1)
    assert scoring.finish().rows.read == 150
    header, *lines = expected.read_text().splitlines()
    assert output.read_text().splitlines() == [
        *(f"{header},model_run", *(f"{line},{first.id}" for line in lines))
    ]
    assert list(file_sizes(scoring.folder)) == ["manifest.json", "scored.json"]


def test_what_cannot_work_is_refused_at_planning(local_site, tmp_path):
    site, output = local_site, tmp_path / "weights.csv"
    with pytest.raises(UserError, match="No model is live"):
        planned(site, output)
    live = site.finished("good")
    for settings, message in [
        ({"score_source": None}, "Give a source and an output"),
        ({"score_keep": ("nope",)}, "has no column nope"),
        ({"score_interval": 80}, "interval must be"),
        ({"score_output": site.source}, "would replace the input"),
    ]:
        with pytest.raises(UserError, match=message):
            planned(site, output, **settings)

    graph = site.platform.home.registered(live.id) / "saved_model.pb"
    whole = graph.read_bytes()
    graph.write_bytes(whole[::-1])
    assert (planned(site, output).folder / "model/1/saved_model.pb").read_bytes() == whole


def test_a_file_that_changes_under_the_job_is_not_published(local_site, tmp_path, monkeypatch):
    local_site.finished("good")
    source, output, real = tmp_path / "in.csv", tmp_path / "out.csv", pipeline.run_pipeline
    source.write_text(CSV)

    def after_a_change(*arguments):
        source.write_text(CSV + CSV.splitlines()[-1])
        real(*arguments)

    monkeypatch.setattr(pipeline, "run_pipeline", after_a_change)
    with pytest.raises(Exception, match=r"in\.csv changed while it was being scored"):
        pipeline.score(planned(local_site, output, score_source=str(source)).folder)
    assert not output.exists()


def test_the_dag_scores_locally_and_says_once_why_it_could_not(local_site, tmp_path):
    live, output = local_site.finished("good"), tmp_path / "weights.parquet"
    airflow = Airflow(tmp_path / "airflow", **local_site.env, BABYWEIGHT_SCORE_OUTPUT=str(output))

    done = airflow.run("babyweight_score", source="sample:900", keep=["weight_pounds"])

    assert (done.state, done.alerts) == ("success", "")
    assert done.xcom["finish.return_value"]["model_run"] == live.id
    rows = pq.read_table(output)
    assert rows["uid"].to_pylist() == list(range(1, 901))
    assert rows.column_names == ["uid", "weight_pounds", "weight", "error", "model_run"]

    (tmp_path / "bad.csv").write_text(CSV.splitlines()[0] + "\n7,True,0,1,40,1\n")
    failed = airflow.run("babyweight_score", source=str(tmp_path / "bad.csv"))

    assert (failed.state, failed.tries["score"]) == ("failed", 1)
    [alert] = failed.alerts.splitlines()
    assert "No row could be scored: mother_age must be" in alert
    assert pq.read_table(output) == rows


def test_only_a_problem_with_a_source_and_an_output_is_scored_on_each_release(tmp_path):
    dags = shutil.copytree(ROOT / "dags", tmp_path / "dags")
    (dags / "problems/rents").mkdir()
    (dags / "problems/rents/babyweight.toml").touch()
    variables = {"BABYWEIGHT_SCORE_SOURCE": "sample", "BABYWEIGHT_SCORE_OUTPUT": "weights.csv"}
    program = f"""if True:
        from airflow.dag_processing.dagbag import DagBag
        for name, dag in sorted(DagBag({str(dags / "babyweight_score.py")!r}).dags.items()):
            print(name, [asset.name for asset in dag.schedule or ()])"""
    env = os.environ | Airflow(tmp_path / "airflow", **variables).env
    printed = subprocess.run([PYTHON, "-c", program], env=env, capture_output=True, text=True)
    assert printed.stdout.splitlines()[-2:] == [
        "babyweight_rents_score []",
        "babyweight_score ['babyweight_live_model']",
    ], printed.stderr


def test_the_dag_scores_a_table_on_dataflow_once_though_bundles_run_twice(
    cloud_site, cloud, model, tmp_path
):
    live, births = cloud_site.finished("good"), numbered_births(3000)
    cloud.bigquery.add_table(SOURCE, births)
    cloud.dataflow.repeat_bundles = True
    cloud.calls.clear()

    done = Airflow(tmp_path / "airflow").run(
        "babyweight_score", source=f"bq://{SOURCE}", output=f"bq://{TABLE}"
    )

    assert (done.state, done.alerts) == ("success", "")
    pq.write_table(births, tmp_path / "births.parquet")
    score(model, tmp_path / "births.parquet", tmp_path / "expected.parquet")
    expected = pq.read_table(tmp_path / "expected.parquet")
    rows = cloud.bigquery.rows(TABLE).sort_by("uid")
    assert rows["uid"].to_pylist() == list(range(3000))
    assert rows["weight"].to_pylist() == pytest.approx(expected["weight"].to_pylist(), abs=1e-4)
    assert rows["model_run"].unique().to_pylist() == [live.id]
    assert len(cloud.bigquery.loads) > 1, "the last step ran more than once too"
    assert "Predict" not in cloud.calls
    [job], [launch] = cloud.dataflow.jobs, cloud.dataflow.launches
    assert job.id in done.xcom["score._link_JobLink"]
    assert launch.launch_parameter.environment.max_workers == cloud_site.settings.max_workers
    folder = cloud_site.platform.home.job_folder(done.xcom["plan.return_value"])
    assert list(file_sizes(folder)) == ["manifest.json", "scored.json", "template.json"]


def test_a_cloud_job_is_reattached_retried_and_cancelled(cloud_site, cloud):
    cloud_site.finished("good")
    with pytest.raises(UserError, match="Dataflow cannot read or write /data/"):
        planned(cloud_site, "/data/weights.csv")
    cloud.dataflow.script("fail", "hang", "hang")
    scoring = planned(cloud_site, OUTPUT)
    with pytest.raises(BabyweightError, match=r"The score job failed: .* https://console"):
        wait_for(scoring)

    cloud.faults.lose_reply("LaunchFlexTemplate")
    assert not scoring.advance_job(attempt=2)
    assert not scoring.advance_job(attempt=3)
    assert len(cloud.dataflow.jobs) == 2

    assert scoring.finish() is None
    assert cloud.active_jobs() == []
    with pytest.raises(UserError, match="was stopped"):
        scoring.advance_job(attempt=4)

    assert not planned(cloud_site, OUTPUT).advance_job(attempt=5)  # Its tasks were cleared.
    tear_down(cloud_site.platform, with_runs=True, by="me")
    assert cloud.active_jobs() == []
    assert file_sizes(cloud_site.platform.home.folder) == {}
    with pytest.raises(UserError, match="teardown"):
        scoring.advance_job(attempt=5)
    assert len(cloud.dataflow.jobs) == 3
