"""Find every set-up mistake that can be found before a run starts."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import BaseModel

from babyweight.data.rows import RowReader
from babyweight.errors import UserError
from babyweight.platforms.interface import Inspection, Platform
from babyweight.problem_files import ProblemFiles
from babyweight.release.rollout import live_run
from babyweight.storage import remove, write_atomically
from babyweight.workflow.inputs import reachable_source


class Finding(BaseModel):
    name: str
    problem: str | None = None


def diagnose(platform: Platform) -> Iterator[Finding]:
    for inspection in (
        *platform.inspections(),
        Inspection("Source", lambda: _read_source(platform)),
        Inspection("Home", lambda: _write_home(platform)),
        Inspection("Endpoint", lambda: _match_endpoint(platform)),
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
    if live := live_run(platform):
        platform.home.manifest(live)
