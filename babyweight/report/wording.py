"""The names of checks and slices, as a person would say them."""

import math
import re
from functools import partial

from babyweight.feature_types import Number
from babyweight.problem import Problem
from babyweight.runs.records.stored import Check

# Records keep only a check's name, so that is what its meaning is found by.
_FAILURES = {
    r"RMSE against always predicting the mean": "It was hardly better than a constant guess.",
    r"RMSE against the live model": "Its errors were larger than those of {other}.",
    r"RMSE against the live model for (.+)": "For {0}, it was worse than {other}.",
    r"RMSE over this and earlier releases for (.+)": (
        "For {0}, the losses of several releases added up."
    ),
    r"Coverage of the (\S+) interval": "Its {0} interval was too narrow or too wide.",
    r"Coverage of the (\S+) interval for (.+)": "For {1}, its {0} interval was too narrow.",
    r"Changes that would break callers": "It would have refused requests that {other} takes.",
    r"No fair comparison": "It could not be compared with {other}.",
    r"Usable rows": "There were too few usable rows.",
    r"Rows dropped.*": "Too many rows could not be used.",
    r"Values of (.+) that are not listed": "Too many values of {0} were not among its labels.",
    r"Shift in (.+)": "The values of {0} had shifted from those that {other} learned from.",
    r"Age of the newest row": "New rows were overdue.",
    r"(.+?): Rows": "The number of rows in {0} was unusual.",
    r"(.+?): Duplicates.*": "In {0}, rows were repeated.",
    r"(.+?): Share of (.+)": "In {0}, the share of {1} was unusual.",
    r"(.+?): (?:RMSE|Bias) of .+": "In {0}, the target did not follow the features as it used to.",
}


def failure_in_words(check: Check, other: str | None) -> str:
    """`other` is the run that served at the time."""
    for pattern, words in _FAILURES.items():
        if found := re.fullmatch(pattern, check.name, re.DOTALL):
            return words.format(
                *found.groups(), other=f"run {other}" if other else "the live model"
            )
    return f"The check “{check.name}” failed."


def blames_column(check: Check, column: str) -> bool:
    """Whether a check of the data is about this column."""
    about = rf"(Shift in|Share of|Values of|model for) {re.escape(column)}($|[ ,])"
    return not check.passed and re.search(about, check.name) is not None


def with_whole_bands(text: str, problem: Problem) -> str:
    """For a whole number, "2 to under 3" is "2", and "20 to under 35" is "20 to 34"."""
    for feature in problem.features:
        if isinstance(feature, Number) and feature.whole:
            band = rf"(?<!\w){re.escape(feature.name)} (?:(-?\d+) to )?under (-?\d+)(?![\d.])"
            text = re.sub(band, partial(_whole_band, feature), text)
    return text


def _whole_band(feature: Number, band: re.Match[str]) -> str:
    first, last = int(band[1] or math.ceil(feature.minimum)), int(band[2]) - 1
    if first == last:
        return f"{feature.name} {first}"
    return f"{feature.name} {first} to {last}" if band[1] else band[0]
