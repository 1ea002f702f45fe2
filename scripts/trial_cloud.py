"""Take a real project through two releases, a prediction, a rollback and a teardown.

It works under a name of its own, and says whether each assumption of docs/google-cloud.md held.
"""

import getpass
import logging
import secrets
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from trial_evidence import ASSUMPTIONS, Evidence, Reply, judge

from babyweight.errors import UserError, explained
from babyweight.platforms.gcp.clients import Clients
from babyweight.platforms.gcp.platform import GoogleCloudPlatform
from babyweight.platforms.interface import NoAnswerError
from babyweight.release.decisions import promote, roll_back
from babyweight.runs.records.model import Validated
from babyweight.settings import Settings
from babyweight.settings.loading import load_settings
from babyweight.workflow.doctor import diagnose
from babyweight.workflow.teardown import resources_to_delete, tear_down
from babyweight.workflow.whole_run import run_all

_ROWS = 20_000
_PAUSE_SECONDS = 0.1

log = logging.getLogger("babyweight.trial")


def trial_settings() -> Settings:
    """The project's own source and machines, with nothing that its daily runs use."""
    own = {"problem": f"trial-{secrets.token_hex(3)}", "home": None}
    small = {"data_size": _ROWS, "force": True, "deploy": True}
    plain = {"standby_hours": 24, "keep_runs": None, "request_log_share": 0}
    return load_settings(platform="gcp").model_copy(update=own | small | plain)


def check_setup(seen: Evidence) -> None:
    findings = [f"{f.name}: {f.problem}" for f in diagnose(seen.platform) if f.problem]
    if findings:
        raise UserError(" ".join(findings))


def release(seen: Evidence) -> None:
    platform = seen.platform
    settings = platform.settings.model_copy(update={"seed": len(seen.releases)})
    run = run_all(platform, read_settings=lambda: settings)
    # The trial is of the platform, whatever the gate makes of so small a model.
    promote(platform, run.id, "A trial of the project", getpass.getuser())
    seen.releases.append(run.id)


def predict(seen: Evidence) -> None:
    home, live = seen.platform.home, seen.releases[-1]
    with seen.platform.endpoint.connect() as ask:
        answer = ask(Validated.load(home.run(live)).instances[:1])
    if answer.run != live:
        raise UserError(f"{answer.run} answered in place of {live}.")
    log.info("%s predicts %s", live, answer.predictions[0])


def roll_back_under_load(seen: Evidence) -> None:
    platform = seen.platform
    instances = Validated.load(platform.home.run(seen.releases[0])).instances[:1]
    seen.before_rollback = seen.clients.endpoints.get_endpoint(name=seen.names.endpoint)
    with platform.endpoint.connect(retrying=False) as ask, ThreadPoolExecutor(1) as pool:
        rollback = pool.submit(roll_back, platform, None, "A trial", getpass.getuser())
        while not rollback.done():
            sent = time.monotonic()
            try:
                seen.replies.append(Reply(sent, ask(instances).run))
            except NoAnswerError:
                seen.replies.append(Reply(sent, None))
            time.sleep(_PAUSE_SECONDS)
        rollback.result()
    seen.rolled_back = True


def remove_everything(seen: Evidence) -> None:
    tear_down(seen.platform, with_runs=True, by=getpass.getuser())
    if left := [
        resource.description for resource in resources_to_delete(seen.platform, with_runs=True)
    ]:
        raise UserError(f"These are left: {', '.join(left)}.")


STEPS = {
    "doctor": check_setup,
    "first run and release": release,
    "second run and release": release,
    "prediction": predict,
    "rollback": roll_back_under_load,
}


def take_step(name: str, step: Callable[[Evidence], None], seen: Evidence) -> bool:
    began = time.monotonic()
    try:
        step(seen)
    except Exception as error:  # Whatever it is, the verdicts and the teardown follow.
        seen.failure = str(explained(error) or repr(error))
        print(f"FAIL      {name}: {seen.failure}")
        return False
    print(f"ok        {name}, in {(time.monotonic() - began) / 60:.1f} minutes")
    return True


def main() -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("babyweight").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the teardown still runs.
    try:
        settings = trial_settings()
        clients = Clients(settings)
        seen = Evidence(GoogleCloudPlatform(settings, clients), clients, datetime.now(UTC))
    except Exception as error:
        sys.exit(f"Error: {explained(error) or repr(error)}")
    print(
        f"Trial {settings.deployment}. If it is killed, this removes it:\n"
        f"BABYWEIGHT_PLATFORM=gcp BABYWEIGHT_PROBLEM={settings.problem} "
        f"babyweight teardown --home {settings.home_or_default} --runs --yes\n",
        flush=True,
    )
    try:
        completed = all(take_step(name, step, seen) for name, step in STEPS.items())
        verdicts = [judge(assumption, seen) for assumption in ASSUMPTIONS]
    finally:
        removed = take_step("teardown", remove_everything, seen)
    print("", *verdicts, sep="\n")
    return int(not (completed and removed) or any(verdict.held is False for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
