"""A scenario's file of arguments."""

import contextlib
import shlex

from assay.files.words import MAX_CHARACTERS, split_words
from assay.formats.tc.folders import _without_comments

PARSER = ["formats/tc/folders.py", "files/words.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [b'--a \'b # c\' \\\n "d\\"e" f#g \\#h\n']


def words_in(text):
    return split_words(_without_comments(text))


def check(data):
    text = data.decode(errors="replace")
    quoted = shlex.join([text, "#"])
    if len(quoted) <= MAX_CHARACTERS:
        assert words_in(quoted) == [text, "#"], "a quoted word was changed"
    # This is how an open quote is refused.
    with contextlib.suppress(ValueError):
        words_in(text)
