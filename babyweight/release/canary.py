"""Ask a deployed model through the endpoint, and hold its answers against its offline ones."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

from babyweight.errors import BabyweightError, UserError
from babyweight.export.instances import PROBE_PARAMETERS
from babyweight.export.parameters import CHANCE_BELOW, CHANCE_TOLERANCE
from babyweight.platforms.interface import Answer, Ask, NoAnswerError
from babyweight.problem import Target
from babyweight.runs.records.model import Validated

_CANARY_ANSWERS = 3
_ANSWERS_IN_A_ROW = 20
_EXPECTED_ANSWERS = 30
"""Enough requests are sent to expect this many, so chance alone fails no canary."""
_LIMIT_SECONDS = 1800


@dataclass
class Canary:
    run: str
    expected: Validated
    target: Target
    ask: Ask
    propagation_seconds: float
    _last_error: str = ""
    _answers: int = 0

    def try_share(self, percent: int) -> None:
        """Check its answers on a share of traffic. An error could be either model's."""
        answers = filter(None, self._requests(percent))
        if len(list(itertools.islice(answers, _CANARY_ANSWERS))) < _CANARY_ANSWERS:
            raise BabyweightError(f"The canary of {self.run} did not answer.{self._last_error}")

    def verify(self) -> None:
        """Check it with all traffic. The other model may reply until the split has spread."""
        in_a_row = 0
        for answered in self._requests(100):
            in_a_row = in_a_row + 1 if answered else 0
            if in_a_row == _ANSWERS_IN_A_ROW:
                return
        raise BabyweightError(f"{self.run} did not answer every request.{self._last_error}")

    def _requests(self, percent: int) -> Iterator[bool]:
        """For each request, whether this model answered it. Raises at a wrong answer."""
        misses = _EXPECTED_ANSWERS * 100 // percent
        deadline = time.monotonic() + _LIMIT_SECONDS
        pause = self.propagation_seconds / misses
        while misses and time.monotonic() < deadline:
            answered = self._answered()
            yield answered
            if not answered:
                misses -= 1
                time.sleep(pause)

    def _answered(self) -> bool:
        # Every second answer is for the intervals, if the model has any.
        parameters = self.expected.parameters if self._answers % 2 else None
        try:
            answer = self.ask(self.expected.instances, PROBE_PARAMETERS | (parameters or {}))
        except NoAnswerError as error:
            self._last_error = f" The last error was: {error}"
            return False
        if answer.run != self.run:
            return False
        self._answers += 1
        plain = {self.target.prediction: self.expected.predictions}
        for name, offline in (self.expected.outputs if parameters else plain).items():
            self._compare(answer, name, offline)
        return True

    def _compare(self, answer: Answer, name: str, offline: list[float]) -> None:
        if not all(name in prediction for prediction in answer.predictions):
            raise UserError(f"The model of {self.run} answers without {name}.")
        is_prediction = name == self.target.prediction
        is_chance = name == CHANCE_BELOW and not is_prediction
        tolerance = CHANCE_TOLERANCE if is_chance else self.target.tolerance * 10
        gaps = (
            abs(ours - theirs) for ours, theirs in zip(answer.values(name), offline, strict=True)
        )
        wrong = [gap for gap in gaps if not gap <= tolerance]
        # A bound steps from one tied value to the next, so rounding alone may move a single one.
        if len(wrong) > (0 if is_prediction or is_chance else 1):
            gap = f"{max(wrong):.3g}" if is_chance else self.target.amount(max(wrong), 3)
            raise UserError(f"The model of {self.run} is {gap} off its offline answers for {name}.")
