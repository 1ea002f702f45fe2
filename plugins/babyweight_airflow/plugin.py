"""Put the overview and the reports into Airflow's UI, for those who may read the DAG."""

from pathlib import Path
from typing import Any

from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import conf

from babyweight_airflow.links import OVERVIEW, REPORTS_PATH, page_path
from babyweight_airflow.problems import problems_in


class _Reports:
    """Built on first use, because every Airflow process loads plugins and only one serves."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from babyweight_airflow.reports import app

        await app(scope, receive, send)


def _views() -> list[dict[str, str]]:
    problems = problems_in(Path(conf.get("core", "dags_folder")))
    overviews = [
        {
            "name": problem.name or "Model",
            "href": page_path(problem.dag_id("retrain"), OVERVIEW),
            "destination": "nav",
            "url_route": problem.dag_id(OVERVIEW),
        }
        for problem in problems
    ]
    report = {
        "name": "Model report",
        "href": page_path("{DAG_ID}", "{RUN_ID}"),
        "destination": "dag_run",
        "url_route": "babyweight_report",
    }
    return [*overviews, report]


class BabyweightPlugin(AirflowPlugin):
    name = "babyweight"
    fastapi_apps = [{"app": _Reports(), "url_prefix": REPORTS_PATH, "name": "Reports"}]  # noqa: RUF012
    external_views = _views()
