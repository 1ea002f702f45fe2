"""The fakes keep Google's rules, as seen through Google's own clients."""

import datetime
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pyarrow as pa
import pytest
from google.api_core import exceptions as errors
from google.cloud import aiplatform_v1 as vertex
from google.cloud import bigquery, bigquery_storage_v1, storage
from google.cloud import dataflow_v1beta3 as dataflow
from upath import UPath

from tests.commands import eventually
from tests.fakes import namespace
from tests.fakes.cloud import FakeCloud, Image
from tests.fakes.loopback import only_loopback

JOB_IMAGE = "us-central1-docker.pkg.dev/demo-project/images/job:1"
SERVER_IMAGE = "us-central1-docker.pkg.dev/demo-project/images/server:1"
PARENT = "projects/demo-project/locations/us-central1"
MODEL, ENDPOINT = f"{PARENT}/models/weight", f"{PARENT}/endpoints/weight"
WHERE = {"project_id": "demo-project", "location": "us-central1"}
REGIONAL = {"client_options": {"api_endpoint": "us-central1-aiplatform.googleapis.com"}}

JOB = """
import json, sys, time
options = dict(word[2:].split("=", 1) for word in sys.argv[1:])
if options["output"] == "crash":
    sys.exit("no rows")
if options["output"] == "sleep":
    time.sleep(60)
import upath
upath.UPath(options["output"]).write_text(json.dumps(options))
"""
SERVER = """
import http.server, json, os, sys, urllib.parse, urllib.request
bucket, name = (os.environ["AIP_STORAGE_URI"][5:] + "/answer").split("/", 1)
path = f"/download/storage/v1/b/{bucket}/o/{urllib.parse.quote(name, '')}?alt=media"
answer = urllib.request.urlopen(os.environ["STORAGE_EMULATOR_HOST"] + path).read().decode()

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self, status=200, body=None):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
        if rows == ["bad"]:
            return self.do_GET(400, {"error": "bad row"})
        self.do_GET(200, {"predictions": [answer] * len(rows)})

http.server.HTTPServer((sys.argv[1], int(os.environ["AIP_HTTP_PORT"])), Handler).serve_forever()
"""


@pytest.fixture
def cloud(tmp_path):
    job, server, folder = tmp_path / "job.py", tmp_path / "server.py", Path(sys.executable).parent
    job.write_text(JOB)
    server.write_text(SERVER)
    images = {
        JOB_IMAGE: Image(folder, ["python", job], ["--output=crash"], flex_template_file=job),
        SERVER_IMAGE: Image(folder, ["python", server], ["0.0.0.0"]),
    }
    with FakeCloud(tmp_path, images) as cloud, cloud.in_process():
        yield cloud


def until(condition):
    eventually(condition, seconds=20, every=0.02)


def result(operation):
    until(operation.done)
    return operation.result()


def test_the_guard_stops_calls_before_they_reach_the_socket_layer(monkeypatch):
    # Stand-ins take the place of the real calls, so nothing is sent even if the guard is broken.
    reached = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port: reached.append(host))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: reached.append(to[0]))
    with only_loopback(), socket.socket() as client:
        with pytest.raises(OSError, match="only reach loopback"):
            socket.getaddrinfo("elsewhere.invalid", 80)
        with pytest.raises(OSError, match="only reach loopback"):
            client.connect(("192.0.2.1", 80))
        socket.getaddrinfo("localhost", 80)
        client.connect(("127.0.0.1", 80))
    assert reached == ["localhost", "127.0.0.1"]


