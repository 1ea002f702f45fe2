"""The ways in which what is live can change: release, promote, roll back, resume."""

from collections.abc import Callable

from babyweight.errors import UserError
from babyweight.platforms.interface import Platform
from babyweight.release.gate import judge_run
from babyweight.release.repeats import repeats
from babyweight.release.rollout import Rollout, exclusive_rollout
from babyweight.runs.copies import make_deployable
from babyweight.runs.home import Home
from babyweight.runs.ledger import Action, Event, Ledger
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.settings import Settings

_NOT_EVALUATED = "Only a run that was validated and evaluated can be promoted."


def reference_for(home: Home, synthetic: bool, live: str | None) -> str | None:
    """The model that a run is held against. Synthetic and real data say nothing of each other."""
    manifest = Manifest.find_intact(home.run(live)) if live else None
    return None if manifest and manifest.synthetic != synthetic else live


def rolled_back_original(home: Home, manifest: Manifest) -> Manifest | None:
    """A run that was rolled back, whose model this one would only make again."""
    for run in sorted(Ledger.of(home).rolled_back, reverse=True):
        rolled_back = home.describe(run)
        if run == manifest.run or repeats(home, manifest, rolled_back):
            return rolled_back
    return None


def release(platform: Platform, run: str, confirm_wanted: Callable[[], None]) -> Verdict:
    """Deploy an evaluated run if the gate and the circumstances allow it."""
    home = platform.home
    settings = Settings.model_validate(home.manifest(run).settings)
    scores = Evaluated.load(home.run(run))
    verdict = judge_run(home, run)
    if verdict.outcome != Outcome.RELEASED:
        return verdict
    with exclusive_rollout(platform) as rollout:
        if run in rollout.ledger.runs_ever_live:
            return verdict  # Someone has promoted it meanwhile.
        confirm_wanted()
        if obstacle := _obstacle(home, rollout, run, scores, settings):
            outcome, why = obstacle
            reason = f"It passed the gate, but {why}. {verdict.reason}"
            return Verdict(outcome=outcome, reason=reason, checks=verdict.checks)
        rmse = home.manifest(run).problem.target.amount(scores.rmse)
        rollout.switch(run, Action.RELEASED, f"RMSE {rmse}.", "the gate", confirm_wanted)
    return verdict


def _obstacle(
    home: Home, rollout: Rollout, run: str, scores: Evaluated, settings: Settings
) -> tuple[Outcome, str] | None:
    live, manifest = rollout.live, home.manifest(run)
    if not settings.deploy:
        return Outcome.NOT_DEPLOYED, "this run was asked not to deploy"
    if rolled_back := rolled_back_original(home, manifest):
        return Outcome.NOT_DEPLOYED, f"it only repeats run {rolled_back.run}, which was rolled back"
    if rollout.ledger.hold:
        return Outcome.HELD, "a rollback holds releases until `babyweight resume`"
    reference = reference_for(home, manifest.synthetic, live)
    if live and manifest.synthetic and not reference:
        return Outcome.NOT_DEPLOYED, "synthetic data never replaces a model of real rows"
    if reference and home.describe(reference).as_of > manifest.as_of:
        return Outcome.SUPERSEDED, f"the live model {live} is of a later date"
    if reference != scores.compared_with:
        return Outcome.SUPERSEDED, "the live model has changed since they were compared"
    return None


def promote(platform: Platform, run: str | None, reason: str, by: str) -> str:
    """Deploy a validated run whatever the gate said. The canary still applies."""
    if not reason.strip():
        raise UserError("Give a reason: it goes on record.")
    home = platform.home
    with exclusive_rollout(platform) as rollout:
        run = run or _latest_candidate(home, rollout.live)
        if rollout.live == run:
            make_deployable(home, run)
            return f"{run} is already live."
        if not Evaluated.is_in(home.spare(run)) and not Evaluated.is_in(home.run(run)):
            home.manifest(run)
            raise UserError(_NOT_EVALUATED)
        rollout.switch(run, Action.PROMOTED, reason, by)
    return f"Promoted {run}."


def _latest_candidate(home: Home, live: str | None) -> str:
    """The latest run that was evaluated, unless deploying it is not a thing to do by accident."""
    run = next((run for run in home.recent_runs() if Evaluated.is_in(home.run(run))), None)
    if not run:
        raise UserError(_NOT_EVALUATED)
    if run == live:
        return run
    manifest = home.manifest(run)
    if not manifest.settings["deploy"]:
        objection = "was asked not to deploy"
    elif rolled_back := rolled_back_original(home, manifest):
        objection = (
            "was rolled back"
            if rolled_back.run == run
            else f"repeats the rolled-back {rolled_back.run}"
        )
    else:
        return run
    raise UserError(
        f"The latest evaluated run, {run}, {objection}. Name the run to promote: "
        "`babyweight history` lists them."
    )


def roll_back(platform: Platform, to: str | None, reason: str, by: str) -> str:
    with exclusive_rollout(platform, urgent=True) as rollout:
        ledger, live = rollout.ledger, rollout.live
        to = (to or "").strip() or None
        if live and ledger.hold and ledger.hold.run == live and to in (None, live):
            make_deployable(platform.home, live)
            rollout.remove_idle()
            # So that a retry, or a second person on call, does not go back twice.
            return f"Already rolled back to {live}. To go further back, name a run."
        target = to or ledger.rollback_target(live)
        if not target:
            raise UserError("There is no earlier release to roll back to.")
        if target == live:
            raise UserError(f"{target} is already live.")
        if target not in ledger.runs_ever_live:
            raise UserError(f"{target!r} was never live. To deploy it, use `babyweight promote`.")
        rollout.switch(target, Action.ROLLED_BACK, reason, by)
    return f"Rolled back to {target}. Later runs will not deploy until `babyweight resume`."


def resume(platform: Platform, reason: str, by: str) -> str:
    with exclusive_rollout(platform) as rollout:
        if not rollout.ledger.hold:
            return "Releases are not on hold."
        rollout.record(Event(action=Action.RESUMED, reason=reason, by=by), hold=None)
    return "The hold is lifted. The next run that passes the gate will deploy."
