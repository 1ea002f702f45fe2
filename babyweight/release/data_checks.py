"""Is this data fit to train on? A new check of the data as a whole is added here."""

from collections.abc import Iterator
from datetime import date

from babyweight.data.mapping import suggest_values
from babyweight.data.shift import check_shift
from babyweight.errors import UserError
from babyweight.feed import completeness
from babyweight.feed.earlier import EarlierRun
from babyweight.release.acceptance import accept, acceptances
from babyweight.runs.home import Home
from babyweight.runs.records.data import (
    NO_DATE,
    Anomaly,
    DataChecked,
    Feed,
    Preprocessed,
)
from babyweight.runs.records.stored import Check
from babyweight.settings import Settings
from babyweight.settings.checks import CheckSettings

_MAX_REPORTED = 8


def check_run_data(home: Home, run: str) -> None:
    """Put the checks on record, and raise if any has failed."""
    manifest, folder = home.manifest(run), home.run(run)
    settings, today = Settings.model_validate(manifest.settings), manifest.as_of.date()
    data, live = Preprocessed.load(folder), EarlierRun.find(home, manifest.reference)
    checks = list(data_checks(data, live.data if live else None, settings))
    if feed := data.feed:
        checks += completeness.check_freshness(feed, today, live, settings)
        checks += completeness.check_undated_rows(data, today, live, settings.max_dropped_share)
        checks += completeness.check_lost_rows(manifest, data, live, settings)
        checks += feed.anomalies or _no_anomaly(feed)
        if feed.kind == "day":
            manifest.dates = (
                date.fromisoformat(min(feed.spans)),
                date.fromisoformat(max(feed.spans)),
            )
        manifest.hashed_columns = data.hashed_columns or []
        manifest.save(folder)

    anomalies = [check for check in checks if isinstance(check, Anomaly)]
    if anomalies and settings.max_shift == 1:
        accept(home, run, anomalies, "The run was asked to accept any shift.", manifest.by)
    accepted = acceptances(home) if anomalies else {}
    for anomaly in anomalies:
        if granted := accepted.get(anomaly.key):
            anomaly.passed = True
            anomaly.value += (
                f". Accepted by {granted.by} on {granted.at:%Y-%m-%d}: {granted.reason}"
            )
    stopped_by = [anomaly for anomaly in anomalies if not anomaly.passed]
    DataChecked(checks=checks, compared_with=manifest.reference, stopped_by=stopped_by).save(folder)
    if failed := [check for check in checks if not check.passed]:
        advice = suggest_values(data.rows, data.problem.features)
        raise UserError(f"{_explained(failed, stopped_by)}\n{advice}".strip())


def _no_anomaly(feed: Feed) -> list[Check]:
    rows = sum(feed.spans[name].rows for name in feed.new)
    names = ", ".join(feed.new if len(feed.new) < 4 else [feed.new[0], "...", feed.new[-1]])
    value = f"none in {rows:,} rows" + (f" ({names})" if names else "")
    return [Check(name="Anomalies in new rows", passed=True, value=value, limit="none")]


def _explained(failed: list[Check], stopped_by: list[Anomaly]) -> str:
    shown = ". ".join(map(str, failed[:_MAX_REPORTED]))
    more = len(failed) - _MAX_REPORTED
    message = f"The data failed its checks. {shown}."
    if more > 0:
        message += f" `babyweight explain` lists {more} more."
    if stopped_by:
        message += " Fix the data, name it in leave_out, or if it is real, run `babyweight accept`."
    return message


def data_checks(
    data: Preprocessed, live: Preprocessed | None, settings: CheckSettings
) -> Iterator[Check]:
    rows = data.train_rows + data.eval_rows
    yield Check(
        name="Usable rows",
        passed=rows >= settings.min_rows,
        value=f"{rows:,}",
        limit=f"at least {settings.min_rows:,}",
    )
    counts = data.rows
    # Rows with no date never leave a window, so those that the live model's run had do not count.
    old = min(run.rows.dropped.get(NO_DATE, 0) for run in (data, live)) if live else 0
    dropped = 1 - counts.usable / (counts.considered - old)
    yield Check(
        name="Rows dropped",
        passed=dropped <= settings.max_dropped_share,
        value=f"{dropped:.1%}" + (f", because {counts.explain_drops()}" if dropped else ""),
        limit=f"at most {settings.max_dropped_share:.0%}",
    )
    for name, count in counts.unlisted.items():
        yield Check(
            name=f"Values of {name} that are not listed",
            passed=count / counts.considered <= settings.max_dropped_share,
            value=f"{count / counts.considered:.1%}",
            limit=f"at most {settings.max_dropped_share:.0%}",
        )
    for name, histogram in data.profile.items():
        if live and name in live.profile and name not in data.expected_to_shift:
            check = check_shift(name, histogram, live.profile[name], settings.max_shift)
            # Accepted until another model is live, whose data is then the reference.
            key = f"{name} has shifted from {live.profile[name].counts}"
            yield check if check.passed else Anomaly(**check.model_dump(), subject=name, key=key)
