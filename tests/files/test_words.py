"""Splitting into words, with shlex as the oracle."""

import random
import shlex

import pytest

from assay.files.words import split_words


def test_words_and_refusals_are_those_of_shlex():
    chance = random.Random(1)
    for _ in range(20_000):
        text = "".join(chance.choices("ab#$é\0\xa0\v  \t\r\n''\"\"\\\\", k=chance.randrange(12)))
        try:
            expected = shlex.split(text)
        except ValueError:
            with pytest.raises(ValueError, match="a quote is not closed"):
                split_words(text)
        else:
            assert split_words(text) == expected, repr(text)
