"""The routes behind a local run's Report link."""

from pathlib import Path

from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.configuration import conf
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse

from babyweight.errors import UserError
from babyweight.runs.home import REPORT, Home
from babyweight.settings.salvage import salvage_settings
from babyweight.storage import locate
from babyweight_airflow.links import DEFAULT_DAG
from babyweight_airflow.problems import problem_with_dag

app = FastAPI(openapi_url=None)


@app.get("/{run}", dependencies=[Depends(requires_access_dag("GET", param_dag_id=DEFAULT_DAG))])
def default_report(run: str) -> HTMLResponse:
    return report(DEFAULT_DAG, run)


@app.get("/{dag_id}/{run}", dependencies=[Depends(requires_access_dag("GET"))])
def report(dag_id: str, run: str) -> HTMLResponse:
    try:
        problem = problem_with_dag(dag_id, Path(conf.get("core", "dags_folder")))
        home = Home(locate(salvage_settings(problem.file, quiet=True).home_or_default))
        folder = home.run(run)
        return HTMLResponse((folder / REPORT).read_bytes())
    except UserError as error:
        raise HTTPException(404, str(error)) from None
    except FileNotFoundError:
        why = "The run has not ended yet." if folder.exists() else "It may have been pruned."
        raise HTTPException(404, f"There is no such report. {why}") from None
