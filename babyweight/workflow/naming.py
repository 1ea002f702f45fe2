"""A run's name, and how it follows from that of its DAG run."""

import hashlib
import json
from datetime import UTC, datetime

from babyweight.runs.home import RUN_ID, Home
from babyweight.runs.records.run import Manifest


def name_run(home: Home, key: str, date: datetime) -> str:
    """The same key and date always give the same run, whatever its inputs have become."""
    name = new_name(key, date)
    return _run_of(home, key, home.runs(name.rpartition("-")[0])) or name


def new_name(key: str, date: datetime) -> str:
    """The date in UTC, and a hash of the key."""
    return f"{date.astimezone(UTC):%Y%m%d-%H%M%S}-{digest(key)[:6]}"


def find_run(home: Home, name: str) -> str:
    """The run that a person means, by its own name or by Airflow's run id."""
    name = name.strip()
    found = None if RUN_ID.fullmatch(name) else _run_of(home, name, home.runs())
    return home.run(found or name).name  # Refuses a name that cannot be a run's.


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _run_of(home: Home, key: str, runs: list[str]) -> str | None:
    ending = digest(key)[:6]
    if found := next((run for run in runs if run.endswith(ending)), None):
        return found
    # In format 1, the name also depended on the inputs.
    manifests = filter(None, (Manifest.find_intact(home.run(run)) for run in runs))
    earlier = [m for m in manifests if m.run.endswith(digest(key, m.fingerprint)[:6])]
    return max(earlier, key=lambda manifest: manifest.started).run if earlier else None
