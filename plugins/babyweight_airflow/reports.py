"""The route behind a local run's Report link."""

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse

from babyweight.errors import UserError
from babyweight.runs.home import REPORT, Home
from babyweight.settings.loading import load_settings
from babyweight.storage import locate

app = FastAPI(openapi_url=None)
_may_read_the_dag = Depends(requires_access_dag("GET", param_dag_id="babyweight_retrain"))


@app.get("/{run}", dependencies=[_may_read_the_dag])
def report(run: str) -> HTMLResponse:
    try:
        home = Home(locate(load_settings().home_or_default))
        return HTMLResponse((home.run(run) / REPORT).read_bytes())
    except (UserError, FileNotFoundError):
        raise HTTPException(404, "There is no such report. It may have been pruned.") from None
