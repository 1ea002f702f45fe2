"""The tasks that run in the Airflow worker itself. Each is one call into the package."""

from functools import partial
from typing import Any, Self

from airflow.sdk import BaseOperator, TriggerRule
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from babyweight.errors import STOPPED
from babyweight.runs.home import REPORT
from babyweight.runs.records.run import Outcome, Verdict
from babyweight_airflow.alerts import AlreadyAlerted, alert
from babyweight_airflow.context import (
    RUN_KEY,
    Stoppable,
    current_platform,
    current_run,
    current_user,
    no_retry_for_user_errors,
    run_to_work_on,
)
from babyweight_airflow.forms import settings_from_form
from babyweight_airflow.links import ReportLink, report_url


class Plan(Stoppable, BaseOperator):
    operator_extra_links = (ReportLink(),)

    @no_retry_for_user_errors()
    def execute(self, context: Any) -> None:
        from babyweight.workflow.plan import plan_run

        run = current_run(context)
        context["ti"].xcom_push(RUN_KEY, run.id)
        ReportLink().push(context, report_url(context, run.folder / REPORT))
        # Airflow clears this task along with any other, so that alone is no call to start again.
        from_start = _state_of("preprocess", context) is None
        plan_run(run, partial(settings_from_form, context), from_start)
        self.log.info("Planned run %s", run.id)
        _skip_if_needless(run.decision)


class CheckData(Stoppable, BaseOperator):
    @no_retry_for_user_errors()
    def execute(self, context: Any) -> None:
        run = run_to_work_on(context)
        run.check_data()
        _skip_if_needless(run.decision)


class Deploy(Stoppable, BaseOperator):
    @no_retry_for_user_errors()
    def execute(self, context: Any) -> str:
        run = run_to_work_on(context)
        known = run.decision
        verdict = run.deploy()
        self.log.info("%s", verdict)
        if verdict.outcome == Outcome.REJECTED and not known:
            alert(context, f"Run {run.id}: {verdict} {report_url(context, run.folder / REPORT)}")
        return verdict.outcome.value


class Report(BaseOperator):
    operator_extra_links = (ReportLink(),)

    def closing(self, plan: Plan) -> Self:
        """Run however the run ends, even if it is marked failed, and give the run its colour."""
        self.as_teardown(setups=plan, on_failure_fail_dagrun=True)
        self.trigger_rule = TriggerRule.ALL_DONE  # Also when `plan` itself has failed.
        return self

    @no_retry_for_user_errors()
    def execute(self, context: Any) -> None:
        run = current_run(context)
        ReportLink().push(context, report_url(context, run.folder / REPORT))
        verdict = run.finish()
        self.log.info("%s", verdict)
        if verdict.outcome == Outcome.FAILED:
            failure = AirflowFailException if verdict.reason == STOPPED else AlreadyAlerted
            raise failure(verdict.reason)
        _skip_if_needless(verdict)


class RollBack(Stoppable, BaseOperator):
    @no_retry_for_user_errors()
    def execute(self, context: Any) -> str:
        from babyweight.release.decisions import resume, roll_back
        from babyweight.report.page import update_reports

        form, platform = context["params"], current_platform(context)
        reason, by = form["reason"] or "", current_user(context)
        if form["lift_hold"]:
            return resume(platform, reason, by)
        message = roll_back(platform, form["to"], reason, by)
        update_reports(platform.home)
        return message


def _skip_if_needless(verdict: Verdict | None) -> None:
    if verdict and verdict.outcome == Outcome.SKIPPED:
        raise AirflowSkipException(verdict.reason)


def _state_of(task_id: str, context: Any) -> str | None:
    this = context["ti"]
    states = this.get_task_states(this.dag_id, task_ids=[task_id], run_ids=[this.run_id])
    return states.get(this.run_id, {}).get(task_id)
