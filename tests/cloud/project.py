"""A fake project, set up as infra/ and docker/ would set up a real one."""

import contextlib
import json
import os
import re
from unittest import mock

from babyweight.platforms.gcp.names import Names
from babyweight.settings import Settings
from tests.commands import ROOT, as_variables
from tests.fakes.cloud import FakeCloud, Image

PLACE = {"project": "demo-project", "region": "us-central1", "bucket": "demo-bucket"}
NAMES = Names(Settings(**PLACE))
SETTINGS = {"platform": "gcp", "poll_seconds": 0.3, "lease_seconds": 2, "retry_seconds": 0}
SETTINGS |= {"drain_seconds": 0.6} | PLACE


def image(role):
    """The Dockerfile's entry point and variables, in an environment that holds only its lock."""
    dockerfile = (ROOT / "docker" / f"{role}.Dockerfile").read_text()
    env = dict(re.findall(r"^ENV (\w+)=(.*)$", dockerfile, re.M))
    copies = {to: origin for origin, to in re.findall(r"^COPY (\S+) (\S+)$", dockerfile, re.M)}
    template = env.get("FLEX_TEMPLATE_PYTHON_PY_FILE")
    return Image(
        bin=ROOT / ".venv" / f"image-{role}" / "bin",
        entrypoint=json.loads(re.search(r"^ENTRYPOINT (.*)$", dockerfile, re.M)[1]),
        env=env,
        flex_template_file=template and ROOT / copies[template],
    )


@contextlib.contextmanager
def demo_project(folder):
    images = {NAMES.ml_image: image("ml"), NAMES.serving_image: image("serving")}
    variables = as_variables(SETTINGS)
    with (
        FakeCloud(folder, images, **PLACE) as cloud,
        cloud.in_process(),
        mock.patch.dict(os.environ, variables),
    ):
        cloud.iam.accounts |= {NAMES.job_account}
        yield cloud