def test_without_a_namespace_the_cloud_does_not_start(tmp_path, monkeypatch):
    monkeypatch.setattr(namespace.socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    with pytest.raises(pytest.skip.Exception, match="loopback alone"), FakeCloud(tmp_path, {}):
        pass
    assert list(tmp_path.iterdir()) == []


def test_the_proxy_forwards_to_no_other_server(cloud):
    proxy = urlsplit(cloud.env["https_proxy"])
    connection = http.client.HTTPConnection(proxy.hostname, proxy.port)
    connection.set_tunnel(proxy.hostname, proxy.port)
    with pytest.raises(OSError, match="403"):
        connection.connect()


def test_a_child_process_is_redirected_on_import(cloud):
    code = """
import socket, sys
assert "google.auth" not in sys.modules and socket.getaddrinfo.__name__ == "guarded"
import google.auth
from google.api_core import grpc_helpers
assert google.auth.default.__name__ == "anonymous_credentials"
assert grpc_helpers.create_channel.__name__ == "channel"
from google.cloud.dataflow_v1beta3 import JobsV1Beta3Client
JobsV1Beta3Client().list_jobs({"project_id": google.auth.default()[1]})
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | cloud.env, check=True)
    assert cloud.calls == ["ListJobs"]


def test_gcsfs_sees_the_backing_folder_as_objects(cloud, tmp_path):
    top = UPath("gs://demo-bucket/run")
    cloud.local_path("gs://demo-bucket/run/empty").mkdir(parents=True)
    cloud.local_path("gs://demo-bucket/run/by job").write_bytes(b"0123456789")
    large = os.urandom(700_000)
    with top.fs.open(f"{top}/a/large", "wb", block_size=2**18) as file:
        file.write(large[:300_000])
        file.write(large[300_000:])
    top.fs.pipe_file(f"{top}/a/small", b"\r\n\n\r")
    (top / "nothing").write_bytes(b"")
    top.fs.cp(f"{top}/a/small", f"{top}/copy")
    top.fs.mv(f"{top}/copy", f"{top}/moved")

    assert sorted(path.name for path in top.iterdir()) == ["a", "by job", "moved", "nothing"]
    assert sorted(path.name for path in top.glob("a/*")) == ["large", "small"]
    assert top.fs.cat_file(f"{top}/by job", 2, 5) == b"234"
    assert (top / "moved").read_bytes() == b"\r\n\n\r"
    assert not (top / "empty").exists()
    top.fs.get(f"{top}/a", str(tmp_path / "got"), recursive=True)
    assert (tmp_path / "got/large").read_bytes() == large
    top.fs.rm(str(top), recursive=True)
    assert top.fs.find("demo-bucket") == []


def test_only_one_writer_wins_a_generation(cloud):
    client = storage.Client()
    bucket = client.get_bucket("demo-bucket")
    assert bucket.location == "US-CENTRAL1"
    assert bucket.test_iam_permissions(["storage.objects.get"]) == ["storage.objects.get"]

    def claim(number):
        try:
            bucket.blob("lock").upload_from_string(str(number), if_generation_match=0)
        except errors.PreconditionFailed:
            return None
        return str(number)

    with ThreadPoolExecutor(6) as pool:
        [winner] = filter(None, pool.map(claim, range(6)))
    blob = bucket.get_blob("lock")
    assert blob.download_as_text() == winner
    assert blob.updated.timestamp() == pytest.approx(time.time(), abs=60)
    with pytest.raises(errors.PreconditionFailed):
        blob.delete(if_generation_match=blob.generation - 1)
    with client.batch():
        blob.delete(if_generation_match=blob.generation)
    assert list(bucket.list_blobs()) == []


def read_table(restriction, fields=("n",), parent="projects/demo-project"):
    client = bigquery_storage_v1.BigQueryReadClient()
    options = {"selected_fields": fields, "row_restriction": restriction}
    asked = {"table": "projects/p/datasets/d/tables/t", "data_format": "ARROW"}
    session = client.create_read_session(
        parent=parent, read_session=asked | {"read_options": options}
    )
    return [client.read_rows(stream.name).to_arrow() for stream in session.streams]


@pytest.mark.filterwarnings("ignore:Retrieving Arrow record batches:PendingDeprecationWarning")
def test_bigquery_applies_the_restriction(cloud):
    days = [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)]
    times = pa.array(
        [datetime.datetime(2020, 1, day.day, tzinfo=datetime.UTC) for day in days],
        pa.timestamp("s", "UTC"),
    )
    columns = {"n": [1, 2, 3, 4], "s": ["it's", "a AND b", None, "c"], "day": days, "at": times}
    cloud.bigquery.add_table("p.d.t", pa.table(columns | {"ok": [True, False, None, True]}))
    table = bigquery.Client().get_table("p.d.t")
    assert (table.num_rows, table.table_type, table.schema[2].field_type) == (4, "TABLE", "DATE")
    with pytest.raises(errors.NotFound):
        bigquery.Client().get_table("p.d.other")

    for restriction, wanted in {
        "": [1, 2, 3, 4],
        "`n` > 1.5 AND ok = TRUE": [4],
        r"s != 'it\'s' and S <> 'a AND b'": [4],
        "day >= '2020-01-02' AND `at` < '2020-01-03 00:00:00+00:00'": [2],
    }.items():
        assert sorted(pa.concat_tables(read_table(restriction))["n"].to_pylist()) == wanted
    assert read_table("n > 9") == []
    assert read_table("", ["day", "n"])[0].column_names == ["n", "day"]
    for restriction in [
        "n = '1'",
        "n = 1 OR n = 2",
        "s = 'it''s'",
        "day > 3",
        "n = 1 AND",
        "x = 1",
    ]:
        with pytest.raises(errors.InvalidArgument):
            read_table(restriction)
    with pytest.raises(errors.InvalidArgument):
        read_table("", ["x"])
    with pytest.raises(errors.PermissionDenied):
        read_table("", parent="projects/p")


def launch(name="job", parameters=None, image=JOB_IMAGE, **environment):
    metadata = {"name": "job", "parameters": [{"name": "output", "regexes": [r"\S+"]}]}
    parameter = {
        "job_name": name,
        "container_spec": {
            "image": image,
            "sdk_info": {"language": "PYTHON"},
            "metadata": metadata,
        },
        "parameters": {"output": "sleep"} if parameters is None else parameters,
        "environment": environment,
    }
    client = dataflow.FlexTemplatesServiceClient()
    return client.launch_flex_template(WHERE | {"launch_parameter": parameter}).job


@pytest.mark.parametrize(
    "mistake",
    [
        {"name": "Job_1"},
        {"parameters": {}},
        {"parameters": {"output": "a b"}},
        {"parameters": {"output": "a", "undeclared": "b"}},
        {"additional_user_labels": {"run": "manual__2027-01-01T00:00"}},
        {"temp_location": "/tmp"},
    ],
)
def test_dataflow_refuses_a_bad_launch(cloud, mistake):
    with pytest.raises(errors.InvalidArgument):
        launch(**mistake)


def test_dataflow_runs_the_launcher(cloud):
    cloud.dataflow.script("drain")
    launch("scripted")
    launch("no-graph", {"output": "gs://demo-bucket/options"}, max_workers=3)
    crashed = launch("crash", {"output": "crash"})
    launch("no-image", image="missing")
    launch("slow", additional_experiments=["max_workflow_runtime_walltime_seconds=1"])
    until(lambda: not cloud.active_jobs())

    jobs = dataflow.JobsV1Beta3Client().list_jobs(WHERE)
    states = [job.current_state.name.removeprefix("JOB_STATE_") for job in jobs]
    assert states == ["CANCELLED", "FAILED", "FAILED", "FAILED", "DRAINED"]
    options = json.loads(cloud.local_path("gs://demo-bucket/options").read_text())
    assert (options["runner"], options["max_num_workers"]) == ("DataflowRunner", "3")
    assert options["template_location"].startswith("gs://")
    request = WHERE | {"job_id": crashed.id, "minimum_importance": "JOB_MESSAGE_ERROR"}
    [message] = dataflow.MessagesV1Beta3Client().list_job_messages(request)
    assert "See console logs" in message.message_text
    [logs] = cloud.gcs.root.rglob(f"template_launches/{crashed.id}/console_logs")
    assert "no rows" in logs.read_text()


def test_a_lost_reply_leaves_a_job_to_find_and_cancel(cloud):
    client = dataflow.JobsV1Beta3Client()
    cloud.faults.lose_reply("LaunchFlexTemplate")
    with pytest.raises(errors.ServiceUnavailable):
        launch()
    with pytest.raises(errors.AlreadyExists):
        launch()
    cloud.faults.fail("ListJobs", grpc.StatusCode.INTERNAL)
    with pytest.raises(errors.InternalServerError):
        client.list_jobs(WHERE)
    [job] = client.list_jobs(WHERE | {"filter": "ACTIVE", "name": "job"})
    cancel = WHERE | {"job_id": job.id, "job": {"requested_state": "JOB_STATE_CANCELLED"}}
    until(lambda: cloud.dataflow.jobs[-1].current_state.name == "JOB_STATE_RUNNING")
    assert client.update_job(cancel).current_state.name == "JOB_STATE_CANCELLING"
    until(lambda: not cloud.active_jobs())
    with pytest.raises(errors.FailedPrecondition):
        client.update_job(cancel)
    assert launch().id != job.id


def test_custom_jobs_run_their_container(cloud):
    client = vertex.JobServiceClient(**REGIONAL)

    def create(label, *args, seconds=60):
        container = {"image_uri": JOB_IMAGE, "args": args}
        machine = {"machine_type": "n1-standard-4"}
        pool = {"replica_count": 1, "machine_spec": machine, "container_spec": container}
        spec = {"worker_pool_specs": [pool], "scheduling": {"timeout": {"seconds": seconds}}}
        job = {"display_name": "train", "labels": {"step": label}, "job_spec": spec}
        return client.create_custom_job(parent=PARENT, custom_job=job)

    good = create("good", "--output=gs://demo-bucket/$(CLOUD_ML_REGION)")
    create("default-command")
    create("slow", "--output=sleep", seconds=1)
    client.cancel_custom_job(name=create("unwanted", "--output=sleep").name)
    with pytest.raises(errors.InvalidArgument):
        create("Upper")
    until(lambda: not cloud.active_jobs())

    states = [job.state.name.removeprefix("JOB_STATE_") for job in cloud.vertex.jobs]
    assert states == ["SUCCEEDED", "FAILED", "CANCELLED", "CANCELLED"]
    assert cloud.local_path("gs://demo-bucket/us-central1").exists()
    [found] = client.list_custom_jobs({"parent": PARENT, "filter": 'labels.step="good"'})
    assert found.name == good.name
    assert found.name.startswith(f"projects/{cloud.project_number}/")
    result(client.delete_custom_job(name=good.name))
    with pytest.raises(errors.InvalidArgument, match="us-central1-aiplatform"):
        vertex.JobServiceClient().list_custom_jobs(parent=PARENT)


def upload(answer, container=None, **request):
    UPath("gs://demo-bucket/model/answer").write_text(answer)
    model = {
        "display_name": "weight",
        "artifact_uri": "gs://demo-bucket/model",
        "labels": {"run": answer},
        "container_spec": {"image_uri": SERVER_IMAGE} | (container or {}),
    }
    client = vertex.ModelServiceClient(**REGIONAL)
    return result(client.upload_model({"parent": PARENT, "model": model} | request))


def deploy(version, split, replicas=1):
    resources = {"machine_spec": {"machine_type": "n1-standard-2"}, "min_replica_count": replicas}
    deployed = {"id": version, "model": f"{MODEL}@{version}", "dedicated_resources": resources}
    client = vertex.EndpointServiceClient(**REGIONAL)
    return client.deploy_model(endpoint=ENDPOINT, deployed_model=deployed, traffic_split=split)


@pytest.fixture
def endpoints(cloud):
    upload("one", model_id="weight")
    upload("two", parent_model=MODEL)
    client = vertex.EndpointServiceClient(**REGIONAL)
    result(
        client.create_endpoint(parent=PARENT, endpoint={"display_name": "w"}, endpoint_id="weight")
    )
    return client


def test_the_registry_keeps_versions(endpoints):
    models = vertex.ModelServiceClient(**REGIONAL)
    with pytest.raises(errors.AlreadyExists):
        upload("again", model_id="weight")
    with pytest.raises(errors.InvalidArgument):
        upload("far", {"image_uri": SERVER_IMAGE.replace("us-central1", "us")})
    assert models.get_model(name=MODEL).version_id == "1"
    [second] = models.list_model_versions({"name": MODEL, "filter": "labels.run=two"})
    with pytest.raises(errors.FailedPrecondition):
        models.delete_model_version(name=f"{MODEL}@1")
    models.merge_version_aliases(name=second.name, version_aliases=["default"])
    result(models.delete_model_version(name=f"{MODEL}@1"))
    assert upload("three", parent_model=MODEL).model_version_id == "3"


def test_traffic_follows_the_split(cloud, endpoints):
    predictions = vertex.PredictionServiceClient(**REGIONAL)

    def predict(row="row"):
        return predictions.predict(endpoint=ENDPOINT, instances=[row])

    def set_split(split):
        endpoint = {"name": ENDPOINT, "traffic_split": split}
        endpoints.update_endpoint(endpoint=endpoint, update_mask={"paths": ["traffic_split"]})

    with cloud.vertex.hold_deployments():
        operation = deploy("1", {})
        assert not endpoints.get_endpoint(name=ENDPOINT).deployed_models
        listed = endpoints.list_operations({"name": ENDPOINT}).operations
        assert [each.done for each in listed] == [True, False]
    result(operation)
    with pytest.raises(errors.FailedPrecondition, match="traffic_split"):
        predict()
    result(deploy("2", {"0": 50, "1": 50}))
    replies = {(each.model_version_id, *each.predictions) for each in map(predict, "x" * 20)}
    assert replies == {("1", "one"), ("2", "two")}
    with pytest.raises(errors.InvalidArgument, match="bad row"):
        predict("bad")
    with pytest.raises(errors.FailedPrecondition, match="limit"):
        predict("x" * 1_600_000)
    with pytest.raises(errors.InvalidArgument):
        set_split({"2": 90})
    with pytest.raises(errors.FailedPrecondition):
        endpoints.undeploy_model(endpoint=ENDPOINT, deployed_model_id="1")
    with pytest.raises(errors.FailedPrecondition):
        vertex.ModelServiceClient(**REGIONAL).delete_model(name=MODEL)
    with pytest.raises(errors.FailedPrecondition):
        endpoints.delete_endpoint(name=ENDPOINT)

    set_split({"2": 100})
    containers = cloud.vertex.running_containers()
    for deployed in ("1", "2"):
        result(endpoints.undeploy_model(endpoint=ENDPOINT, deployed_model_id=deployed))
    assert not endpoints.get_endpoint(name=ENDPOINT).traffic_split
    until(lambda: [container.running for container in containers] == [False, False])
    result(endpoints.delete_endpoint(name=ENDPOINT))


def test_a_failed_deployment_changes_nothing(cloud, endpoints):
    with pytest.raises(errors.InvalidArgument):
        deploy("1", {"0": 100}, replicas=0)
    cloud.vertex.fail_next_deployment()
    with pytest.raises(errors.FailedPrecondition):
        result(deploy("1", {"0": 100}))
    upload("unreachable", {"args": ["127.0.0.1"]}, parent_model=MODEL)
    with pytest.raises(errors.FailedPrecondition, match="could not reach"):
        result(deploy("3", {"0": 100}))
    assert not endpoints.get_endpoint(name=ENDPOINT).deployed_models


def test_leaving_the_cloud_stops_its_processes(cloud, endpoints):
    result(deploy("1", {"0": 100}))
    launch()
    [container] = cloud.vertex.running_containers()
    cloud.__exit__()
    assert not container.running
    assert not cloud.active_jobs()
