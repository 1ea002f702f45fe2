"""Running the real commands, and waiting for their processes."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-P", "-m", "babyweight"]


def babyweight(*arguments, env=None, status=0, cwd=None, stdin=None):
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd
    )
    assert result.returncode == status, result.stdout[-2000:] + result.stderr
    if "--direct_running_mode=multi_processing" not in command:  # Beam starts those processes.
        assert not re.search(r"Traceback|absl|cuda|WARNING", result.stderr), result.stderr
    return result


def refusal(*arguments, **options):
    """The message of a command that must fail."""
    return babyweight(*arguments, status=1, **options).stderr.rpartition("Error: ")[2]


@contextlib.contextmanager
def server(*arguments, log=None):
    """A client of `babyweight serve`. The lines that it logs are added to `log` at the end."""
    command = [*COMMAND, "serve", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.STDOUT, stdout=subprocess.PIPE) as process:
        try:
            line = next(line for line in process.stdout if line.startswith(b"Listening"))
            with httpx.Client(base_url=line.split()[-1].decode(), trust_env=False) as client:
                yield client
        finally:
            process.terminate()
            if log is not None:
                log += process.stdout


def in_process(*arguments):
    """The command's output, without starting TensorFlow again. It raises what the command does."""
    from typer.testing import CliRunner

    from babyweight.cli.main import app

    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def eventually(condition, seconds=240, every=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(every)
    return result


def processes_about(*words):
    """The command lines and open files, of running processes, that hold one of the words."""
    lines = []
    for process in psutil.process_iter(["cmdline", "open_files"]):
        lines.append(" ".join(process.info["cmdline"] or ()))
        lines += [file.path for file in process.info["open_files"] or ()]
    return [line for line in lines if any(str(word) in line for word in words)]


def as_variables(settings):
    return {f"BABYWEIGHT_{name.upper()}": str(value) for name, value in settings.items()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def make_bundle(folder):
    subprocess.run(["make", "-C", ROOT, "bundle", f"BUNDLE={folder}"], check=True)
    return folder
