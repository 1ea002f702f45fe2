"""Run the retraining DAG once in this process, with Airflow's own log sent to a file."""

import atexit
import gc
import os
import sys
from pathlib import Path


def main() -> int:
    log_path = Path(os.environ["AIRFLOW_HOME"], "run.log")
    log_path.parent.mkdir(parents=True, exist_ok=True)
    terminal = os.fdopen(os.dup(2), "w", buffering=1)
    print(f"Running babyweight_retrain. Airflow's log is {log_path}", file=terminal)
    with log_path.open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    gc.set_threshold(100_000)  # Collecting among Airflow's imports would add three seconds.
    atexit.register(gc.freeze)
    os.environ.setdefault("BABYWEIGHT_RETRY_SECONDS", "1")

    from airflow.dag_processing.dagbag import DagBag
    from airflow.utils.db import initdb

    initdb()
    dags = DagBag()
    if dags.import_errors:
        print(*(e.strip().splitlines()[-1] for e in dags.import_errors.values()), file=terminal)
        return 1
    dag = dags.dags["babyweight_retrain"]

    def tell(context: dict) -> None:
        task, reason = context["ti"], context.get("exception") or ""
        print(f"{task.task_id:20}{task.state.value} {reason}".rstrip(), file=terminal)

    for task in dag.tasks:
        for event in ("success", "failure", "skipped"):
            getattr(task, f"on_{event}_callback").append(tell)
    return 0 if dag.test(logical_date=None).state == "success" else 1


if __name__ == "__main__":
    sys.exit(main())
