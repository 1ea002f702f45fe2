"""Google's API clients, on the default credentials. In Airflow, the provider's hooks make them."""

from functools import cached_property
from typing import Any

import google.auth
from google.api_core import exceptions, retry
from google.api_core.future import polling
from google.cloud import aiplatform_v1, dataflow_v1beta3
from google.cloud.storage import Client as StorageClient

from babyweight.settings.cloud import CloudSettings

TRANSIENT_ERRORS = (
    *(exceptions.InternalServerError, exceptions.BadGateway, exceptions.ServiceUnavailable),
    *(exceptions.GatewayTimeout, exceptions.Unknown),
    *(exceptions.TooManyRequests, exceptions.RetryError),
)

ONCE: dict[str, Any] = {"timeout": 120}
"""Arguments for a call that creates something. By default, these clients would wait for ever."""
REPEATABLE: dict[str, Any] = {
    "timeout": 60,
    "retry": retry.Retry(retry.if_exception_type(*TRANSIENT_ERRORS), timeout=120),
}
"""Arguments for a call that can safely be sent twice."""
OPERATION_SECONDS = 3600


def await_operation(operation: Any) -> Any:
    """The result of a long operation, which goes on whether or not a look at it is answered."""
    unfinished = polling.DEFAULT_POLLING.with_predicate(
        lambda error: polling.POLLING_PREDICATE(error) or isinstance(error, TRANSIENT_ERRORS)
    )
    # The client's own limit is less than a deployment takes.
    return operation.result(timeout=OPERATION_SECONDS, polling=unfinished)


class Clients:
    def __init__(self, settings: CloudSettings) -> None:
        self.settings = settings

    @cached_property
    def credentials(self) -> Any:
        return google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])[0]

    @cached_property
    def storage(self) -> Any:
        return StorageClient(self.settings.project, self.credentials)

    @cached_property
    def flex_templates(self) -> dataflow_v1beta3.FlexTemplatesServiceClient:
        return dataflow_v1beta3.FlexTemplatesServiceClient(credentials=self.credentials)

    @cached_property
    def dataflow_jobs(self) -> dataflow_v1beta3.JobsV1Beta3Client:
        return dataflow_v1beta3.JobsV1Beta3Client(credentials=self.credentials)

    @cached_property
    def dataflow_messages(self) -> dataflow_v1beta3.MessagesV1Beta3Client:
        return dataflow_v1beta3.MessagesV1Beta3Client(credentials=self.credentials)

    @cached_property
    def custom_jobs(self) -> aiplatform_v1.JobServiceClient:
        return self._vertex(aiplatform_v1.JobServiceClient)

    @cached_property
    def models(self) -> aiplatform_v1.ModelServiceClient:
        return self._vertex(aiplatform_v1.ModelServiceClient)

    @cached_property
    def endpoints(self) -> aiplatform_v1.EndpointServiceClient:
        return self._vertex(aiplatform_v1.EndpointServiceClient)

    @cached_property
    def predictions(self) -> aiplatform_v1.PredictionServiceClient:
        return self._vertex(aiplatform_v1.PredictionServiceClient)

    def _vertex(self, client: Any) -> Any:
        host = f"{self.settings.region}-aiplatform.googleapis.com"
        return client(credentials=self.credentials, client_options={"api_endpoint": host})
