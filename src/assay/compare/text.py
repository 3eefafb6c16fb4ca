"""Compare texts in which only the amount of white space may differ."""

import re

from assay.compare.excerpts import excerpts
from assay.compare.matcher import Comparison
from assay.model.results import Difference

# ASCII only: a non-breaking space is content.
_SPACE = re.compile(r"\s+", re.ASCII)


def compare_whitespace_normalised(expected_text: str, actual_text: str) -> Comparison:
    expected, actual = (_SPACE.sub(" ", text).strip(" ") for text in (expected_text, actual_text))
    if expected == actual:
        return Comparison()
    note = "compared as text, with each run of white space as one space"
    return Comparison((Difference("$", *excerpts(expected, actual), note),), 1)
