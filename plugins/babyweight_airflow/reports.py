"""The pages within Airflow. They are made from the records when asked for, so they are current."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.sdk import conf
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from babyweight.errors import UserError, explain_or_raise
from babyweight.report.overview import Overview
from babyweight.report.render import notice_page, overview_page, report_page
from babyweight.runs.home import RUN_ID, Home
from babyweight.runs.records.run import Manifest
from babyweight.settings.salvage import salvage_settings
from babyweight.storage import locate
from babyweight.workflow.naming import find_run
from babyweight_airflow.links import DEFAULT_DAG, OVERVIEW, within_airflow
from babyweight_airflow.problems import problem_with_dag

app = FastAPI(openapi_url=None)


@app.get("/{name}", dependencies=[Depends(requires_access_dag("GET", param_dag_id=DEFAULT_DAG))])
def page_of_the_default_problem(name: str) -> HTMLResponse:
    return page(DEFAULT_DAG, name)


@app.get("/{dag_id}/{name}", dependencies=[Depends(requires_access_dag("GET"))])
def page(dag_id: str, name: str) -> HTMLResponse:
    """`name` is "overview", a run, or the id of a DAG run."""
    try:
        problem = problem_with_dag(dag_id, Path(conf.get("core", "dags_folder")))
    except UserError:
        # Airflow shows a plugin's tab on the runs of every DAG.
        raise HTTPException(404, f"{dag_id} is not one of babyweight's DAGs.") from None
    try:
        home = Home(locate(salvage_settings(problem.file, quiet=True).home_or_default))
        if name == OVERVIEW or not (RUN_ID.fullmatch(name) or dag_id == problem.dag_id("retrain")):
            return HTMLResponse(overview_page(Overview.of(home), _beside))
        return HTMLResponse(report_page(home, _run_on_record(home, name), _beside))
    except Exception as error:
        raise HTTPException(503, str(explain_or_raise(error))) from None


@app.exception_handler(HTTPException)
def explain(request: Request, error: HTTPException) -> Response:
    """In words for a browser. Whoever is signed out gets the login page, and then comes back."""
    if error.status_code == 401 or "JWT" in error.detail:
        query = urlencode({"next": request.url.path})
        return RedirectResponse(within_airflow(f"/api/v2/auth/login?{query}"))
    return HTMLResponse(notice_page(error.detail), error.status_code)


def _run_on_record(home: Home, name: str) -> str:
    with suppress(UserError):
        if Manifest.is_in(home.run(run := find_run(home, name))):
            return run
    raise HTTPException(404, "There is no such run. It has not begun yet, or it was pruned.")


def _beside(run: str | None) -> str:
    return run or OVERVIEW
