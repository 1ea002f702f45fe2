"""Find every set-up mistake that can be found before a run starts."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import BaseModel

from babyweight.data.rows import RowReader
from babyweight.errors import UserError
from babyweight.platforms.interface import Inspection, Platform
from babyweight.problem_files import ProblemFiles
from babyweight.release.maintenance import rollback_target
from babyweight.release.rollout import live_run
from babyweight.runs.copies import damaged_copies
from babyweight.runs.home import SPARES, Home
from babyweight.runs.ledger import Ledger, damaged_home_records
from babyweight.runs.records.run import Manifest
from babyweight.storage import remove, write_atomically
from babyweight.workflow.inputs import reachable_source

_REPAIRABLE = "It has a good copy, from which the next run repairs it."


class Finding(BaseModel):
    name: str
    problem: str | None = None


def diagnose(platform: Platform) -> Iterator[Finding]:
    for inspection in (
        *platform.inspections(),
        Inspection("Source", lambda: _read_source(platform)),
        Inspection("Home", lambda: _write_home(platform)),
        Inspection("Endpoint", lambda: _match_endpoint(platform)),
        Inspection("Records", lambda: _read_records(platform.home)),
        Inspection("Live model", lambda: _check_model(platform.home, live_run(platform))),
        Inspection(
            "Rollback target", lambda: _check_model(platform.home, rollback_target(platform))
        ),
    ):
        try:
            inspection.run()
        except Exception as error:  # Whatever it is, the remaining inspections still run.
            yield Finding(name=inspection.name, problem=str(error) or repr(error))
        else:
            yield Finding(name=inspection.name)


def _read_source(platform: Platform) -> None:
    settings = platform.settings
    source = reachable_source(platform, settings)
    problem = ProblemFiles.of(settings).problem()
    if not RowReader.of(problem, settings, source, datetime.now(UTC).date()).parts(source):
        raise UserError(f"{source.name} has no rows that pass the filter.")


def _write_home(platform: Platform) -> None:
    path = platform.home.folder / ".doctor"
    write_atomically(path, b"")
    remove(path)


def _match_endpoint(platform: Platform) -> None:
    home, live = platform.home, live_run(platform)
    if live and not Manifest.is_in(home.spare(live)):
        home.manifest(live)
    ledger, traffic = Ledger.or_empty(home), platform.endpoint.traffic()
    standby = ledger.on_standby(traffic)
    idle = [run for run in ledger.idle(traffic) if not (standby and standby.run == run)]
    if idle and ledger.restore is None:
        raise UserError(f"{idle[0]} is deployed with no traffic. The next run removes it.")


def _read_records(home: Home) -> None:
    for name in damaged_home_records(home):
        if not name.startswith(SPARES):
            raise UserError(f"{home.folder / name} is damaged. {_REPAIRABLE}")


def _check_model(home: Home, run: str | None) -> None:
    found = damaged_copies(home, run) if run else ()
    damage = [damaged for damaged in found if not home.relative(damaged.path).startswith(SPARES)]
    if damage:
        damaged = min(damage, key=lambda damaged: damaged.good_content is not None)
        remedy = "No copy is known to be good." if damaged.good_content is None else _REPAIRABLE
        raise UserError(f"{damaged.path} is missing or damaged. {remedy}")
