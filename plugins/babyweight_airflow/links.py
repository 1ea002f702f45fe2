"""The buttons on a task's page, and the addresses of our pages."""

from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from airflow.providers.common.compat.sdk import XCom
from airflow.sdk import BaseOperatorLink, conf

from babyweight.report.addresses import browser_url
from babyweight.runs.home import REPORT
from babyweight.storage import is_remote

if TYPE_CHECKING:
    from babyweight.workflow.steps import Run

REPORTS_PATH = "/babyweight/reports"
DEFAULT_DAG = "babyweight_retrain"
OVERVIEW = "overview"


class _PushedLink(BaseOperatorLink):
    def push(self, context: Any, url: str) -> None:
        context["ti"].xcom_push(self.xcom_key, url)

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return XCom.get_value(ti_key=ti_key, key=self.xcom_key) or ""


class JobLink(_PushedLink):
    name = "Job"


class ReportLink(_PushedLink):
    name = "Report"


def report_link(context: Any, run: "Run") -> str:
    """It names no host, so that the login holds under whatever name Airflow was opened."""
    if is_remote(run.folder):
        return browser_url(run.folder / REPORT)
    return page_path(context["dag"].dag_id, run.id)


def report_url(context: Any, run: "Run") -> str:
    """For an alert, which is read outside Airflow."""
    return urljoin(_base_url(), report_link(context, run))


def page_path(dag_id: str, name: str) -> str:
    folder = REPORTS_PATH if dag_id == DEFAULT_DAG else f"{REPORTS_PATH}/{dag_id}"
    return within_airflow(f"{folder}/{name}")


def within_airflow(path: str) -> str:
    return urlsplit(_base_url()).path.rstrip("/") + path


def _base_url() -> str:
    return conf.get("api", "base_url", fallback="") or f"http://localhost:{conf.get('api', 'port')}"
