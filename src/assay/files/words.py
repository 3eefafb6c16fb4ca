"""Splitting text into words, as a shell does."""

import re

MAX_CHARACTERS = 100_000

# The rules are those of shlex.split, which takes quadratic time over a long word.
_PIECE = re.compile(
    r"""
      (?P<space> [ \t\r\n]+ )
    | (?P<bare> [^ \t\r\n'"\\]+ )
    | \\ (?P<escaped> . )
    | ' (?P<single_quoted> [^']* ) '
    | " (?P<double_quoted> (?: [^"\\] | \\. )* ) "
    | (?P<unclosed> . )
    """,
    re.DOTALL | re.VERBOSE,
)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\])')


def split_words(text: str) -> list[str]:
    """Raises ValueError, whose text says what is wrong."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(text):
        match piece.lastgroup:
            case "space":
                words.append([])
            case "double_quoted":
                words[-1].append(_ESCAPE_IN_QUOTES.sub(r"\1", piece["double_quoted"]))
            case "bare" | "escaped" | "single_quoted" as kind:
                words[-1].append(piece[kind])
            case _:
                raise ValueError("a quote is not closed, or a backslash ends it")
    return ["".join(pieces) for pieces in words if pieces]
