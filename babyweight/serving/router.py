"""Which model answers a request. A change of traffic never interrupts one."""

import logging
import random
import threading
import time
from typing import Any

from babyweight.errors import BabyweightError
from babyweight.export.examples import example_instances
from babyweight.export.instances import InstanceReader
from babyweight.export.parameters import Parameters
from babyweight.export.saved_model import cause_of
from babyweight.runs.home import Home
from babyweight.runs.ledger import local_traffic
from babyweight.serving.model import Model

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


class Version:
    """A model that is loaded and warm, under the name that its answers carry."""

    def __init__(self, name: str, location: Any) -> None:
        self.name = name
        self.model = Model(location)
        self.reader = InstanceReader(self.model.features)
        columns = self.reader.columns(self.reader.rows(example_instances(self.model.features, 1)))
        self.model.call(columns)
        if self.model.has_intervals:
            self.model.outputs(columns, Parameters(interval=0.8))


class Router:
    def __init__(self) -> None:
        # Replaced whole, so a request sees the old routes or the new, never a mixture.
        self._routes: tuple[dict[str, Version], dict[str, int]] = ({}, {})
        self._retry_at: dict[str, float] = {}

    @property
    def traffic(self) -> dict[str, int]:
        return self._routes[1]

    def choose(self) -> Version | None:
        versions, traffic = self._routes
        if len(versions) < 2:
            return next(iter(versions.values()), None)
        return random.choices(list(versions.values()), list(traffic.values()))[0]

    def serve_only(self, name: str, location: str) -> None:
        self._routes = ({name: Version(name, location)}, {name: 100})

    def follow(self, home: Home) -> None:
        """Serve the home's endpoint now, and whatever it becomes."""
        self.reload(home)
        threading.Thread(target=self._keep_reloading, args=(home,), daemon=True).start()

    def reload(self, home: Home) -> None:
        """Serve with the versions that load. If none does, go on as before."""
        wanted = {version: share for version, share in local_traffic(home).items() if share}
        models = {v: model for v in wanted if (model := self._load(v, home))}
        traffic = {version: wanted[version] for version in models}
        self._retry_at = {v: at for v, at in self._retry_at.items() if v in wanted}
        if traffic != self.traffic and (traffic or not wanted):
            self._routes = (models, traffic)
            log.info(
                "Serving %s", ", ".join(f"{v} ({n}%)" for v, n in traffic.items()) or "nothing"
            )

    def _load(self, version: str, home: Home) -> Version | None:
        if version in self._routes[0]:
            return self._routes[0][version]
        if time.monotonic() < self._retry_at.get(version, 0):
            return None
        try:
            return Version(version, home.registered(version))
        except Exception as error:  # A damaged model can raise nearly anything.
            if version not in self._retry_at:
                log.warning("Cannot serve %s: %s", version, cause_of(error))
            self._retry_at[version] = time.monotonic() + _RETRY_SECONDS
            return None

    def _keep_reloading(self, home: Home) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                self.reload(home)
            except (BabyweightError, OSError) as error:
                log.warning("%s Still serving as before.", error)
                time.sleep(_RETRY_SECONDS)
