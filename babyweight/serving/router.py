"""Which model answers a request. A change of traffic never interrupts one."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Any

from babyweight.errors import BabyweightError
from babyweight.export.examples import example_instances
from babyweight.export.instances import clean_columns
from babyweight.export.saved_model import cause_of
from babyweight.runs.home import Home
from babyweight.runs.ledger import local_traffic
from babyweight.serving.model import Model

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


class Router:
    def __init__(self) -> None:
        # Replaced whole, so a request sees the old routes or the new, never a mixture.
        self._routes: tuple[dict[str, Model], dict[str, int]] = ({}, {})
        self._retry_at: dict[str, float] = {}

    @property
    def traffic(self) -> dict[str, int]:
        return self._routes[1]

    def choose(self) -> tuple[str, Model] | None:
        models, traffic = self._routes
        if not traffic:
            return None
        [version] = random.choices(list(traffic), list(traffic.values()))
        return version, models[version]

    def route(self, traffic: dict[str, int], locate: Callable[[str], Any]) -> None:
        """Switch once every version is loaded and warm. Until then the old routes serve."""
        loaded = self._routes[0]
        models = {v: loaded.get(v) or _warmed(Model(locate(v))) for v in traffic}
        self._routes = (models, traffic)

    def follow(self, home: Home) -> None:
        """Serve the home's endpoint now, and whatever it becomes."""
        self.catch_up(home)
        threading.Thread(target=self._keep_up, args=(home,), daemon=True).start()

    def catch_up(self, home: Home) -> None:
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

    def _load(self, version: str, home: Home) -> Model | None:
        if version in self._routes[0]:
            return self._routes[0][version]
        if time.monotonic() < self._retry_at.get(version, 0):
            return None
        try:
            return _warmed(Model(home.registered(version)))
        except Exception as error:  # A damaged model can raise nearly anything.
            if version not in self._retry_at:
                log.warning("Cannot serve %s: %s", version, cause_of(error))
            self._retry_at[version] = time.monotonic() + _RETRY_SECONDS
            return None

    def _keep_up(self, home: Home) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                self.catch_up(home)
            except (BabyweightError, OSError) as error:
                log.warning("%s Still serving as before.", error)
                time.sleep(_RETRY_SECONDS)


def _warmed(model: Model) -> Model:
    model.call(clean_columns(example_instances(model.features, 1), model.features))
    return model
