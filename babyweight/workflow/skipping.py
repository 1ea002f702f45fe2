"""Is a run needless? That is asked when it is planned, and again once its rows are known."""

from collections.abc import Iterator

from babyweight.platforms.interface import Platform
from babyweight.release.decisions import rolled_back_original
from babyweight.release.repeats import repeats
from babyweight.release.rollout import live_run
from babyweight.runs.home import Home
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.settings import Settings


def reason_to_skip(platform: Platform, manifest: Manifest) -> Verdict | None:
    if manifest.force:
        return None
    home = platform.home
    if rolled_back := rolled_back_original(home, manifest):
        return _skipped(manifest, rolled_back, rolled_back.run, ", which was rolled back")
    live = live_run(platform)
    for earlier, original in _runs_it_may_repeat(home, manifest, live):
        # A backfill has no row that a later date lacks, and is wanted all the same.
        comparable = earlier.as_of <= manifest.as_of or earlier.fingerprint == manifest.fingerprint
        settled = comparable and _would_decide_alike(
            home, original, live, manifest.settings["deploy"]
        )
        if settled and repeats(home, manifest, earlier):
            return _skipped(manifest, earlier, original)
    return None


def lacking_a_source(platform: Platform, settings: Settings, manifest: Manifest) -> Verdict | None:
    """The default sample is for a first look. It can never replace a model of real rows."""
    if settings.source or manifest.force or not manifest.synthetic:
        return None
    live = live_run(platform)
    if not live or live == manifest.reference:
        return None
    reason = (
        f"The setting `source` must be set: run {live} learned from "
        f"{platform.home.describe(live).source}, and this run would only read the synthetic sample."
    )
    return Verdict(outcome=Outcome.SKIPPED, reason=reason)


def _runs_it_may_repeat(
    home: Home, manifest: Manifest, live: str | None
) -> Iterator[tuple[Manifest, str]]:
    """The runs that this one may repeat, each with the run whose decision it rests on."""
    for run in home.runs():
        verdict = Verdict.find_intact(home.run(run))
        if run != manifest.run and verdict and _rests_on_a_decision(verdict):
            original = verdict.same_as or run
            for name in dict.fromkeys((run, original)):
                if earlier := Manifest.find_intact(home.run(name)):
                    yield earlier, original
            break
    if live and (earlier := Manifest.find_intact(home.run(live))):
        yield earlier, live


def _rests_on_a_decision(verdict: Verdict) -> bool:
    return bool(verdict.same_as) or verdict.outcome not in (Outcome.FAILED, Outcome.SKIPPED)


def _would_decide_alike(home: Home, run: str, live: str | None, deploy: bool) -> bool:
    """Whether doing a run again would come to the same decision."""
    if run == live:
        return True
    verdict = Verdict.find_intact(home.run(run))
    match verdict and verdict.outcome:
        case None:
            return False
        case _ if not deploy:
            return True
        case Outcome.RELEASED:
            return live is not None
        case Outcome.REJECTED | Outcome.TIED:
            scores = Evaluated.find_intact(home.run(run))
            return scores is not None and scores.compared_with in (live, None)
        case Outcome.HELD:
            return Ledger.of(home).hold is not None
    return False


def _skipped(manifest: Manifest, earlier: Manifest, original: str, note: str = "") -> Verdict:
    if manifest.fingerprint == earlier.fingerprint:
        reason = (
            f"The source, the settings and the code are the same as in run {earlier.run}{note}."
        )
    else:
        reason = (
            f"There are no new rows since run {original}{note}, "
            "and the settings and the code are the same."
        )
    return Verdict(outcome=Outcome.SKIPPED, reason=reason, same_as=original)
