"""A preprocessing_fn that fails on a row does so on a worker, after the launcher has exited."""

import pyarrow.csv
import pytest

from babyweight.errors import UserError
from babyweight.platforms.choose import open_platform
from babyweight.platforms.interface import JobStep
from babyweight.settings.loading import load_settings
from babyweight.sources.sample import synthetic_births
from babyweight.workflow.plan import plan
from babyweight.workflow.steps import Run
from tests.commands import eventually
from tests.site import FIRST_DAY

MODULE = """
import tensorflow as tf
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    age = tf.debugging.check_numerics(1 / (tf.cast(inputs["mother_age"], "float32") - 30), "age")
    return {{"weight_pounds": inputs["weight_pounds"], "mother_age": {output}}}
"""


@pytest.mark.parametrize("output", ["tft.scale_to_z_score(age)", "age"], ids=["analyze", "apply"])
def test_the_failure_is_explained_and_not_worth_another_job(cloud, tmp_path, output):
    cloud.dataflow.workers = 1
    source, module = "gs://demo-bucket/births.csv", tmp_path / "module.py"
    pyarrow.csv.write_csv(synthetic_births(2000), cloud.local_path(source))
    module.write_text(MODULE.format(output=output))
    settings = load_settings(source=source, module=str(module))
    platform = open_platform(settings)
    run = Run(platform, plan(platform, settings, "first", FIRST_DAY))

    with pytest.raises(UserError, match=r"^preprocessing_fn failed on a row: .*had Inf values"):
        eventually(lambda: run.advance_job(JobStep.PREPROCESS, attempt=1), every=1)
