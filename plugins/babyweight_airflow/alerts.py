"""Tell the configured Airflow notifier of failures and rejections."""

import logging
import pkgutil
from typing import Any

from airflow.sdk.exceptions import AirflowFailException

from babyweight_airflow.problems import ConfiguredProblem

log = logging.getLogger(__name__)


class AlreadyAlerted(AirflowFailException):
    """Fails a task for a reason that an earlier task has sent an alert about."""


def alert(context: Any, message: str) -> None:
    """The notifier's templates get the message as `{{ babyweight_message }}`."""
    settings = ConfiguredProblem.of(context).usable_settings
    if not settings.notifier:
        return
    try:
        notifier = pkgutil.resolve_name(settings.notifier)(**settings.notifier_arguments)
        notifier({**context, "babyweight_message": message})
    except Exception:
        log.exception("The notifier failed")  # That must not change the outcome of a run.


def alert_failure(context: Any) -> None:
    task = context["ti"]
    if isinstance(context.get("exception"), AlreadyAlerted):
        return
    alert(
        context, f"{task.dag_id}.{task.task_id} failed: {context.get('exception') or 'see its log'}"
    )
