"""From a task's context to the package's platform and run. Heavy imports wait until a task runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowFailException

from babyweight.errors import UserError
from babyweight.platforms.choose import open_platform
from babyweight.platforms.interface import Platform
from babyweight.settings.loading import load_settings

if TYPE_CHECKING:
    from babyweight.workflow.steps import Run

RUN_KEY = "run"


def current_platform() -> Platform:
    settings = load_settings()
    if settings.platform != "gcp":
        return open_platform(settings)
    from babyweight.platforms.gcp.platform import GoogleCloud
    from babyweight_airflow.hooks import HookClients

    return GoogleCloud(settings, HookClients(settings))


def current_run(context: Any) -> "Run":
    from babyweight.workflow.steps import Run

    return Run(current_platform(), context["ti"].xcom_pull("plan", key=RUN_KEY))


@contextmanager
def no_retry_for_user_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise AirflowFailException(str(error)) from None
