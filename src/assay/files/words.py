"""Splitting text into words, as a shell does."""

import shlex

# shlex takes quadratic time over a long word.
MAX_CHARACTERS = 100_000


def split_words(text: str) -> list[str]:
    """Raises ValueError, whose text says what is wrong."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError("a quote is not closed, or a backslash ends it") from None
