"""The ways in which what is live can change: release, promote, roll back, resume."""

from babyweight.errors import UserError
from babyweight.platforms.interface import Platform
from babyweight.release.gate import judge_run
from babyweight.release.repeats import repeats
from babyweight.release.rollout import Rollout, exclusive_rollout
from babyweight.runs.home import Home
from babyweight.runs.ledger import Action, Event, Ledger
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.settings import Settings


def reference_for(home: Home, synthetic: bool, live: str | None) -> str | None:
    """The model that a run is held against. Synthetic and real data say nothing of each other."""
    same_kind = live and home.manifest(live).synthetic == synthetic
    return live if same_kind else None


def rolled_back_twin(home: Home, manifest: Manifest) -> Manifest | None:
    """A run that was rolled back, whose model this one would only make again."""
    earlier = (Manifest.find(home.run(run)) for run in sorted(Ledger.of(home).rolled_back))
    return next((twin for twin in earlier if twin and repeats(home, manifest, twin)), None)


def release(platform: Platform, run: str) -> Verdict:
    """Deploy an evaluated run if the gate and the circumstances allow it."""
    home = platform.home
    settings = Settings.model_validate(home.manifest(run).settings)
    scores = Evaluated.load(home.run(run))
    verdict = judge_run(home, run)
    if verdict.outcome != Outcome.RELEASED:
        return verdict
    with exclusive_rollout(platform) as rollout:
        if run in rollout.ledger.runs_ever_live:
            return verdict  # An earlier attempt was stopped just after it had finished.
        if obstacle := _obstacle(home, rollout, run, scores, settings):
            outcome, why = obstacle
            reason = f"It passed the gate, but {why}. {verdict.reason}"
            return Verdict(outcome=outcome, reason=reason, checks=verdict.checks)
        rmse = home.manifest(run).problem.target.amount(scores.rmse)
        rollout.switch(run, Action.RELEASED, f"RMSE {rmse}.", by="the gate")
    return verdict


def _obstacle(
    home: Home, rollout: Rollout, run: str, scores: Evaluated, settings: Settings
) -> tuple[Outcome, str] | None:
    live, manifest = rollout.live, home.manifest(run)
    if not settings.deploy:
        return Outcome.NOT_DEPLOYED, "this run was asked not to deploy"
    if rollout.ledger.hold:
        return Outcome.HELD, "a rollback holds releases until `babyweight resume`"
    if live and manifest.synthetic and not home.manifest(live).synthetic:
        return Outcome.NOT_DEPLOYED, "synthetic data never replaces a model of real rows"
    reference = reference_for(home, manifest.synthetic, live)
    if reference and home.manifest(reference).as_of > manifest.as_of:
        return Outcome.SUPERSEDED, f"the live model {live} is of a later date"
    if reference != scores.compared_with:
        return Outcome.SUPERSEDED, "the live model has changed since they were compared"
    return None


def promote(platform: Platform, run: str | None, reason: str, by: str) -> str:
    """Deploy a validated run whatever the gate said. The canary still applies."""
    if not reason.strip():
        raise UserError("Give a reason: it goes on record.")
    home = platform.home
    run = run or next((other for other in home.runs() if Evaluated.find(home.run(other))), None)
    if not run or not Evaluated.find(home.run(home.manifest(run).run)):
        raise UserError("Only a run that was validated and evaluated can be promoted.")
    with exclusive_rollout(platform) as rollout:
        if rollout.live == run:
            return f"{run} is already live."
        rollout.switch(run, Action.PROMOTED, reason, by)
    return f"Promoted {run}."


def roll_back(platform: Platform, to: str | None, reason: str, by: str) -> str:
    with exclusive_rollout(platform) as rollout:
        ledger, live = rollout.ledger, rollout.live
        if ledger.hold and ledger.hold.run == live and to in (None, live):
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
