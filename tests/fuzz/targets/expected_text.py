"""An expected text with patterns and numbers, and what `--update` makes of it. A form feed parts it from the output."""

from assay.compare.lines import compare_text, updated_text
from assay.compare.rules import Rules
from fuzz.verdicts import refusal

PARSER = ["compare/line_patterns.py", "compare/text_numbers.py", "compare/rules.py"]
EXAMPLES = None
RUNS = 5_000
SEEDS = [
    b"took <number> s at <timestamp>\r\n<literal <any>> <string>\n\ftook 1.5 s at 2020-01-01T00:00:00Z\n<any> b\n",
    b"e = 1.00D+03  -2.5 nan v1.2\nend\fe =  1.001e3 -2.5 NaN v1.3\nnew\nend\n",
]


def check(data):
    expected, _, actual = data.decode(errors="surrogateescape").partition("\f")
    for rules in (Rules(), Rules(relative_tolerance=0.01)):
        # A line may be refused for the work that its patterns ask for.
        _, problem = refusal(compare_text, expected, actual, rules, has_file=False)
        if problem:
            return
        updated, problem = refusal(updated_text, expected, actual, rules, has_file=False)
        assert problem or not compare_text(updated, actual, rules).differences, "what was recorded does not hold"
