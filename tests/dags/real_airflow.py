"""Real Airflow, in its own environment."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.commands import ROOT

PYTHON = ROOT / ".venv" / "airflow" / "bin" / "python"
HERE = Path(__file__).parent
OTHER_OUTCOMES = ["held", "not_deployed", "rejected", "superseded", "tied"]
"""The tasks that are not green in a run that released its model."""


class Airflow:
    def __init__(self, folder, **variables):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        # HERE has the notifier and a sitecustomize. The fake cloud's own must come first.
        path = [os.environ.get("PYTHONPATH"), str(HERE)]
        self.env = {
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            "AIRFLOW_HOME": str(folder),
            "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(ROOT / "plugins"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "BABYWEIGHT_PYTHON": sys.executable,
            "BABYWEIGHT_RETRY_SECONDS": "0",
            "BABYWEIGHT_NOTIFIER": "file_notifier.FileNotifier",
            "BABYWEIGHT_NOTIFIER_ARGUMENTS": json.dumps(
                {"path": str(folder / "alerts"), "text": "{{ babyweight_message }}"}
            ),
            **variables,
        }

    def run(self, dag="babyweight_retrain", env=None, **form):
        """Trigger a DAG with no logical date, and run it to its end."""
        result, alerts = self.folder / "result.json", self.folder / "alerts"
        alerts.write_text("")
        command = [PYTHON, HERE / "drive.py", dag, json.dumps(form), result]
        subprocess.run(command, env=os.environ | self.env | (env or {}), check=True, timeout=600)
        return SimpleNamespace(**json.loads(result.read_text()), alerts=alerts.read_text())
