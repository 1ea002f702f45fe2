"""Commands that look after what is live."""

import getpass
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from babyweight.cli.options import (
    Config,
    HomeFolder,
    Json,
    Reason,
    Yes,
    platform_despite_mistakes,
    platform_for,
)
from babyweight.errors import UserError

if TYPE_CHECKING:
    from babyweight.platforms.interface import Platform, Resource

app = typer.Typer()


@app.command()
def status(home: HomeFolder = None, as_json: Json = False, config: Config = None) -> None:
    """Show what is live, any hold, and the last run."""
    from babyweight.cli.display import show
    from babyweight.report import facts

    show(facts.status(_platform_to_inspect(home)), as_json)


@app.command()
def history(
    limit: Annotated[int, typer.Option(min=1, help="How many runs.")] = 20,
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List runs and releases, latest first."""
    from babyweight.cli.display import show
    from babyweight.report import facts

    show(facts.history(_platform_to_inspect(home).home, limit), as_json)


@app.command()
def explain(
    run: Annotated[str | None, typer.Argument(show_default="the last run")] = None,
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show a run's verdict, and each check with its value and limit."""
    from babyweight.cli.display import show
    from babyweight.report import facts
    from babyweight.workflow.naming import find_run

    place = _platform_to_inspect(home).home
    run = find_run(place, run) if run else next(iter(place.recent_runs()), None)
    if not run:
        raise UserError(f"{place.folder} has no runs yet.")
    show(facts.run_facts(place, run), as_json)


@app.command()
def promote(
    reason: Reason,
    run: Annotated[
        str | None, typer.Argument(show_default="the last run that trained, unless it was a trial")
    ] = None,
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Deploy a run's model whatever the gate said, on record."""
    from babyweight.workflow import interventions

    platform = platform_for(home)
    _print_result(
        platform, interventions.promote(platform, run, reason, getpass.getuser()), as_json
    )


@app.command()
def rollback(
    to: Annotated[str | None, typer.Option(metavar="RUN", help="An earlier release.")] = None,
    reason: Reason = "",
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Serve the previous release again, and hold later runs back from deploying."""
    from babyweight.workflow import interventions

    platform = platform_despite_mistakes(home)
    _print_result(
        platform, interventions.roll_back(platform, to, reason, getpass.getuser()), as_json
    )


@app.command()
def resume(
    reason: Reason = "", home: HomeFolder = None, as_json: Json = False, config: Config = None
) -> None:
    """Lift a rollback's hold."""
    from babyweight.workflow import interventions

    platform = platform_despite_mistakes(home)
    _print_result(platform, interventions.resume(platform, reason, getpass.getuser()), as_json)


@app.command()
def prune(
    keep: Annotated[int, typer.Option(min=0, help="How many of the latest runs stay.")] = 10,
    yes: Yes = False,
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List old runs, and with --yes delete them. The live model and rollback target stay."""
    from babyweight.release.cleanup import prunable, prune
    from babyweight.report.page import update_overview

    platform = platform_for(home)
    _list_deleted(prune(platform, keep) if yes else prunable(platform, keep), yes, as_json)
    if yes:
        update_overview(platform.home)


@app.command()
def teardown(
    runs: Annotated[bool, typer.Option("--runs", help="Also every run and its records.")] = False,
    yes: Yes = False,
    home: HomeFolder = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the jobs, the endpoint and the registry, and with --yes delete them."""
    from babyweight.workflow.teardown import resources_to_delete, tear_down

    platform = platform_for(home)
    found = (
        tear_down(platform, runs, getpass.getuser()) if yes else resources_to_delete(platform, runs)
    )
    _list_deleted(found, yes, as_json)


@app.command()
def doctor(home: HomeFolder = None, as_json: Json = False, config: Config = None) -> None:
    """Look for set-up mistakes, without starting anything that costs money."""
    from babyweight.workflow.doctor import diagnose

    findings = list(diagnose(platform_for(home)))
    if as_json:
        print(json.dumps([finding.model_dump() for finding in findings], indent=1))
    else:
        for found in findings:
            print(f"FAIL {found.name}: {found.problem}" if found.problem else f"ok   {found.name}")
    if any(finding.problem for finding in findings):
        raise typer.Exit(1)


def _platform_to_inspect(home: str | None) -> "Platform":
    from babyweight.runs.ledger import Ledger

    platform = platform_despite_mistakes(home)
    if Ledger.is_damaged(platform.home.folder):
        path = platform.home.folder / Ledger.filename
        print(f"{path} is damaged. `babyweight doctor` says more.", file=sys.stderr)
    return platform


def _print_result(platform: "Platform", message: str, as_json: bool) -> None:
    from babyweight.report import facts

    if as_json:
        print(json.dumps({"message": message} | facts.status(platform).model_dump(mode="json")))
    else:
        print(message)


def _list_deleted(resources: Iterable["Resource"], confirmed: bool, as_json: bool) -> None:
    names = [resource.description for resource in resources]
    if as_json:
        print(json.dumps({"deleted" if confirmed else "would_delete": names}, indent=1))
        return
    verb = "Deleted" if confirmed else "Would delete"
    print("\n".join(f"{verb} {name}" for name in names) or "There is nothing to delete.")
    if names and not confirmed:
        print("Nothing was deleted. Add --yes to go ahead.", file=sys.stderr)
