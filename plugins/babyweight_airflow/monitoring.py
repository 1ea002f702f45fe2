"""The tasks of the monitoring DAG."""

from datetime import timedelta
from typing import Any

from airflow.sdk import get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from babyweight.errors import UserError
from babyweight_airflow.alerts import alert_failure
from babyweight_airflow.context import current_platform, make_stoppable

_REMIND_AFTER = timedelta(hours=24)


class StillFailingError(UserError):
    """The same checks fail that a recent alert has named."""


def _alert_if_news(context: Any) -> None:
    if not isinstance(context.get("exception"), StillFailingError):
        alert_failure(context)


@task(pre_execute=make_stoppable, on_failure_callback=_alert_if_news)
def monitor() -> None:
    from babyweight.monitoring.monitor import NothingToWatchError, monitor_requests
    from babyweight.report.page import update_overview

    context = get_current_context()
    platform = current_platform(context)
    try:
        result = monitor_requests(platform)
    except NothingToWatchError as nothing:
        raise AirflowSkipException(str(nothing)) from None
    update_overview(platform.home)
    for finding in (*result.checks, *result.notes):
        context["task"].log.info("%s", finding)
    if not result.failures:
        return
    if result.alerted and result.at - result.alerted < _REMIND_AFTER:
        raise StillFailingError(result.explain_failures())
    result.alerted = result.at
    result.save(platform.home.folder)
    raise UserError(result.explain_failures())


@task(pre_execute=make_stoppable)
def end_standby() -> None:
    from babyweight.release import maintenance

    maintenance.end_standby(current_platform(get_current_context()))
