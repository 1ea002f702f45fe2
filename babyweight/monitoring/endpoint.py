"""Does the endpoint answer as the live model should?"""

from collections.abc import Iterator

from babyweight.errors import BabyweightError, StoppedError
from babyweight.platforms.interface import Platform
from babyweight.release.canary import Canary
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.model import Validated
from babyweight.runs.records.stored import Check

ENDPOINT = "The endpoint"


def check_endpoint(platform: Platform) -> Iterator[Check | str]:
    before = _state(platform)
    try:
        yield _ask(platform, *before)
    except BabyweightError as error:
        if isinstance(error, StoppedError) or (after := _state(platform)) == before:
            raise
        yield _ask(platform, *after)  # A release has moved on meanwhile.


def _state(platform: Platform) -> tuple[Ledger, dict[str, int]]:
    return Ledger.of(platform.home), platform.endpoint.traffic()


def _ask(platform: Platform, ledger: Ledger, traffic: dict[str, int]) -> Check | str:
    released, live = ledger.released, ledger.live(traffic)
    if released and live != released:
        raise BabyweightError(f"{released} was released, but {live or 'no model'} has the traffic.")
    if not live:
        return "No model is live, so the endpoint and its requests were not checked."
    connection = platform.telemetry().connect_as_caller()
    if connection is None:
        return "No `babyweight serve` has served this home, so no endpoint was asked."
    is_switching = ledger.restore is not None
    run = max(traffic, key=traffic.__getitem__, default=live) if is_switching else live
    expected = Validated.load(platform.home.run(run))
    target = platform.home.describe(run).problem.target
    with connection as ask:
        canary = Canary(run, expected, target, ask, platform.endpoint.propagation_seconds)
        if is_switching:
            canary.try_share(traffic.get(run) or 100)
        else:
            canary.verify()
    return Check(name=ENDPOINT, passed=True, value=f"answers as {run}", limit="its offline answers")
