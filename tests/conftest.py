import gc
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import babyweight  # noqa: F401  It configures TensorFlow, which some tests import first.
from tests.fakes.loopback import refuse_remote_sockets
from tests.fakes.namespace import isolate

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

_REAL_DATA = os.environ.get("BABYWEIGHT_TEST_DATA")

# Those that take about a minute or more, the longest first.
SLOW_FILES = (
    *("cloud/test_cloud_dag.py", "feed/test_replay.py", "release/test_decisions.py"),
    *("dags/test_local_dags.py", "release/test_interruptions.py", "release/test_standby.py"),
    *("drafting/test_own_table.py", "dags/test_marking_and_clearing.py"),
    *("release/test_sequences.py", "monitoring/test_alerts.py", "cloud/test_runner_faults.py"),
    *("cloud/test_trial.py", "scoring/test_scoring.py", "release/test_recovery.py"),
    *("preprocessing/test_standalone.py", "cloud/test_two_problems.py"),
    *("test_adding_a_feature.py", "preprocessing/test_pipeline.py"),
)


def pytest_configure(config):
    # xdist would start with the files that have the most tests, which are the quickest.
    config.option.loadscopereorder = False
    if config.option.markexpr != "packaging":  # pip needs its index
        isolate()
    for name in [name for name in os.environ if name.startswith(("BABYWEIGHT_", "AIRFLOW"))]:
        if name != "BABYWEIGHT_TEST_DATA":
            del os.environ[name]
    os.environ["BABYWEIGHT_CONFIG"] = os.devnull  # Not the developer's babyweight.toml.
    os.environ["NO_GCE_CHECK"] = "true"
    refuse_remote_sockets()
    gc.set_threshold(100_000)  # As the command does: TensorFlow makes millions of lasting objects.


def pytest_collection_modifyitems(config, items):
    """In parallel, slow files go first, so that no process is left with one at the end."""
    if hasattr(config, "workerinput"):
        rank = {Path(__file__).parent / name: place for place, name in enumerate(SLOW_FILES)}
        items.sort(key=lambda item: rank.get(item.path, len(rank)))


@pytest.fixture(scope="session")
def real_data_if_any():
    return Path(_REAL_DATA).absolute() if _REAL_DATA else None


@pytest.fixture(scope="session")
def real_data(real_data_if_any):
    return real_data_if_any or pytest.skip("BABYWEIGHT_TEST_DATA is not set")


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    """Really trained models, made once and shared between test processes."""
    from tests.shelf import Shelf

    base = tmp_path_factory.getbasetemp()
    shelf = Shelf((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shelf")
    with FileLock(f"{shelf.folder}.lock"):
        shelf.fill()
    return shelf


@pytest.fixture(scope="session")
def model(shelf):
    from babyweight.serving.model import Model

    return Model(shelf.folder / "good")


@pytest.fixture
def trained(shelf, tmp_path):
    """A copy of a preprocessed, trained and validated run, free to damage."""
    from babyweight.storage import locate

    return locate(shutil.copytree(shelf.folder / "good", tmp_path / "run"))


@pytest.fixture
def cloud(tmp_path):
    from tests.cloud.project import demo_project

    with demo_project(tmp_path / "cloud") as cloud:
        yield cloud


@pytest.fixture(params=["local", "gcp"])
def site(request, shelf, tmp_path):
    """An empty home, on each platform in turn."""
    from tests.site import Site

    cloud = request.getfixturevalue("cloud") if request.param == "gcp" else None
    return Site(shelf, tmp_path, cloud)


@pytest.fixture
def local_site(shelf, tmp_path):
    from tests.site import Site

    return Site(shelf, tmp_path, None)


@pytest.fixture
def cloud_site(shelf, tmp_path, cloud):
    from tests.site import Site

    return Site(shelf, tmp_path, cloud)
