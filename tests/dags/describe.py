"""Runs in Airflow's environment: parse the DAGs, and print a description of them as JSON."""

import json
import sys

# Leave the checkout out of reach, as it is on Composer.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]

from airflow import plugins_manager  # noqa: E402
from airflow.dag_processing.dagbag import DagBag  # noqa: E402

bag = DagBag()
plugins = [plugin["name"] for plugin in plugins_manager.get_plugin_info()]
description = {
    "errors": {**bag.import_errors, **plugins_manager.get_import_errors()},
    "plugins": plugins,
    "package": sys.modules["babyweight"].__file__,
    "modules": sorted(sys.modules),
    "dags": {
        dag.dag_id: {
            "schedule": dag.schedule,
            "catchup": dag.catchup,
            "max_active_runs": dag.max_active_runs,
            "doc": dag.doc_md,
            "starts_paused": dag.is_paused_upon_creation,
            "tasks": [
                {
                    "id": task.task_id,
                    "retries": task.retries,
                    "teardown": task.is_teardown,
                    "minutes": task.execution_timeout.total_seconds() / 60,
                    "retry_policy": task.has_retry_policy,
                    "outlets": [asset.name for asset in task.outlets],
                    "alerts": bool(task.on_failure_callback),
                    "mode": getattr(task, "mode", None),
                }
                for task in dag.topological_sort()
            ],
        }
        for dag in bag.dags.values()
    },
}
print(json.dumps(description))
