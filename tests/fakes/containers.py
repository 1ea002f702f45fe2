"""Images are virtualenvs, and containers are processes."""

import contextlib
import dataclasses
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

STEP = 0.15  # seconds spent in a transient state, so that callers see it
# Mounts a container's own folder over the one that holds them all, and runs the command there.
OWN_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
OWN_DISK += ['mount --bind "$PWD" "$HOME" && cd "$HOME" && exec "$@"', "sh"]


@dataclasses.dataclass
class Image:
    bin: Path
    entrypoint: list
    cmd: list = dataclasses.field(default_factory=list)
    env: dict = dataclasses.field(default_factory=dict)
    flex_template_file: Path | None = None

    def command(self, spec, variables):
        """Kubernetes' rules: `command` replaces ENTRYPOINT and drops CMD; `args` replace CMD."""

        def expand(match):
            return match[0][1:] if match[1] else variables.get(match[2], match[0])

        command, args = (
            [re.sub(r"(\$)?\$\((\w+)\)", expand, word) for word in words]
            for words in (spec.command, spec.args)
        )
        words = command + args if command else [*self.entrypoint, *(args or self.cmd)]
        return [str(word) for word in words]


class Container:
    def __init__(self, command, env, folder):
        self.command = command
        self.log = folder / "output.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*OWN_DISK, *command],
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def running(self):
        return self.process.poll() is None

    def last_output(self):
        return self.log.read_text(errors="replace")[-3000:]

    def show_output(self):
        """Stands in for Cloud Logging: pytest shows it beside a failure."""
        print(f"{self.command} wrote to {self.log}:\n{self.last_output()}", file=sys.stderr)

    def stop(self):
        # The whole group, as a container takes its workers with it.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@dataclasses.dataclass
class Ending:
    how: str  # succeed, fail, cancel, drain or timeout
    status: int = 1
    output: str = "The test scripted this failure."


class Containers:
    """Owns every process and background thread. A thread stops the process that it started."""

    def __init__(self, cloud):
        self.closing = threading.Event()
        self._cloud = cloud
        self._threads = []

    def background(self, function, *args):
        thread = threading.Thread(target=function, args=args, daemon=True)
        thread.start()
        self._threads.append(thread)

    def pause(self, seconds=STEP):
        self.closing.wait(seconds)

    @contextlib.contextmanager
    def running(self, image, command, variables, files=None):
        parent = self._cloud.root / "containers"
        parent.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=parent))
        for name, content in (files or {}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        # Nothing is inherited: a real container does not see its caller's variables or folder.
        own = {name: str(value) for name, value in (image.env | variables).items()}
        env = {"HOME": str(parent), "TMPDIR": str(parent)}
        env |= {"LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
        env |= own | self._cloud.env
        env["PATH"] = f"{Path(image.bin).absolute()}{os.pathsep}{os.defpath}"
        if "PYTHONPATH" in own:
            env["PYTHONPATH"] += os.pathsep + own["PYTHONPATH"]
        container = Container(command, env, folder)
        try:
            yield container
        finally:
            container.stop()

    def interruption(self, cancelled, timeout=None):
        """A function that gives a job's Ending once it has been cancelled or is out of time."""
        deadline = time.monotonic() + (timeout or math.inf)

        def ending():
            if cancelled.is_set() or self.closing.is_set():
                return Ending("cancel")
            return Ending("timeout") if time.monotonic() > deadline else None

        return ending

    def run_job(self, image, command, variables, script, cancelled, timeout=None):
        """Run a job to its end, or act out `script` in its place."""
        interruption = self.interruption(cancelled, timeout)
        if script == "hang":
            return self._wait(lambda: True, interruption)
        if cancelled.is_set() or script:
            return Ending("cancel" if cancelled.is_set() else script)
        with self.running(image, command, variables) as container:
            if ending := self._wait(lambda: container.running, interruption):
                return ending
        if status := container.process.returncode:
            container.show_output()
            return Ending("fail", status, container.last_output())
        return Ending("succeed")

    def _wait(self, busy, interruption):
        while busy():
            self.pause(0.02)
            if ending := interruption():
                return ending
        return None

    def close(self):
        self.closing.set()
        for thread in self._threads:
            thread.join()
