"""Vertex AI endpoints: deployment really starts the server, and Predict really calls it."""

import dataclasses
import json
import random
import threading

from google.api_core import exceptions
from google.api_core.exceptions import AlreadyExists, FailedPrecondition, NotFound
from google.cloud.aiplatform_v1 import types
from google.longrunning.operations_pb2 import Operation
from google.protobuf import json_format

from . import rules
from .rules import now, require
from .servers import clone, raw, rpc
from .vertex_base import VertexService, new_id
from .vertex_replica import Replica

SERVICE = "google.cloud.aiplatform.v1.EndpointService"
ENDPOINT_ID = r"([a-z]([a-z0-9-]{0,61}[a-z0-9])?|[1-9][0-9]{0,8})?"
LOGGING = "predict_request_response_logging_config"
UPDATABLE = {"display_name", "description", "labels", "traffic_split", LOGGING}
MAX_BYTES = 1_500_000


@dataclasses.dataclass(eq=False)
class Deployment:
    endpoint: types.Endpoint
    deployed: types.DeployedModel
    model: types.Model
    replica: Replica
    operation: Operation
    undeployed: threading.Event = dataclasses.field(default_factory=threading.Event)


class Endpoints(VertexService):
    def __init__(self, cloud):
        super().__init__(cloud)
        self.endpoints = []
        self.deployments = []  # serving, or on the way there
        self.failures = 0
        self.held = False
        self.reports_status = True
        self.replica_quota = 100  # It counts each deployment's maximum.
        self.next_to_answer = []  # the runs whose models get the next requests, despite the split
        self._random = random.Random(0)

    def deployments_of(self, model):
        return [each for each in self.deployments if each.model is model]

    @rpc(SERVICE, types.CreateEndpointRequest)
    def create_endpoint(self, request):
        endpoint, parent = request.endpoint, self.canonical(request.parent)
        rules.check_format("endpoint_id", request.endpoint_id, ENDPOINT_ID)
        rules.check_display_name(endpoint.display_name)
        rules.check_labels(endpoint.labels)
        _check_split(endpoint.traffic_split, set())
        endpoint.name = f"{parent}/endpoints/{request.endpoint_id or new_id()}"
        taken = any(other.name == endpoint.name for other in self.endpoints)
        require(not taken, f"{endpoint.name} already exists.", AlreadyExists)
        endpoint.create_time = now()
        _touch(endpoint)
        self.endpoints.append(endpoint)
        metadata = types.CreateEndpointOperationMetadata()
        return self.cloud.vertex.operations.brief(endpoint.name, metadata, endpoint)

    @rpc(SERVICE, types.GetEndpointRequest)
    def get_endpoint(self, request):
        reply = clone(self._endpoint(request.name))
        replicas = {each.deployed.id: each.replica for each in self.deployments}
        for deployed in reply.deployed_models if self.reports_status else ():
            up = replicas[deployed.id].container.running
            count = deployed.dedicated_resources.min_replica_count if up else 0
            deployed.status = {"available_replica_count": count, "last_update_time": now()}
        return reply

    @rpc(SERVICE, types.UpdateEndpointRequest)
    def update_endpoint(self, request):
        new, mask = request.endpoint, raw(request).update_mask
        endpoint = self._endpoint(new.name)
        require(mask.paths and set(mask.paths) <= UPDATABLE, f"The mask must be of {UPDATABLE}.")
        require(new.etag in ("", endpoint.etag), "The etag is out of date.", exceptions.Aborted)
        if "traffic_split" in mask.paths:
            _check_split(new.traffic_split, _ids(endpoint))
        if "display_name" in mask.paths:
            rules.check_display_name(new.display_name)
        if (logging := getattr(new, LOGGING)).enabled:
            require(0 < logging.sampling_rate <= 1, "sampling_rate must be in (0, 1].")
            rules.check_format("output_uri", logging.bigquery_destination.output_uri, r"bq://.+")
        rules.check_labels(new.labels)
        mask.MergeMessage(
            raw(new), raw(endpoint), replace_message_field=True, replace_repeated_field=True
        )
        _touch(endpoint)
        return endpoint

    @rpc(SERVICE, types.DeleteEndpointRequest)
    def delete_endpoint(self, request):
        endpoint = self._endpoint(request.name)
        if self._deployments(endpoint):
            raise FailedPrecondition("The endpoint has deployed or being-deployed models.")
        self.endpoints.remove(endpoint)
        return self.cloud.vertex.operations.brief(self.parent, types.DeleteOperationMetadata())

    @rpc(SERVICE, types.DeployModelRequest)
    def deploy_model(self, request):
        endpoint, deployed = self._endpoint(request.endpoint), request.deployed_model
        model = self.cloud.vertex.registry.version(deployed.model)
        deployed.id = deployed.id or new_id()
        deployed.model, deployed.model_version_id = model.name, model.version_id
        deployed.display_name = deployed.display_name or model.display_name
        _check_deployed_model(deployed)
        if deployed.id in self._deployments(endpoint):
            raise AlreadyExists(f"The endpoint already has a deployed model {deployed.id}.")
        wanted = [deployed, *(each.deployed for each in self.deployments)]
        if sum(each.dedicated_resources.max_replica_count for each in wanted) > self.replica_quota:
            raise exceptions.ResourceExhausted("CustomModelServingCPUsPerProjectPerRegion")
        _check_split(request.traffic_split, _ids(endpoint) | {"0"})
        split = {deployed.id if key == "0" else key: n for key, n in request.traffic_split.items()}

        metadata = types.DeployModelOperationMetadata(generic_metadata={"create_time": now()})
        operation = self.cloud.vertex.operations.start(endpoint.name, metadata)
        replica = Replica(self.cloud, model, endpoint.name.rpartition("/")[2], deployed.id)
        deployment = Deployment(endpoint, deployed, model, replica, operation)
        self.deployments.append(deployment)
        doomed, self.failures = self.failures > 0, max(self.failures - 1, 0)
        self.cloud.containers.background(self._lifecycle, deployment, split, doomed)
        return operation

    @rpc(SERVICE, types.UndeployModelRequest)
    def undeploy_model(self, request):
        endpoint, leaving = self._endpoint(request.endpoint), request.deployed_model_id
        require(leaving in _ids(endpoint), f"No deployed model {leaving!r}.", NotFound)
        staying = _ids(endpoint) - {leaving}
        split = dict(request.traffic_split or endpoint.traffic_split) if staying else {}
        require(not split.pop(leaving, 0), f"{leaving} still has traffic.", FailedPrecondition)
        _check_split(split, staying)
        deployment = self._deployments(endpoint)[leaving]
        self.deployments.remove(deployment)
        deployment.undeployed.set()
        del raw(endpoint).deployed_models[[m.id for m in endpoint.deployed_models].index(leaving)]
        _touch(endpoint, split)
        metadata, response = types.UndeployModelOperationMetadata(), types.UndeployModelResponse()
        return self.cloud.vertex.operations.brief(endpoint.name, metadata, response)

    @rpc("google.cloud.aiplatform.v1.PredictionService", types.PredictRequest, locked=False)
    def predict(self, request):
        with self.cloud.lock:
            endpoint = self._endpoint(request.endpoint)
            split = sorted(endpoint.traffic_split.items())
            require(split, "The endpoint's traffic_split is not set.", FailedPrecondition)
            [chosen] = self._random.choices(*zip(*split, strict=True))
            if self.next_to_answer:
                run = self.next_to_answer.pop(0)
                [chosen] = [m.id for m in endpoint.deployed_models if m.display_name == run]
            deployment = self._deployments(endpoint)[chosen]
        with self.cloud.vertex.monitoring.counting(endpoint, chosen):
            answer = _forward(deployment.replica, raw(request))
        reply = types.PredictResponse(
            deployed_model_id=chosen,
            model=deployment.model.name,
            model_version_id=deployment.model.version_id,
            model_display_name=deployment.model.display_name,
        )
        kept = {key: answer[key] for key in ("predictions", "metadata") if key in answer}
        return json_format.ParseDict(kept, raw(reply))

    def _endpoint(self, name):
        return self.find(self.endpoints, name, "endpoints")

    def _deployments(self, endpoint):
        return {each.deployed.id: each for each in self.deployments if each.endpoint is endpoint}

    def _lifecycle(self, deployment, split, doomed):
        containers = self.cloud.containers
        containers.pause()
        while self.held and not containers.closing.is_set():
            containers.pause(0.02)
        try:
            require(not doomed, "Model server exited unexpectedly.", FailedPrecondition)
            with deployment.replica.healthy():
                self._admit(deployment, split)
                while not (deployment.undeployed.wait(0.05) or containers.closing.is_set()):
                    pass
        except Exception as error:  # whatever it is, the operation must end
            known = isinstance(error, exceptions.GoogleAPICallError)
            reported = error if known else FailedPrecondition(f"Model server failed: {error!r}")
            with self.cloud.lock:
                self.deployments.remove(deployment)
                self.cloud.vertex.operations.finish(deployment.operation, error=reported)

    def _admit(self, deployment, split):
        endpoint, deployed = deployment.endpoint, deployment.deployed
        with self.cloud.lock:
            _check_split(split, _ids(endpoint) | {deployed.id})  # a model may have left meanwhile
            deployed.create_time = now()
            endpoint.deployed_models.append(deployed)
            _touch(endpoint, split or None)
            response = types.DeployModelResponse(deployed_model={"id": deployed.id})
            self.cloud.vertex.operations.finish(deployment.operation, response)


