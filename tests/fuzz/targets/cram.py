"""Cram files, and what `--update` writes into them."""

from assay.formats.cram import matching
from assay.formats.cram.transcript import Transcript
from fuzz.verdicts import refusal

PARSER = ["formats/cram/transcript.py", "formats/cram/matching.py"]
EXAMPLES = "cram/**/*.t"
RUNS = 10_000
SEEDS = [
    b"Prose.\n\n  $ a \\\n  > b\n  \\d+ (re)\n  *? (glob)\n  \\t\\xff (esc)\n  c (no-eol)\n  [1]\n",
    b"\xef\xbb\xbf  $ a\r\n  b\r\n  $ c",
    b"Mixed.\r\n  $ a\n  b\r\n",
    b"Cut.\r\n  $ a\r",
    b"$ \xc2\x85\n  $ a\n",
]


def read(data):
    return Transcript(data, "it.t", indent=2, dos2unix=False)


def check(data):
    before, problem = refusal(read, data)
    if problem or not before.commands:
        return
    # The file's own bytes stand in for what its first command prints.
    printed = matching.lines_of(data, 1, ascii_only=False)
    first = before.commands[0]
    # A user's own expression may take any time, and a glob its length times the line's.
    expected = [line for line in first.expected if len(line) < 200 and not line.endswith(" (re)")]
    after = read(before.with_output({first: matching.updated(expected, printed)}))
    assert [one.source for one in after.commands] == [one.source for one in before.commands], "a command changed"
    assert matching.holds(after.commands[0].expected, printed), "what was recorded does not hold"
