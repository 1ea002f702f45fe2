"""A SavedModel. It carries the declarations that it was trained with."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from upath import UPath

from babyweight.errors import UserError
from babyweight.export.declarations import find_model, read_declarations
from babyweight.export.parameters import MIN_INTERVAL, Parameters
from babyweight.export.scorer import Scorer
from babyweight.export.signature import (
    DISTRIBUTION,
    SIGNATURE,
    distribution_names,
    input_names,
    output_name,
    parameter_specs,
    tensor_type,
)
from babyweight.problem import UID
from babyweight.storage import copy_folder, locate


@contextmanager
def moved_copy(location: UPath) -> Iterator[Path]:
    """A temporary copy of the model on this machine."""
    with tempfile.TemporaryDirectory() as folder:
        copy_folder(find_model(location), locate(folder))
        yield Path(folder)


def cause_of(error: Exception | str) -> str:
    """The one line that matters among the pages of a TensorFlow error."""
    lines = (line.strip() for line in str(error).splitlines())
    causes = [line for line in lines if line and not line.startswith(("[[", "You may be"))]
    return causes[-1] if causes else repr(error)


class SavedModel(Scorer):
    def __init__(self, location: UPath | Path | str) -> None:
        location = location if isinstance(location, UPath) else locate(location)
        with moved_copy(location) as folder:
            super().__init__(read_declarations(locate(folder)))
            try:
                self._saved = tf.saved_model.load(str(folder))
                names = (SIGNATURE, DISTRIBUTION) if self.has_intervals else (SIGNATURE,)
                self.signatures = {name: self._saved.signatures[name] for name in names}
                self.signature = self.signatures[SIGNATURE]
            except Exception as error:  # A damaged file can raise nearly anything.
                cause = cause_of(error)
                message = f"The model at {location} may be damaged, as it does not load: {cause}"
                raise UserError(message) from None

    def _compute(self, columns: Mapping[str, Any], parameters: Parameters) -> Sequence[np.ndarray]:
        if not parameters:
            return [self._run(columns)[0].numpy()]
        # The signature needs both parameters, so one that is not asked for gets any valid value.
        given = [parameters.interval or MIN_INTERVAL, float(parameters.below or 0)]
        prediction, low, high, chance = self._run(columns, tf.constant(given, tf.float32))
        wanted = [prediction]
        wanted += [] if parameters.interval is None else [low, high]
        wanted += [] if parameters.below is None else [chance]
        return [column.numpy() for column in wanted]

    def _run(self, columns: Mapping[str, Any], *parameters: tf.Tensor) -> list[tf.Tensor]:
        tensors = {f.name: tf.constant(columns[f.name], tensor_type(f)) for f in self.features}
        return self._signature_outputs(tensors, *parameters)

    def _signature_outputs(
        self, tensors: dict[str, tf.Tensor], parameters: tf.Tensor | None = None
    ) -> list[tf.Tensor]:
        """Call `serving_default`, or `distribution` if its two parameters are given."""
        tensors = tensors | {UID: tf.fill(tf.shape(tensors[self.features[0].name]), "")}
        inputs = {name: tensors[column] for column, name in input_names(self.features).items()}
        if parameters is None:
            return [self.signatures[SIGNATURE](**inputs)[output_name(self.problem.target)]]
        inputs |= zip(parameter_specs(self.features), tf.split(parameters, 2), strict=True)
        outputs = self.signatures[DISTRIBUTION](**inputs)
        return [outputs[name] for name in distribution_names(self.problem.target)]
