"""What only a real project can show, and how a trial tells. docs/google-cloud.md has the list."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from babyweight.errors import explained
from babyweight.platforms.gcp.clients import Clients
from babyweight.platforms.gcp.names import Names
from babyweight.platforms.gcp.platform import GoogleCloudPlatform
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Record


class Reply(NamedTuple):
    sent: float
    run: str | None
    """None for an error."""


@dataclass
class Evidence:
    platform: GoogleCloudPlatform
    clients: Clients
    began: datetime
    releases: list[str] = field(default_factory=list)
    before_rollback: Any = None
    replies: list[Reply] = field(default_factory=list)
    """To requests that were sent all through the rollback."""
    rolled_back: bool = False
    failure: str = ""

    @property
    def names(self) -> Names:
        return Names(self.platform.settings)


class NotTriedError(Exception):
    pass


Finding = tuple[bool, str]
"""Whether it held, and what was seen."""


@dataclass(frozen=True)
class Assumption:
    claim: str
    examine: Callable[[Evidence], Finding]


@dataclass(frozen=True)
class Verdict:
    claim: str
    held: bool | None
    detail: str

    def __str__(self) -> str:
        word = {True: "held", False: "WRONG", None: "not tried"}[self.held]
        return f"{word:9} {self.claim}: {self.detail}"


def judge(assumption: Assumption, seen: Evidence) -> Verdict:
    try:
        return Verdict(assumption.claim, *assumption.examine(seen))
    except NotTriedError as reason:
        return Verdict(assumption.claim, None, str(reason))
    except Exception as error:  # A refusal is a finding too.
        return Verdict(assumption.claim, False, str(explained(error) or repr(error)))


def _require(reached: object) -> None:
    if not reached:
        raise NotTriedError("the trial did not get that far")


def _jobs_wrote(record: type[Record], unless: str) -> Callable[[Evidence], Finding]:
    """A failure counts against the assumption only if its message says `unless`."""

    def examine(seen: Evidence) -> Finding:
        home = seen.platform.home
        if home.runs() and re.search(unless, seen.failure, re.IGNORECASE):
            return False, seen.failure
        _require(any(record.is_in(home.run(run)) for run in home.runs()))
        return True, f"a job wrote {record.filename}"

    return examine


def _operations_are_listed(seen: Evidence) -> Finding:
    _require(seen.releases)
    count = len(list(seen.platform.endpoint.operations()))
    return count > 0, f"{count} listed"


def _evaluation_is_imported(seen: Evidence) -> Finding:
    _require(seen.releases)
    run, models = seen.releases[0], seen.clients.models
    version = models.get_model(name=f"{seen.names.model}@run-{run}").version_id
    evaluations = list(models.list_model_evaluations(parent=f"{seen.names.model}@{version}"))
    slices = [s for e in evaluations for s in models.list_model_evaluation_slices(parent=e.name)]
    wanted = sorted(s.name for s in Evaluated.load(seen.platform.home.run(run)).slices)
    whole = len(evaluations) == 1 and sorted(s.slice_.value for s in slices) == wanted
    return whole, f"{len(evaluations)} imported, with {len(slices)} of {len(wanted)} slices"


def _standby_is_ready(seen: Evidence) -> Finding:
    _require(seen.before_rollback)
    for model in seen.before_rollback.deployed_models:
        if model.display_name == seen.releases[0]:
            count = model.status.available_replica_count
            return count > 0, f"{count} available"
    return False, "there was no standby"


def _split_spreads_in_time(seen: Evidence) -> Finding:
    _require(seen.rolled_back)
    old, new = ([r.sent for r in seen.replies if r.run == run] for run in seen.releases[::-1])
    _require(new)
    overlap = max(0, max(old, default=0) - min(new))
    errors = sum(reply.run is None for reply in seen.replies)
    held = overlap <= seen.platform.settings.drain_seconds and not errors
    return held, f"both models answered for {overlap:.1f} s; {errors} of {len(seen.replies)} failed"


def _responses_are_counted(seen: Evidence) -> Finding:
    _require(seen.releases)
    settings, telemetry = seen.platform.settings, seen.platform.telemetry()
    deadline = time.monotonic() + settings.canary_minutes * 60
    while not (counted := telemetry.responses(seen.began)) and time.monotonic() < deadline:
        time.sleep(settings.poll_seconds)
    return bool(counted), f"{sum(responses.total for responses in counted.values())} counted"


def _beyond_a_trial(how: str) -> Callable[[Evidence], Finding]:
    def examine(seen: Evidence) -> Finding:
        raise NotTriedError(how)

    return examine


ASSUMPTIONS = (
    Assumption(
        "the launcher pulls the image within its 12 minutes",
        _jobs_wrote(Preprocessed, unless="Timeout in polling result file"),
    ),
    Assumption(
        "the images build, and Google's launcher and workers run them as the fakes do",
        _jobs_wrote(Preprocessed, unless="preprocess job failed: (?!Timeout)"),
    ),
    Assumption(
        "on Google's machines, each storage client finds the job account's credentials",
        _jobs_wrote(Evaluated, unless=r"\b401\b|anonymous|credentials"),
    ),
    Assumption(
        "the roles and the network of `infra/` are enough for the jobs",
        _jobs_wrote(Evaluated, unless="permission|denied|forbidden|network"),
    ),
    Assumption(
        "the project has quota for the default machines, and its region offers them",
        _jobs_wrote(Evaluated, unless="quota|machine.?type"),
    ),
    Assumption("an endpoint's operations can be listed", _operations_are_listed),
    Assumption("a version takes an evaluation with slices of our own", _evaluation_is_imported),
    Assumption("a deployment with no traffic reports its replicas as available", _standby_is_ready),
    Assumption(
        "a new split reaches every request within `drain_seconds`, and fails none",
        _split_spreads_in_time,
    ),
    Assumption(
        "Cloud Monitoring counts each deployment's responses within `canary_minutes`",
        _responses_are_counted,
    ),
    Assumption(
        "one worker's analysis of every training row ends within `job_minutes`",
        _beyond_a_trial("the first full run shows it"),
    ),
    Assumption(
        "Composer's own `gcsfs` and `pyarrow` behave as the versions in `requirements.txt`",
        _beyond_a_trial("the first run in Composer shows it"),
    ),
)
