"""What every task has in common."""

from datetime import timedelta
from typing import Any

from babyweight_airflow.alerts import alert_failure
from babyweight_airflow.problems import ConfiguredProblem


def default_args(problem: ConfiguredProblem) -> dict[str, Any]:
    settings = problem.usable_settings
    return {
        "retries": 2,
        "retry_delay": timedelta(seconds=settings.retry_seconds),
        "execution_timeout": timedelta(minutes=settings.job_minutes),
        "on_failure_callback": alert_failure,
        # For the sensors. Between looks, a rescheduled one holds no worker slot.
        "mode": "reschedule",
        "poke_interval": settings.poll_seconds,
        "timeout": settings.wait_seconds,
    }
