"""What a platform provides. All decisions are made above it, once for every platform."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Protocol

from upath import UPath

from babyweight.errors import BabyweightError, UserError
from babyweight.runs.home import Home
from babyweight.runs.records.monitoring import RequestCounts
from babyweight.runs.records.run import JobError
from babyweight.settings import Settings

LOCK_WAIT_SECONDS = 3600


class JobStep(StrEnum):
    """The steps that need TensorFlow. `workflow/jobs.py` says what each does."""

    PREPROCESS = "preprocess"
    TRAIN = "train"
    VALIDATE = "validate"
    EVALUATE = "evaluate"
    SCORE = "score"
    """The one step of a scoring. Its job goes by the scoring's id where others go by a run's."""


class JobState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Job:
    state: JobState
    id: str = ""
    link: str = ""
    detail: str = ""

    def error(self, step: JobStep, folder: UPath) -> BabyweightError:
        """Why it did not succeed. A UserError says that another attempt cannot help."""
        if left := JobError.find_intact(folder):
            return (BabyweightError if left.retry else UserError)(left.reason)
        if self.state == JobState.CANCELLED:
            # By a person or by its time limit. Either way, starting it again would be wrong.
            return UserError(f"The {step} job was cancelled ({self.detail}). {self.link}".strip())
        return BabyweightError(f"The {step} job failed: {self.detail} {self.link}".strip())


@dataclass(frozen=True)
class Answer:
    run: str
    predictions: list[dict[str, Any]]

    def values(self, output: str) -> list[float]:
        return [prediction[output] for prediction in self.predictions]


class NoAnswerError(BabyweightError):
    """The endpoint replied with an error, which does not say which model gave it."""


class Ask(Protocol):
    def __call__(
        self, instances: list[dict[str, Any]], parameters: dict[str, float] | None = None
    ) -> Answer:
        """One request to the endpoint."""


@dataclass(frozen=True)
class Resource:
    description: str
    delete: Callable[[], object]


@dataclass(frozen=True)
class Inspection:
    name: str
    run: Callable[[], object]
    """Raises if something is wrong."""


class Endpoint(Protocol):
    """A model registry and its endpoint. Models go by the run that trained them."""

    @property
    def propagation_seconds(self) -> float:
        """The longest that a new split may take to reach every request."""

    def traffic(self) -> dict[str, int]:
        """The percentage of requests for every deployed run, which may be 0."""

    def deploy(self, run: str) -> None:
        """Deploy the home's registered model with no traffic, unless it is there and ready."""

    def route(self, traffic: dict[str, int]) -> None:
        """Replace the split in one step. An empty one stops all traffic."""

    def undeploy(self, run: str) -> None: ...

    def unregister(self, run: str) -> None: ...

    def settle(self) -> None:
        """Wait for any change that a killed process left under way."""

    def connect(self, retrying: bool = True) -> AbstractContextManager[Ask]:
        """Send requests the way that callers do."""


@dataclass(frozen=True)
class Responses:
    total: int = 0
    errors: int = 0


class Telemetry(Protocol):
    """How the endpoint is doing with its real callers."""

    def connect_as_caller(self) -> AbstractContextManager[Ask] | None:
        """A connection to the server that callers use. None if there has never been one."""

    def counts(self, since: datetime) -> list[RequestCounts]:
        """What the servers have reported. Raises if their reports are getting lost."""

    def responses(self, since: datetime) -> dict[str, Responses]:
        """Each deployed run's responses, if the platform counts them."""


class Platform(Protocol):
    @property
    def settings(self) -> Settings: ...

    @property
    def home(self) -> Home: ...

    @property
    def endpoint(self) -> Endpoint: ...

    @property
    def credentials(self) -> Any: ...

    def telemetry(self) -> Telemetry: ...

    def advance(self, run: str, step: JobStep, attempt: int) -> Job:
        """Start the step's job unless it has been started, and say how it stands."""

    def cancel_jobs(self, run: str) -> None:
        """Cancel the run's jobs, whichever process started them, and wait until they end."""

    def check_source(self, name: str) -> None:
        """Raise if the platform's jobs could not reach a source that is not synthetic."""

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        """Keep other releases out. Gives a function that raises if the lock has been lost."""

    def inspections(self) -> Iterator[Inspection]: ...

    def resources(self) -> Iterator[Resource]:
        """What the platform has made besides files, in an order in which it can be deleted."""
