"""The local endpoint is one file, which `babyweight serve` follows."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from babyweight.errors import BabyweightError
from babyweight.platforms.interface import Answer, Ask
from babyweight.runs.home import Home
from babyweight.runs.records.run import LocalEndpoint

_START_SECONDS = 180


class FolderEndpoint:
    def __init__(self, home: Home, command: list[str]) -> None:
        self._home = home
        self._command = command

    def traffic(self) -> dict[str, int]:
        return (LocalEndpoint.find(self._home.folder) or LocalEndpoint()).traffic

    def deploy(self, run: str) -> None:
        self._save({run: 0} | self.traffic())

    def route(self, traffic: dict[str, int]) -> None:
        self._save(dict.fromkeys(self.traffic(), 0) | traffic)

    def undeploy(self, run: str) -> None:
        self._save({other: share for other, share in self.traffic().items() if other != run})

    def unregister(self, run: str) -> None:
        """The registry is the home's own folder, so there is no other entry to remove."""

    def settle(self) -> None:
        """Every change is one rename, so none is ever under way."""

    @contextmanager
    def connect(self) -> Iterator[Ask]:
        """Through a server of its own, since the user may not be running one."""
        import httpx

        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/predict"
            arguments = [f"--home={self._home.folder}", f"--socket={listener.fileno()}"]
            server = subprocess.Popen(
                [*self._command, "serve", *arguments],
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )

        def ask(instances: list[dict[str, Any]]) -> Answer:
            try:
                reply = client.post(url, json={"instances": instances}).raise_for_status().json()
            except httpx.HTTPError as error:
                server.terminate()
                cause = server.communicate()[1].strip().rpartition("\n")[2]
                raise BabyweightError(f"The endpoint did not answer: {cause or error}") from None
            return Answer(reply["deployedModelId"], reply["predictions"])

        with server, httpx.Client(timeout=_START_SECONDS, trust_env=False) as client:
            try:
                yield ask
            finally:
                server.kill()

    def _save(self, traffic: dict[str, int]) -> None:
        LocalEndpoint(traffic=traffic).save(self._home.folder)
