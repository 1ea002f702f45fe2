"""The live model, for programs that act on a change of it."""

from datetime import datetime

from pydantic import BaseModel

from babyweight.platforms.interface import Platform
from babyweight.runs.home import REPORT
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.scores import Evaluated


class LiveModel(BaseModel):
    """What an event of the live model's asset carries."""

    run: str
    action: str | None = None
    since: datetime | None = None
    by: str | None = None
    replaced: str | None = None
    rmse: float | None = None
    mae: float | None = None
    bias: float | None = None
    model: str
    report: str


def live_model_facts(platform: Platform) -> LiveModel | None:
    home, ledger = platform.home, Ledger.or_empty(platform.home)
    if not (live := ledger.live(platform.endpoint.traffic())):
        return None
    event = next((event for event in reversed(ledger.events) if event.run == live), None)
    scores = Evaluated.find_intact(home.run(live)) or Evaluated.find_intact(home.spare(live))
    facts: dict[str, object] = {
        "run": live,
        "model": str(home.registered(live)),
        "report": str(home.run(live) / REPORT),
    }
    if event:
        facts |= event.model_dump(include={"action", "by", "replaced"}) | {"since": event.at}
    if scores:
        facts |= scores.overall.model_dump(include={"mae", "bias"}) | {"rmse": scores.rmse}
    return LiveModel.model_validate(facts)
