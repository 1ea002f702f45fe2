"""Cloud Storage, BigQuery, Dataflow and Vertex AI on loopback, for the real clients.

with FakeCloud(tmp_path, {"us-central1-docker.pkg.dev/p/r/ml:1": Image(...)}) as cloud:
    subprocess.run(command, env=os.environ | cloud.env)
    with cloud.in_process():
        ...

Outside a network namespace that has loopback alone, entering it skips the test.
"""

import contextlib
import json
import os
import threading
from pathlib import Path
from unittest import mock

import pytest
from google.api_core.future import polling

from . import redirect
from .bigquery import BigQuery
from .containers import Containers, Image
from .dataflow import Dataflow
from .faults import Faults
from .gcs import Storage
from .loopback import only_loopback
from .namespace import why_not_isolated
from .rules import PROJECT_NUMBER
from .servers import Router, serve_grpc, serve_http
from .setup_services import ArtifactRegistry, Iam, Policies
from .vertex import Vertex

__all__ = ["FakeCloud", "Image"]


class FakeCloud:
    def __init__(
        self, root, images, project="demo-project", region="us-central1", bucket="demo-bucket"
    ):
        self.root, self.images = Path(root).absolute(), images
        self.project, self.region, self.bucket = project, region, bucket
        self.certificate = self.root / "authority.pem"
        self.project_number = PROJECT_NUMBER
        self.lock = threading.RLock()
        self.faults = Faults()
        self.calls = self.faults.calls  # every method called, by name
        self.containers = Containers(self)
        self.gcs = Storage(self)
        self.bigquery = BigQuery(self)
        self.dataflow = Dataflow(self)
        self.vertex = Vertex(self)
        self.iam = Iam()
        self.policies = Policies(self)
        self.router = Router([self.policies, self.gcs, self.bigquery], self.faults)

    def __enter__(self):
        if reason := why_not_isolated():
            pytest.skip(reason)
        self.local_path(f"gs://{self.bucket}").mkdir(parents=True, exist_ok=True)
        (self.root / "gcloud").mkdir(exist_ok=True)
        services = [self.bigquery, self.dataflow, *self.vertex.services]
        services += [ArtifactRegistry(self), self.iam, self.policies]
        with contextlib.ExitStack() as stack:
            stack.callback(self.containers.close)  # last, when no request can start a process
            url = stack.enter_context(serve_http(self.router, self.certificate))
            address = stack.enter_context(serve_grpc(services, self.faults, self.lock))
            self.env = self._environment(url, address)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def local_path(self, uri):
        return self.gcs.local_path(uri)

    def active_jobs(self):
        """The Dataflow and custom jobs that would still be costing money."""
        with self.lock:
            return self.dataflow.active_jobs() + self.vertex.training.active()

    @contextlib.contextmanager
    def in_process(self):
        """Do to this process what `env` does to a child."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, self.env))
            stack.enter_context(only_loopback())
            for module, (name, replacement) in redirect.PATCHES.items():
                stack.enter_context(mock.patch(f"{module}.{name}", replacement))
            stack.enter_context(_frequent_polling())
            stack.enter_context(_plain_gcsfs(json.loads(self.env["FSSPEC_GS"])))
            yield self

    def _environment(self, url, address):
        connection = {
            "conn_type": "google_cloud_platform",
            "extra": {"is_anonymous": True, "project": self.project},
        }
        # gcsfs deletes in batches, as it does in production, only under Google's host name.
        gcsfs = {"endpoint_url": "http://storage.googleapis.com", "session_kwargs": {"proxy": url}}
        return {
            "FSSPEC_GS": json.dumps(gcsfs),
            # TensorFlow knows no emulator. Given a token, it asks no metadata server.
            "https_proxy": url,
            "CURL_CA_BUNDLE": str(self.certificate),
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "anonymous",
            "STORAGE_EMULATOR_HOST": url,
            "BIGQUERY_EMULATOR_HOST": url,
            "NO_GCE_CHECK": "true",  # google-auth and gcsfs ignore "True"
            "CLOUDSDK_CONFIG": str(self.root / "gcloud"),
            "GOOGLE_APPLICATION_CREDENTIALS": "",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # it asks for a bucket's type over gRPC
            "GCSFS_NO_TELEMETRY": "true",  # it can probe the metadata server
            "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": json.dumps(connection),
            "PYTHONPATH": str(Path(__file__).absolute().with_name("startup")),
            "no_proxy": "127.0.0.1,localhost",
            redirect.ADDRESS: address,
            redirect.PROJECT: self.project,
        }


@contextlib.contextmanager
def _plain_gcsfs(options):
    # gcsfs picks its class and options on import, which may come before the variables.
    from fsspec.config import conf
    from fsspec.registry import _registry
    from gcsfs.core import GCSFileSystem

    with (
        mock.patch("gcsfs.GCSFileSystem", GCSFileSystem),
        mock.patch.dict(_registry, gs=GCSFileSystem, gcs=GCSFileSystem),
        mock.patch.dict(conf, gs=options),
    ):
        # A cached instance remembers the listings of another cloud.
        GCSFileSystem.clear_instance_cache()
        try:
            yield
        finally:
            GCSFileSystem.clear_instance_cache()


def _frequent_polling():
    """Google's clients wait up to 20 seconds between polls of an operation. These are brief."""
    frequent = polling.DEFAULT_POLLING.with_delay(initial=0.05, maximum=0.3)
    return mock.patch.object(polling, "DEFAULT_POLLING", frequent)
