"""A result that explains itself: what differs, and what the program said."""

from collections.abc import Iterator

from assay.files.terminal import Styler, one_line, plural, sanitize
from assay.model.results import Result

SHOWN_DIFFERENCES = 10
SHOWN_LINES = 20
SHOWN_COLUMNS = 400


def explain_result(result: Result, paint: Styler, *, whole: bool = False) -> list[str]:
    """Lines without indentation. Unless `whole`, long parts are cut."""
    lines = sanitize(result.reason).splitlines()
    differences = result.differences if whole else result.differences[:SHOWN_DIFFERENCES]
    for difference in differences:
        note = paint(f"  {one_line(difference.note)}", "dim") if difference.note else ""
        lines += [
            paint(one_line(difference.path), "bold") + note,
            "  " + paint(f"expected: {one_line(difference.expected or '(absent)')}", "green"),
            "  " + paint(f"  actual: {one_line(difference.actual or '(absent)')}", "red"),
        ]
    if hidden := len(result.differences) - len(differences):
        lines.append(paint(f"... {plural(hidden, 'more difference')} in the log", "dim"))
    # A diff already says what matters of the output.
    if whole or not result.differences:
        lines += _stream("stdout", result.stdout, paint, whole)
    lines += _stream("stderr", result.stderr, paint, whole)
    if excerpt := result.details.get("excerpt"):
        lines += _stream(one_line(excerpt["title"]), excerpt["text"], paint, whole)
    return lines


def _stream(name: str, text: str, paint: Styler, whole: bool) -> Iterator[str]:
    if not text.strip():
        return
    lines = sanitize(text, prefixed=True).rstrip("\n").split("\n")
    cut = not whole and len(lines) > SHOWN_LINES
    yield paint(f"{name} (last {SHOWN_LINES} lines):" if cut else f"{name}:", "dim")
    for line in lines[-SHOWN_LINES:] if cut else lines:
        shown = line if whole or len(line) <= SHOWN_COLUMNS else line[:SHOWN_COLUMNS] + "..."
        # The bar keeps a test's output from passing for ours, or for a command to a CI server.
        yield paint("  | ", "dim") + shown
