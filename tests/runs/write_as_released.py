"""Run by the released code: two releases, a run that fails before training, and predictions."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import babyweight
from babyweight.platforms.interface import Job, JobState, JobStep
from babyweight.platforms.local.platform import ThisMachine
from babyweight.serving.model import Model
from babyweight.settings import Settings
from babyweight.workflow.jobs import do_job
from babyweight.workflow.plan import plan
from babyweight.workflow.steps import Run

code, home, source, columns, result = sys.argv[1:]
assert babyweight.__file__.startswith(code)


class InProcess(ThisMachine):
    def advance(self, run, step, attempt):
        do_job(step, self.home.run(run))
        return Job(JobState.SUCCEEDED)


def planned(day, **changes):
    settings = Settings(home=home, source=source, **changes)
    platform, date = InProcess(settings), datetime(2026, 1, day, tzinfo=UTC)
    run = Run(platform, plan(platform, settings, f"day {day}", date))
    run.advance_job(JobStep.PREPROCESS, 1)
    run.check_data()
    return run


predictions = {}
for day, epochs in ((1, 2), (2, 10)):
    run = planned(day, epochs=epochs, learning_rate=0.003)
    for step in list(JobStep)[1:]:
        run.advance_job(step, 1)
    run.deploy()
    assert run.finish().outcome == "released"
    predictions[run.id] = Model(run.folder).call(json.loads(columns)).tolist()
planned(3, data_size=2000).finish()
Path(result).write_text(json.dumps(predictions))
