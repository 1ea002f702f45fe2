"""What gets a project ready: the accounts' rights, the images and the bundle."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from babyweight.code_version import code_version
from babyweight.errors import UserError
from babyweight.platforms.gcp.clients import Clients
from babyweight.platforms.gcp.rights import Rights
from tests.cloud.project import NAMES, PLACE
from tests.commands import ROOT, as_variables, make_bundle


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return make_bundle(tmp_path_factory.mktemp("bundle"))


def python_in(folder, code, python=sys.executable):
    return subprocess.check_output([python, "-B", "-c", code], cwd=folder, text=True).strip()


def version_in(folder):
    return python_in(folder, "from babyweight.code_version import *; print(code_version())")


def test_doctor_checks_each_accounts_own_rights(cloud):
    airflow, jobs = (f"serviceAccount:{NAMES.account(name)}" for name in ("airflow", "jobs"))
    cloud.iam.accounts.add(NAMES.account("airflow"))
    cloud.iam.granted.add(("roles/iam.serviceAccountUser", airflow))
    as_infra_grants = Rights(NAMES, Clients(NAMES.settings))
    as_infra_grants.check_airflow()
    as_infra_grants.check_jobs()

    cloud.iam.granted.clear()
    cloud.policies.project.remove(("roles/compute.viewer", airflow))
    cloud.policies.bucket.remove(("roles/storage.objectAdmin", jobs))
    rights = Rights(NAMES, Clients(NAMES.settings))
    with pytest.raises(UserError, match=r"lacks compute.machineTypes.get, iam.\w+.actAs, unless"):
        rights.check_airflow()
    with pytest.raises(UserError, match=r"babyweight-jobs@.* lacks storage.objects.delete, unless"):
        rights.check_jobs()


def test_whatever_goes_into_an_image_changes_its_tag(bundle, tmp_path):
    assert version_in(bundle / "dags") == version_in(bundle / "plugins") == code_version()
    for folder in ("babyweight", "docker"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    paths = list(tmp_path.glob("docker/*Dockerfile"))
    dockerfiles = "".join(path.read_text() for path in paths)
    paths += [tmp_path / name for name in re.findall(r"COPY (docker/\S+)", dockerfiles)]
    paths.append(tmp_path / "babyweight/serving/app.py")
    assert {"ml.Dockerfile", "serving.txt"} <= {path.name for path in paths}

    versions = {version_in(tmp_path)}
    for path in paths:
        with path.open("a") as file:
            file.write("# Changed\n")
        versions.add(version_in(tmp_path))
    assert len(versions) == 1 + len(paths)
    assert ":latest" not in dockerfiles


def test_airflow_runs_no_file_of_the_packages_under_either_syntax(bundle):
    code = """
import os
from airflow._shared.module_loading.file_discovery import find_path_from_directory as find
for syntax in ("glob", "regexp"):
    paths = [path for top in ("dags", "plugins") for path in find(top, ".airflowignore", syntax)]
    print(*sorted(os.path.relpath(path) for path in paths if path.endswith(".py")))
"""
    output = python_in(bundle, code, ROOT / ".venv/airflow/bin/python")
    dags = sorted(f"dags/{path.name}" for path in ROOT.glob("dags/*.py"))
    found = [line.split() for line in output.splitlines() if line.startswith("dags/")]
    assert found == 2 * [[*dags, "plugins/babyweight_airflow/plugin.py"]]
    assert python_in(bundle / "dags", "import babyweight.__main__") == ""


def test_the_build_is_not_forced_into_the_jobs_region(tmp_path):
    gcloud = tmp_path / "gcloud"
    gcloud.write_text('#!/bin/sh\necho "$@"\n')
    gcloud.chmod(0o755)
    env = os.environ | as_variables(PLACE)
    command = [sys.executable, ROOT / "scripts/build_images.py"]
    call = subprocess.check_output(command, env=env | {"PATH": str(tmp_path)}, text=True)
    assert NAMES.ml_image in call
    assert "--region" not in call
