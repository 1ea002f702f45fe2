"""How a report opens: what the run came to, what failed, and what to do about it.

It is told in the past tense and names each run, so that later runs cannot make it untrue.
"""

from dataclasses import dataclass
from typing import Literal

from babyweight.release.gate import change_from_live
from babyweight.report.facts import DAMAGED, RunFacts
from babyweight.report.releases import Standing
from babyweight.report.wording import failure_in_words
from babyweight.runs.ledger import Action
from babyweight.runs.records.run import Outcome
from babyweight.runs.records.stored import Check

Tone = Literal["good", "bad", "warn", "quiet"]

_TONES: dict[str, Tone] = {
    Standing.SERVING: "good",
    Standing.ROLLED_BACK: "bad",
    Outcome.REJECTED: "bad",
    Outcome.FAILED: "bad",
    Outcome.HELD: "warn",
    DAMAGED: "warn",
}
_ARRIVALS = {
    Action.RELEASED: "Released and serving",
    Action.PROMOTED: "Promoted and serving",
    Action.ROLLED_BACK: "Serving again",
}


@dataclass(frozen=True)
class Story:
    title: str
    tone: Tone
    account: str
    failures: list[tuple[str, Check]]
    """Each failed check, after what it means."""
    next_step: str
    """Commands are in backticks."""

    @classmethod
    def of(cls, run: RunFacts) -> "Story":
        other = run.manifest.reference
        failed = (check for checks in run.checks.values() for check in checks if not check.passed)
        failures = [(failure_in_words(check, other), check) for check in failed]
        state = run.standing or run.outcome
        since = run.now.since if state == Standing.SERVING else None
        return cls(
            title=_ARRIVALS[since.action] if since else state.capitalize(),
            tone="warn" if _repeats_a_rejection(run) else tone_of(state),
            account=f"{_account(run, bool(failures))} {_afterwards(run)}".strip(),
            failures=failures,
            next_step=_next_step(run),
        )


def in_brief(run: RunFacts) -> str:
    """Why a run released no model, in a sentence."""
    if failures := Story.of(run).failures:
        (first, _), *others = failures
        return f"{first} And {len(others)} more." if others else first
    if run.outcome == Outcome.RELEASED:
        return ""
    return _account(run, has_failures=False).partition(". ")[0].removesuffix(".") + "."


def tone_of(state: str) -> Tone:
    """The tone of a standing, or of the outcome of a run that never served."""
    return _TONES.get(state, "quiet")


def _account(run: RunFacts, has_failures: bool) -> str:
    match run.outcome:
        case Outcome.RELEASED:
            return f"It passed the gate and the canary. {_against_the_other(run)}"
        case Outcome.TIED:
            return f"It was not enough better to be worth a deployment. {_against_the_other(run)}"
        case Outcome.REJECTED if has_failures:
            return f"The gate rejected it. {_against_the_other(run)}"
        case Outcome.HELD:
            return "It passed the gate, but a rollback had put releases on hold."
        case Outcome.SUPERSEDED:
            return "It passed the gate, but by then a later or another model served."
        case Outcome.NOT_DEPLOYED:
            return f"{run.reason.partition('. ')[0]}. {_against_the_other(run)}"
        case Outcome.FAILED if _stopped_by_data(run):
            return "The data failed its checks, so nothing was trained."
        case Outcome.SKIPPED if run.repeated and run.repeated.outcome != Outcome.RELEASED:
            return f"{run.reason} The outcome then was “{run.repeated.outcome}”."
    return run.reason


def _against_the_other(run: RunFacts) -> str:
    scores = run.evaluation
    if scores and not scores.compared_with:
        return "No comparable model was live."
    if not (scores and (change := change_from_live(scores.overall, run.limits.confidence))):
        return ""
    share = change.value / (scores.rmse - change.value or 1)
    size = f"{abs(share):.2%} {'above' if share > 0 else 'below'}" if share else "equal to"
    moved = f" {scores.split_moved}, which flattered that run." if scores.split_moved else ""
    other = f"run {scores.compared_with}"
    if scores.adds_intervals:
        other += ", which had no intervals"
    return f"On the same rows, its RMSE was {size} that of {other}.{moved}"


def _afterwards(run: RunFacts) -> str:
    if not run.events or (run.serves and run.events[-1].action == Action.RELEASED):
        return ""
    last = run.events[-1]
    match last.action:
        case Action.RESUMED:
            what = "lifted that hold"
        case Action.TORN_DOWN:
            what = "tore the endpoint down"
        case Action.ROLLED_BACK:
            what = "rolled back to it" if run.serves else f"rolled it back to run {last.run}"
        case _:
            what = "promoted it" if run.serves else f"replaced it with run {last.run}"
    return f"On {last.at:%Y-%m-%d}, {last.by} {what}."


def _next_step(run: RunFacts) -> str:
    promote = f"`babyweight promote {run.run} --reason TEXT`"
    resume = "When the cause of the rollback is fixed, lift the hold: `babyweight resume`."
    match run.standing or run.outcome:
        case Standing.SERVING | Standing.ROLLED_BACK if run.now.hold:
            return resume
        case Standing.SERVING if run.now.rollback_target:
            return "None. If it turns out to be bad: `babyweight rollback --reason TEXT`."
        case Standing.REPLACED | Standing.ROLLED_BACK:
            return f"None. To serve it again: `babyweight rollback --to {run.run}`."
        case Outcome.HELD if run.now.hold:
            return f"{resume} To serve this model at once: {promote}."
        case Outcome.REJECTED:
            return (
                "Nothing is urgent, since what serves did not change. Look at what failed, "
                f"and at what changed. To serve it all the same: {promote}."
            )
        case Outcome.TIED | Outcome.HELD | Outcome.NOT_DEPLOYED | Outcome.SUPERSEDED:
            return f"None. To serve it all the same: {promote}."
        case Outcome.FAILED if run.can_be_accepted:
            return (
                "If the rows are wrong, fix them, or name their day or file in `leave_out`. "
                "If they are real: `babyweight accept --reason TEXT`. Then start a new run."
            )
        case Outcome.FAILED if _stopped_by_data(run):
            return "Mend the source, or the settings that describe it. Then start a new run."
        case Outcome.FAILED:
            return (
                "Mend the cause. Then clear the failed task in Airflow, or the whole run if the "
                "source or a setting has changed, or start a new run."
            )
        case Outcome.SKIPPED if run.repeated:
            why = f"See why it was rejected: `babyweight explain {run.repeated.run}`."
            first = why if _repeats_a_rejection(run) else "None."
            return f"{first} To train anyway: `babyweight run --force`."
        case Outcome.SKIPPED if not run.same_as:
            return "Set `source` in babyweight.toml, or `BABYWEIGHT_SOURCE`."
        case state if state == DAMAGED:
            return "Restore the file from a backup. Other runs do not need it."
    return "None."


def _repeats_a_rejection(run: RunFacts) -> bool:
    original = run.repeated
    return bool(original and original.outcome == Outcome.REJECTED and not original.standing)


def _stopped_by_data(run: RunFacts) -> bool:
    return any(not check.passed for check in run.checks.get("Data", ()))
