"""The tasks that run in the Airflow worker itself. Each is one call into the package."""

from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowSkipException

from babyweight.runs.home import REPORT
from babyweight.runs.records.run import Outcome
from babyweight_airflow.alerts import alert
from babyweight_airflow.context import (
    RUN_KEY,
    current_platform,
    current_run,
    no_retry_for_user_errors,
)
from babyweight_airflow.forms import settings_from_form
from babyweight_airflow.links import ReportLink, report_url


class Plan(BaseOperator):
    operator_extra_links = (ReportLink(),)

    @no_retry_for_user_errors()
    def execute(self, context: Any) -> None:
        from babyweight.workflow.plan import plan
        from babyweight.workflow.steps import Run

        dag_run, platform = context["dag_run"], current_platform()
        date = dag_run.logical_date or dag_run.run_after  # A manual run may have no logical date.
        settings = settings_from_form(context["params"])
        by = dag_run.triggering_user_name or "Airflow"
        run = Run(platform, plan(platform, settings, dag_run.run_id, date, by))
        context["ti"].xcom_push(RUN_KEY, run.id)
        self.log.info("Planned run %s", run.id)
        if (verdict := run.decision) and verdict.outcome == Outcome.SKIPPED:
            ReportLink().push(context, report_url(run.folder / REPORT))
            raise AirflowSkipException(verdict.reason)


class CheckData(BaseOperator):
    @no_retry_for_user_errors()
    def execute(self, context: Any) -> None:
        run = current_run(context)
        run.check_data()
        if (verdict := run.decision) and verdict.outcome == Outcome.SKIPPED:
            raise AirflowSkipException(verdict.reason)


class Deploy(BaseOperator):
    @no_retry_for_user_errors()
    def execute(self, context: Any) -> str:
        run = current_run(context)
        verdict = run.deploy()
        self.log.info("%s", verdict)
        if verdict.outcome == Outcome.REJECTED:
            alert(context, f"Run {run.id}: {verdict} {report_url(run.folder / REPORT)}")
        return verdict.outcome.value


class Report(BaseOperator):
    operator_extra_links = (ReportLink(),)

    def execute(self, context: Any) -> None:
        run = current_run(context)
        ReportLink().push(context, report_url(run.folder / REPORT))
        self.log.info("%s", run.finish())


class RollBack(BaseOperator):
    @no_retry_for_user_errors()
    def execute(self, context: Any) -> str:
        from babyweight.release.decisions import resume, roll_back
        from babyweight.report.page import update_reports

        form, platform = context["params"], current_platform()
        reason, by = form["reason"] or "", context["dag_run"].triggering_user_name or "Airflow"
        if form["lift_hold"]:
            return resume(platform, reason, by)
        message = roll_back(platform, form["to"] or None, reason, by)
        update_reports(platform.home)
        return message
