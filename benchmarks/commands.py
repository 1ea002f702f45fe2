"""Every command and DAG that has no peer, on a small input and on a large one."""

import os
import shutil
import subprocess
import timeit
from collections.abc import Iterator
from contextlib import chdir
from datetime import timedelta
from functools import partial
from pathlib import Path

from babyweight.runs.home import Home
from babyweight.runs.records.run import Manifest
from babyweight.storage import locate
from babyweight.workflow.naming import new_name
from benchmarks import inputs
from benchmarks.inputs import WORK, fresh_folder
from benchmarks.measure import BABYWEIGHT, cost_of, median_seconds

_ROOT = Path(__file__).parents[1]
_AIRFLOW = _ROOT / ".venv/airflow/bin"
_AIRFLOW_SETTINGS = {
    "AIRFLOW_HOME": str(WORK / "airflow"),
    "AIRFLOW__CORE__DAGS_FOLDER": str(_ROOT / "dags"),
    "AIRFLOW__CORE__PLUGINS_FOLDER": str(_ROOT / "plugins"),
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "BABYWEIGHT_PYTHON": BABYWEIGHT[0],
}
_PARSE = """
import runpy, time, airflow.sdk
from airflow.sdk import DAG, BaseOperator, BaseSensorOperator
started = time.perf_counter()
runpy.run_path("dags/babyweight_retrain.py")
print(time.perf_counter() - started)
"""


def by_rows() -> Iterator[str]:
    small = WORK / "60k.csv"
    cost_of(_AIRFLOW / "airflow", "db", "migrate", output=None, **_AIRFLOW_SETTINGS)
    cost_of(*BABYWEIGHT, "sample", "--rows=60000", output=small)
    dag = (_AIRFLOW / "airflow", "dags", "test")
    for source in (small, inputs.births(10)):
        (folder := fresh_folder("commands")).mkdir()
        settings = _AIRFLOW_SETTINGS | {
            "BABYWEIGHT_SOURCE": str(source),
            "BABYWEIGHT_SCORE_SOURCE": str(source),
            "BABYWEIGHT_SCORE_OUTPUT": str(folder / "scored.csv"),
        }
        for name, command in {
            "the retraining DAG": (*dag, "babyweight_retrain"),
            "the scoring DAG": (*dag, "babyweight_score"),
            "predict": (*BABYWEIGHT, "predict", source),
            "monitor --source": (*BABYWEIGHT, "monitor", f"--source={source}"),
            "init": (*BABYWEIGHT, "init", source, "--target=weight_pounds"),
        }.items():
            with chdir(folder):
                yield f"{name}, {source.name}: {cost_of(*command, output=None, **settings)}"


def by_runs() -> Iterator[str]:
    home = Home(locate(fresh_folder("small-home")))
    run = partial(_babyweight, home)
    run("run", "--epochs=2")
    run("run")
    second, first = home.runs()
    for runs in (2, 1000):
        _add_earlier_runs(home, second, runs - len(home.runs()))
        for arguments in (
            ["status"],
            ["history"],
            ["explain"],
            ["compare", first, second],
            ["monitor"],
            ["prune"],
            ["run"],
        ):
            seconds = median_seconds(partial(run, *arguments), 3)
            yield f"{arguments[0]}, {runs:,} runs: {seconds:.2f} s"
        for arguments in (["rollback"], ["resume"], ["promote", second, "--reason=A trial"]):
            seconds = timeit.timeit(partial(run, *arguments), number=1)
            yield f"{arguments[0]}, {runs:,} runs: {seconds:.2f} s"


def startup() -> Iterator[str]:
    show_help = partial(subprocess.check_output, [*BABYWEIGHT, "--help"])
    yield f"--help: {median_seconds(show_help, 5):.2f} s"
    environment = os.environ | _AIRFLOW_SETTINGS | {"PYTHONPATH": "plugins"}
    output = subprocess.check_output([_AIRFLOW / "python", "-c", _PARSE], env=environment)
    yield f"parsing the DAG, Airflow already imported: {float(output.split()[-1]):.2f} s"


def _babyweight(home: Home, *arguments: str) -> None:
    command = [*BABYWEIGHT, *arguments, f"--home={home.folder}"]
    subprocess.run(command, capture_output=True, check=True)


def _add_earlier_runs(home: Home, original: str, count: int) -> None:
    """Copies of a run's records, one for each earlier day."""
    manifest = home.manifest(original)
    for days in range(1, count + 1):
        date = manifest.as_of - timedelta(days)
        folder = home.run(new_name("earlier", date))
        changes = {"run": folder.name, "as_of": date, "started": date}
        manifest.model_copy(update=changes).save(folder)
        for record in home.run(original).glob("*.json"):
            if record.name != Manifest.filename:
                shutil.copy(str(record), str(folder))