def _ids(endpoint):
    return {deployed.id for deployed in endpoint.deployed_models}


def _touch(endpoint, split=None):
    endpoint.etag, endpoint.update_time = new_id(), now()
    if split is not None:
        endpoint.traffic_split = split


def _check_split(split, ids):
    require(set(split) <= ids, f"The split names {sorted(set(split) - ids)}: not deployed.")
    shares = list(split.values())
    whole = not shares or (sum(shares) == 100 and min(shares) >= 0)
    require(whole, f"The traffic split {dict(split)} must add up to 100.")


def _check_deployed_model(deployed):
    rules.check_format("Deployed model id", deployed.id, r"[0-9]{1,10}")
    rules.check_display_name(deployed.display_name)
    rules.check_format("service_account", deployed.service_account, r"(.+@.+)?")
    resources = deployed.dedicated_resources
    require(resources.machine_spec.machine_type, "dedicated_resources needs a machine_type.")
    least = resources.min_replica_count
    require(least >= 1, "min_replica_count must be at least 1.")
    resources.max_replica_count = resources.max_replica_count or least
    require(resources.max_replica_count >= least, "max_replica_count is below the minimum.")


def _forward(replica, request):
    require(request.instances, "instances is required.")
    payload = {"instances": [_plain(instance) for instance in request.instances]}
    if request.HasField("parameters"):
        payload["parameters"] = _plain(request.parameters)
    try:
        body = json.dumps(payload, allow_nan=False, separators=(",", ":")).encode()
    except ValueError:
        raise exceptions.InvalidArgument("NaN and infinity cannot be sent as JSON.") from None
    require(len(body) <= MAX_BYTES, "The request exceeds the limit of 1.5 MB.", FailedPrecondition)
    try:
        status, answer = replica.call("POST", replica.predict_route, body)
    except OSError as error:
        raise exceptions.ServiceUnavailable(f"The model server is down: {error}") from None
    if status != 200:
        error = exceptions.InvalidArgument if status < 500 else exceptions.InternalServerError
        raise error(answer.decode(errors="replace")[:2000])
    require(len(answer) <= MAX_BYTES, "The reply exceeds the limit of 1.5 MB.", FailedPrecondition)
    answer = json.loads(answer)
    require("predictions" in answer, "The reply has no predictions.", FailedPrecondition)
    return answer


def _plain(value):
    """Unlike json_format, leaves 35 as 35.0: a protobuf Value has no integers."""
    kind = value.WhichOneof("kind")
    if kind == "struct_value":
        return {key: _plain(item) for key, item in value.struct_value.fields.items()}
    if kind == "list_value":
        return [_plain(item) for item in value.list_value.values]
    return None if kind in (None, "null_value") else getattr(value, kind)
