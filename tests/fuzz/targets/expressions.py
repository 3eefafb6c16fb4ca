"""The expressions of -k, -p and `when`."""

import re
from types import SimpleNamespace

from assay.formats.canary.declarations import condition_holds, parse_when
from assay.plan.filters import filters_of
from fuzz.scratch import request
from fuzz.verdicts import refusal

PARSER = ["compare/expressions.py", "formats/canary/declarations.py"]
EXAMPLES = None
RUNS = 10_000
SEEDS = [
    b"a and not (b or a)",
    b"""'two words' or "x" and f*s[a-t]? or :all:""",
    b"1 < n <= 3 and mode != 'slow' or !m and x=* or x>1.5e0",
    b"""options='mpi and not dbg' parameters="n>1" platforms=any keywords=fa* testname=a""",
]
_CASE = SimpleNamespace(
    name="a",
    whole_words=False,
    tags=("fast",),
    aliases=(),
    needs=(),
    timeout_s=1.0,
    parameters={"n": 2, "mode": "fast", "x": "1.5"},
)
_PYTHON_TOO = re.compile(r"(?:(?:a|b|not|and|or)\b|[() ]){1,60}")


def check(data):
    # As Python decodes a command line.
    text = data.decode(errors="surrogateescape")

    def keeps(**option):
        (judge,) = filters_of(request(**option))
        return judge(_CASE) is None

    def is_met():
        return condition_holds(
            parse_when(text), options=("mpi",), testname="a", keywords=("fast",), parameters=_CASE.parameters
        )

    refusal(is_met, has_file=False)
    refusal(lambda: keeps(parameters=[text]), has_file=False)
    kept, problem = refusal(lambda: keeps(keywords=[text]), has_file=False)
    if not problem and _PYTHON_TOO.fullmatch(text):
        assert kept == eval(text.strip(), {"a": True, "b": False}), "Python decides it otherwise"
