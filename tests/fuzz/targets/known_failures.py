"""A known-failures file."""

from assay.project.known_failures import format_line, parse_known_failures
from fuzz.scratch import text_of
from fuzz.verdicts import refusal

PARSER = ["project/known_failures.py"]
EXAMPLES = "*/known/*.txt"
RUNS = 5_000
SEEDS = [b'# c\na/b  # why\nerror, flaky: a/*[0-9]?\nskip: "a: \\"b\\u00e9" # quoted\n']


def check(data):
    text = text_of("known.txt", data)
    if text:
        (entry,) = parse_known_failures(format_line(text, ["flaky"], text), "written").by_name.values()
        assert (entry.pattern, entry.marks) == (text, {"flaky"}), "a written line names another case"
    known, problem = refusal(parse_known_failures, text, "known.txt")
    if not problem:
        known.entry_for("suite/" + "a" * 40)
        lines = [format_line(entry.pattern, entry.marks, entry.reason) for entry in known.by_name.values()]
        again = parse_known_failures("\n".join(lines), "again")
        assert not again.globs, "a written name is read as a glob"
        assert [entry[:2] for entry in again.by_name.values()] == [entry[:2] for entry in known.by_name.values()]
