"""The Vertex AI endpoint. A deployment's display name is its run.

A run is deployed twice for a while if its first deployment is broken, or arrived unnoticed.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google.api_core import exceptions, retry
from google.cloud import aiplatform_v1 as api
from google.protobuf.field_mask_pb2 import FieldMask

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.gcp.clients import (
    ONCE,
    OPERATION_SECONDS,
    REPEATABLE,
    TRANSIENT_ERRORS,
    Clients,
    await_operation,
)
from babyweight.platforms.gcp.names import Names
from babyweight.platforms.gcp.registry import ModelRegistry
from babyweight.platforms.interface import Answer, Ask, NoAnswerError
from babyweight.runs.home import RUN_ID
from babyweight.settings import Settings

# An endpoint refuses requests until its first split has taken effect.
_PREDICTING = REPEATABLE | {
    "retry": REPEATABLE["retry"].with_predicate(
        retry.if_exception_type(*TRANSIENT_ERRORS, exceptions.FailedPrecondition)
    )
}
_PREDICTING_ONCE = {"timeout": 20}

log = logging.getLogger(__name__)


class VertexEndpoint:
    def __init__(self, settings: Settings, clients: Clients, registry: ModelRegistry) -> None:
        self._settings = settings
        self._clients = clients
        self._registry = registry
        self._names = Names(settings)
        self.propagation_seconds = 5 * settings.drain_seconds

    def exists(self) -> bool:
        return bool(self._read().name)

    def traffic(self) -> dict[str, int]:
        endpoint = self._read()
        # A deployment that the split leaves out is still there, and still billed.
        deployed = _by_run(endpoint)
        return {run: endpoint.traffic_split.get(model.id, 0) for run, model in deployed.items()}

    def runs_by_deployment(self) -> dict[str, str]:
        return {model.id: model.display_name for model in self._read().deployed_models}

    def deploy(self, run: str) -> None:
        if (deployed := _by_run(self._read()).get(run)) and _is_ready(deployed):
            return
        version = self._registry.register(run)
        if not self.exists():
            self._create()
        self._log_requests()
        try:
            self._deploy_version(run, version)
        except exceptions.ResourceExhausted as error:
            idle = [other for other, share in self.traffic().items() if not share]
            if not idle:
                raise
            log.warning("The standby has to make room: %s", error.message)
            for other in idle:
                self.undeploy(other)
            self._deploy_version(run, version)

    def route(self, traffic: dict[str, int]) -> None:
        deployed = _by_run(self._read())
        if not deployed:
            return
        split = {deployed[run].id: share for run, share in traffic.items()}
        self._update(traffic_split=split)
        if len(traffic) == 1:
            self._registry.make_default(deployed[next(iter(traffic))].model_version_id)

    def undeploy(self, run: str) -> None:
        time.sleep(self._settings.drain_seconds)  # For the new split to reach every front end.
        for model in self._read().deployed_models:
            if model.display_name == run:
                self._remove(model)

    def unregister(self, run: str) -> None:
        self._registry.unregister(run)

    def delete(self) -> None:
        self.route({})
        for run in self.traffic():
            self.undeploy(run)
        await_operation(self._clients.endpoints.delete_endpoint(name=self._names.endpoint, **ONCE))

    def settle(self) -> None:
        deadline = time.monotonic() + OPERATION_SECONDS
        while self.exists() and self._busy():
            if time.monotonic() > deadline:
                raise BabyweightError(f"An earlier change to {self._names.endpoint} has not ended.")
            log.info("Waiting for an earlier change to the endpoint")
            time.sleep(self._settings.poll_seconds)
        self._remove_duplicates()

    @contextmanager
    def connect(self, retrying: bool = True) -> Iterator[Ask]:
        runs = self.runs_by_deployment()
        options: dict[str, Any] = _PREDICTING if retrying else _PREDICTING_ONCE

        def ask(
            instances: list[dict[str, Any]], parameters: dict[str, float] | None = None
        ) -> Answer:
            request: Any = api.PredictRequest(endpoint=self._names.endpoint)
            if parameters:
                request.parameters = parameters
            request.instances.extend(instances)
            try:
                reply: Any = self._clients.predictions.predict(request, **options)
            except (exceptions.BadRequest, *TRANSIENT_ERRORS) as error:
                raise NoAnswerError(str(error)) from None
            return Answer(runs.get(reply.deployed_model_id, ""), list(map(dict, reply.predictions)))

        yield ask

    def operations(self) -> Iterator[Any]:
        request = {"name": self._names.endpoint}
        while True:
            page = self._clients.endpoints.list_operations(request, **REPEATABLE)
            yield from page.operations
            if not page.next_page_token:
                return
            request["page_token"] = page.next_page_token

    def _read(self) -> api.Endpoint:
        try:
            return self._clients.endpoints.get_endpoint(name=self._names.endpoint, **REPEATABLE)
        except exceptions.NotFound:
            return api.Endpoint()

    def _create(self) -> None:
        name, names = self._settings.deployment, self._names
        endpoint = api.Endpoint(display_name=name, labels=names.labels())
        request = {"parent": names.parent, "endpoint": endpoint, "endpoint_id": name}
        await_operation(self._clients.endpoints.create_endpoint(request, **ONCE))

    def _update(self, **fields: Any) -> None:
        self._clients.endpoints.update_endpoint(
            endpoint=api.Endpoint(name=self._names.endpoint, **fields),
            update_mask=FieldMask(paths=list(fields)),
            **REPEATABLE,
        )

    def _log_requests(self) -> None:
        """Follow the setting. Given only the project, Vertex AI makes the BigQuery table."""
        share = self._settings.request_log_share
        config = self._read().predict_request_response_logging_config
        if share == (config.sampling_rate if config.enabled else 0):
            return
        config.enabled, config.sampling_rate = bool(share), share or config.sampling_rate
        destination = config.bigquery_destination.output_uri or f"bq://{self._settings.project}"
        config.bigquery_destination = api.BigQueryDestination(output_uri=destination)
        try:
            self._update(predict_request_response_logging_config=config)
        except exceptions.GoogleAPIError as error:  # It must not stand in a rollback's way.
            log.warning("The endpoint does not follow request_log_share: %s", error)

    def _deploy_version(self, run: str, version: str) -> None:
        settings = self._settings
        model = api.DeployedModel(
            model=version,
            display_name=run,
            # By default, Vertex AI's own account: it reads the model, and nothing in the project.
            service_account=settings.serving_account,
            dedicated_resources=api.DedicatedResources(
                machine_spec=api.MachineSpec(machine_type=settings.serving_machine),
                min_replica_count=settings.min_replicas,
                max_replica_count=settings.max_replicas,
            ),
        )
        # With no split given, a deployment that outlives this process gets no traffic.
        request = {"endpoint": self._names.endpoint, "deployed_model": model}
        deploying = self._clients.endpoints.deploy_model(request, **ONCE)
        self._registry.attach_evaluation(run, version)
        await_operation(deploying)

    def _remove(self, model: api.DeployedModel) -> None:
        request = {"endpoint": self._names.endpoint, "deployed_model_id": model.id}
        await_operation(self._clients.endpoints.undeploy_model(request, **ONCE))

    def _remove_duplicates(self) -> None:
        endpoint = self._read()
        in_use = {model.id for model in _by_run(endpoint).values()}
        for model in (model for model in endpoint.deployed_models if model.id not in in_use):
            try:
                self._remove(model)
            except exceptions.GoogleAPIError as error:
                log.warning("%s is still deployed twice: %s", model.display_name, error)

    def _busy(self) -> bool:
        try:
            return not all(operation.done for operation in self.operations())
        except exceptions.GoogleAPIError as error:
            # A deployment that ends unnoticed gets no traffic, and a later run removes it.
            log.warning("Going on without the list of the endpoint's operations: %s", error)
            return False


def _is_ready(model: api.DeployedModel) -> bool:
    """Whether Vertex AI reports an available replica. With no report, it counts as ready."""
    return "status" not in model or model.status.available_replica_count > 0


def _by_run(endpoint: api.Endpoint) -> dict[str, api.DeployedModel]:
    for model in endpoint.deployed_models:
        if not RUN_ID.fullmatch(model.display_name):
            raise UserError(
                f"{endpoint.name} serves {model.display_name!r}, which babyweight did not deploy. "
                "Undeploy it, or choose another BABYWEIGHT_NAME."
            )
    # Of a run's deployments, the one that has traffic, or else the newest.
    ranked = sorted(
        endpoint.deployed_models,
        key=lambda model: (endpoint.traffic_split.get(model.id, 0), model.create_time),
    )
    return {model.display_name: model for model in ranked}
