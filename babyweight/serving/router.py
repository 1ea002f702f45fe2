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
from babyweight.runs.home import Home
from babyweight.runs.records.run import LocalEndpoint
from babyweight.serving.model import Model

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


class Router:
    def __init__(self) -> None:
        # Replaced whole, so a request sees the old routes or the new, never a mixture.
        self._routes: tuple[dict[str, Model], dict[str, int]] = ({}, {})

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
        self._catch_up(home)
        threading.Thread(target=self._keep_up, args=(home,), daemon=True).start()

    def _catch_up(self, home: Home) -> None:
        endpoint = LocalEndpoint.find(home.folder) or LocalEndpoint()
        traffic = {version: share for version, share in endpoint.traffic.items() if share}
        if traffic != self.traffic:
            self.route(traffic, home.registered)
            log.info(
                "Serving %s", ", ".join(f"{v} ({n}%)" for v, n in traffic.items()) or "nothing"
            )

    def _keep_up(self, home: Home) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                self._catch_up(home)
            except (BabyweightError, OSError) as error:
                log.warning("%s Still serving as before.", error)
                time.sleep(_RETRY_SECONDS)


def _warmed(model: Model) -> Model:
    model.call(clean_columns(example_instances(model.features, 1), model.features))
    return model
