"""Ask a deployed model through the endpoint, and hold its answers against its offline ones."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.interface import Ask, NoAnswerError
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

    def try_share(self, percent: int) -> None:
        """An error does not say which model gave it, so here only the answers count."""
        answers = filter(None, self._requests(percent))
        if len(list(itertools.islice(answers, _CANARY_ANSWERS))) < _CANARY_ANSWERS:
            raise BabyweightError(f"The canary of {self.run} did not answer.{self._last_error}")

    def verify(self) -> None:
        """With all traffic. Until that has reached every front end, the other model may reply."""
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
        try:
            answer = self.ask(self.expected.instances)
        except NoAnswerError as error:
            self._last_error = f" The last error was: {error}"
            return False
        if answer.run != self.run:
            return False
        served = answer.values(self.target.prediction)
        for online, offline in zip(served, self.expected.predictions, strict=True):
            if not abs(online - offline) <= self.target.tolerance * 10:
                gap = self.target.amount(abs(online - offline), 3)
                raise UserError(f"The model of {self.run} is {gap} off its offline answers.")
        return True
