"""Declare odd data real, on record, so that it stops no more runs."""

from collections.abc import Sequence
from datetime import UTC, datetime

from babyweight.errors import UserError
from babyweight.runs.home import Home
from babyweight.runs.records.data import Acceptance, Acceptances, Anomaly, DataChecked


def acceptances(home: Home) -> dict[str, Acceptance]:
    return (Acceptances.find(home.folder) or Acceptances()).accepted


def accept(home: Home, run: str, anomalies: Sequence[Anomaly], reason: str, by: str) -> None:
    now = datetime.now(UTC).replace(microsecond=0)
    granted = {
        anomaly.key: Acceptance(subject=anomaly.subject, run=run, reason=reason, by=by, at=now)
        for anomaly in anomalies
    }
    Acceptances(accepted=granted | acceptances(home)).save(home.folder)


def accept_stop(home: Home, subjects: Sequence[str], reason: str, by: str) -> list[str]:
    """Accept what stopped the last run that was checked: these days or files, or all of it."""
    if not reason.strip():
        raise UserError("Give a reason: it goes on record.")
    found = ((run, DataChecked.find_intact(home.run(run))) for run in home.recent_runs())
    run, checked = next(((run, checked) for run, checked in found if checked), ("", None))
    if not checked or not checked.stopped_by:
        raise UserError(
            "There is nothing to accept: no odd data stopped the last run that was checked."
        )
    stopping = list(dict.fromkeys(anomaly.subject for anomaly in checked.stopped_by))
    if unknown := [subject for subject in subjects if subject not in stopping]:
        raise UserError(f"{unknown[0]} did not stop run {run}. These did: {', '.join(stopping)}.")
    chosen = list(subjects) or stopping
    accept(home, run, [a for a in checked.stopped_by if a.subject in chosen], reason, by)
    return chosen
