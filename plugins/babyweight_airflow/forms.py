"""The forms of manual triggers. A field left as it is keeps the configured setting."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import Param

from babyweight.settings import Settings
from babyweight.settings.loading import load_settings


def _optional(kind: str, title: str, description: str, **rules: Any) -> Param:
    return Param(None, type=["null", kind], title=title, description=description, **rules)


def _switch(default: bool, title: str, description: str) -> Param:
    return Param(default, type="boolean", title=title, description=description)


RETRAIN_FORM = {
    "source": _optional("string", "Source", "A file, folder, glob or bq://PROJECT.DATASET.TABLE."),
    "data_size": _optional("integer", "Data size", "Sample this many rows.", minimum=1),
    "epochs": _optional("integer", "Epochs", "Train for at most this many.", minimum=1),
    "deploy": _switch(True, "Deploy", "Deploy the model if the gate allows it."),
    "force": _switch(False, "Force", "Run even if nothing has changed."),
    "accept_shift": _switch(False, "Accept shift", "Train even if the data has shifted."),
}

ROLLBACK_FORM = {
    "reason": _optional("string", "Reason", "Why, for the record."),
    "to": _optional("string", "Run", "An earlier release. By default, the previous one."),
    "lift_hold": _switch(False, "Lift the hold", "Do not roll back: let runs deploy again."),
}


def settings_from_form(form: Mapping[str, Any]) -> Settings:
    return load_settings(
        source=form["source"] or None,
        data_size=form["data_size"],
        epochs=form["epochs"],
        deploy=None if form["deploy"] else False,
        force=form["force"] or None,
        max_shift=1 if form["accept_shift"] else None,
    )
