"""Find a user's mistake in a Beam worker's error, which arrives as the text of a traceback."""

import re

from babyweight.errors import UserError

_MISTAKES = {
    # In an analysis, or in the saved transform. The cause is the line before the graph's nodes,
    # and what follows it may quote rows.
    r"""(?s)(?:apply the transformation: "|InvalidArgumentError: [^\n]*'transform_features_layer)"""
    r""".*?([^\n]+?)(?:\n\s*\[\[|"\.\s+Batch instances)""": (
        "preprocessing_fn failed on a row: {}"
    ),
    r"(?s)UserError: (.*?) \[while running": "{}",
    r"(?:ValueError|ArrowInvalid): (.*) \[while running '(?:Analyze|Transform)/": (
        "preprocessing_fn cannot be used: {}"
    ),
    r"order of analyzers": (
        "preprocessing_fn differs from call to call. "
        "Give each of its analyzers a name, or call them in a fixed order."
    ),
}


def user_error_in(text: str) -> UserError | None:
    for pattern, message in _MISTAKES.items():
        if found := re.search(pattern, text):
            return UserError(message.format(*map(str.strip, found.groups())))
    return None
