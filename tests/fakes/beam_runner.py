"""Runs the graph of a Dataflow job, with a container for each worker.

Beam's FnApiRunner divides the graph into stages and holds the data between them. As on Dataflow,
a bundle counts only once it has succeeded, has four attempts, and outlives its worker.
"""

import contextlib
import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2, beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import fn_runner, worker_handlers

from .containers import Ending

ATTEMPTS = 4
HARNESS = ["python", "-m", "apache_beam.runners.worker.sdk_worker_main"]
PASSED_THROUGH = "\npassed through:\n==>\n    dist_proc/dax/workflow/worker/fnapi_service_impl.cc:1"
CONTAINER = "fake:env:container:v1"


class Ended(Exception):  # noqa: N818  It is not always an error.
    def __init__(self, ending):
        self.ending = ending


def _number(text):
    """The template holds every option's number as a float. Workers are given -1, not -1.0."""
    return int(number) if (number := float(text)).is_integer() else number


class Runner(fn_runner.FnApiRunner):
    def __init__(self, cloud, template, interruption):
        """`interruption` gives the job's Ending once it has been cancelled or is out of time."""
        super().__init__()
        self.cloud, self.interruption = cloud, interruption
        job = json.loads(cloud.local_path(template).read_text(), parse_float=_number)
        self.options = job["environment"]["sdkPipelineOptions"]
        self.workers, self.staged, self.turns = [], {}, itertools.count()
        self._num_workers = cloud.dataflow.workers
        self._provision_info.runner = self  # It is all that Beam passes on to a new worker.
        self._provision_info.for_environment = lambda _: self._provision_info

    def run_to_end(self):
        stored = self.cloud.local_path(self.options["options"]["pipelineUrl"])
        graph = beam_runner_api_pb2.Pipeline.FromString(stored.read_bytes())
        for environment in graph.components.environments.values():
            image = beam_runner_api_pb2.DockerPayload.FromString(environment.payload)
            if image.container_image not in self.cloud.images:
                return Ending("fail", output=f"Failed to pull the image {image.container_image}.")
            environment.urn = CONTAINER
            self.staged |= dict(map(self._download, environment.dependencies))
        try:
            self.run_via_runner_api(graph, PipelineOptions([]))
        except Ended as ended:
            return ended.ending
        return Ending("succeed")

    def _download(self, artifact):
        """Such as the launcher's pickled `__main__`, which each worker loads as it starts."""
        url = beam_runner_api_pb2.ArtifactUrlPayload.FromString(artifact.type_payload).url
        role = beam_runner_api_pb2.ArtifactStagingToRolePayload.FromString(artifact.role_payload)
        return f"staged/{role.staged_name}", self.cloud.local_path(url).read_bytes()

    def _get_bundle_manager(self, stage):
        return Stage(self, stage)


@worker_handlers.WorkerHandler.register_environment(CONTAINER, beam_runner_api_pb2.DockerPayload)
class Worker(worker_handlers.GrpcWorkerHandler):
    def __init__(self, payload, state, provision, server):
        super().__init__(state, provision, server)
        self._runner = provision.runner
        self._image = self._runner.cloud.images[payload.container_image]
        self._stack = contextlib.ExitStack()
        self._runner.workers.append(self)

    def start_worker(self):
        variables = {
            "WORKER_ID": self.worker_id,
            "CONTROL_API_SERVICE_DESCRIPTOR": f'url: "{self.control_address}"',
            "PIPELINE_OPTIONS": json.dumps(self._runner.options),
            "SEMI_PERSISTENT_DIRECTORY": ".",
        }
        containers = self._runner.cloud.containers
        running = containers.running(self._image, HARNESS, variables, self._runner.staged)
        self.container = self._stack.enter_context(running)

    def close(self):
        self.control_conn.push(worker_handlers.BeamFnControlServicer._DONE_MARKER)
        with contextlib.suppress(Exception):  # The channel raises again whatever broke it.
            self.data_conn.close()
        self._stack.close()

    def attempt(self, stage, inputs):
        """Run a bundle once. Gives the response, and the data for each of the stage's outputs."""
        if not self.container.running:
            self._replace()
        outputs = {name: [] for name in stage.stage_data_outputs}
        only_here = SimpleNamespace(
            worker_handlers=[self],
            split_managers=[],
            process_bundle_descriptor=stage.process_bundle_descriptor,
            get_buffer=lambda _, name: outputs[name],
        )
        manager = fn_runner.BundleManager(only_here)
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(manager.process_bundle, inputs, stage.stage_data_outputs, {}, {})
            while not wait([work], 0.05).done:
                if self._runner.interruption():
                    self.container.stop()
                if not self.container.running:
                    self._fail_requests()
        return work.result()[0], outputs

    def _replace(self):
        self.close()
        super().__init__(self.state, self.provision_info, self._grpc_server)  # for a new id
        self.start_worker()

    def _fail_requests(self):
        lost = f"The worker lost contact with the service.\n{self.container.last_output()}"
        for request in list(self.control_conn._futures_by_id.values()):
            request.set(beam_fn_api_pb2.InstructionResponse(error=lost))


class Stage:
    """In the place of Beam's BundleManager, which knows no second attempt."""

    def __init__(self, runner, stage):
        self._runner, self._stage = runner, stage
        self._workers = stage.worker_handlers

    def process_bundle(self, inputs, outputs, timers, timer_outputs):
        assert not timer_outputs, "The fake runs no timers."
        shares = zip(*(data.partition(len(self._workers)) for data in inputs.values()), strict=True)
        bundles = [dict(zip(inputs, share, strict=True)) for share in shares]
        bundles = [each for each in bundles if any(map(any, each.values()))] or bundles[:1]
        # Neighbouring stages go to different workers, so neither can rely on the other's disk.
        turn = next(self._runner.turns) % len(self._workers)
        workers = self._workers[turn:] + self._workers[:turn]
        if self._runner.cloud.dataflow.repeat_bundles:
            results = [self._repeatedly(workers, bundle) for bundle in bundles]
        else:
            with ThreadPoolExecutor(len(workers)) as threads:
                results = list(threads.map(self._until_done, workers, bundles))
        merged = beam_fn_api_pb2.InstructionResponse()
        for response, data in results:
            merged.MergeFrom(response)
            for name, pieces in data.items():
                for piece in pieces:
                    self._stage.get_buffer(outputs[name], name).append(piece)
        return merged, []

    def _repeatedly(self, workers, bundle):
        """On every worker at once, and then once more. Only one attempt's result counts."""
        with ThreadPoolExecutor(len(workers)) as threads:
            results = list(threads.map(self._until_done, workers, itertools.repeat(bundle)))
        results.append(self._until_done(workers[-1], bundle))
        return results[self._runner.cloud.dataflow.kept_attempt]

    def _until_done(self, worker, bundle):
        for _ in range(ATTEMPTS):
            if ending := self._runner.interruption():
                raise Ended(ending)
            try:
                return worker.attempt(self._stage, bundle)
            except Exception as error:
                failure = f"Error message from worker: generic::unknown: {error}{PASSED_THROUGH}"
                print(failure, file=sys.stderr)  # pytest shows it beside a failure
        raise Ended(self._runner.interruption() or Ending("fail", output=failure))
