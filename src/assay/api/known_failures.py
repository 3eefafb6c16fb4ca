"""Writing a target's known-failures file from its latest results."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Unpack

from assay.api.keywords import ProjectOptions
from assay.api.reporting import latest_results
from assay.execute.known_failures import is_excusable, mark_needed
from assay.files.paths import from_here
from assay.files.text import decode, encode_like
from assay.files.writing import record
from assay.model.problems import AssayError
from assay.model.request import KnownFailure
from assay.model.results import Result
from assay.model.secrets import Secrets
from assay.model.status import Status
from assay.project.known_failures import format_line, parse_known_failures
from assay.project.project import Project
from assay.project.targets import DeclaredTarget, choose, known_failures_path

_WRONG = (Status.FAIL, Status.DIFF)
_NO_ANSWER = (Status.ERROR, Status.TIMEOUT)


class Rewritten(NamedTuple):
    path: str
    added: int
    removed: int
    left_out: Sequence[str]
    """The cases that ended in an error or a timeout, and were not listed."""
    untried: Sequence[str] = ()
    """The bad cases that no line could excuse."""


def write_known_failures(
    *, targets: Sequence[str] = (), errors: bool = False, **options: Unpack[ProjectOptions]
) -> list[Rewritten]:
    """List what fails and drop what passes. Comments, marks and the lines of cases that did not run stay."""
    project = Project((), options)
    known = project.config.targets
    chosen = choose(known, targets, update=False) or [target for target in known.values() if target.known_failures]
    for target in chosen:
        if not target.known_failures:
            remedy = f'add known_failures = "known/{target.name}.txt" to its table'
            raise AssayError(
                f"the target {target.name} names no file", target.place.path, target.place.line, help=remedy
            )
    latest = [result for result in latest_results(**options).results if result.status is not Status.CANCELLED]
    results = {target.name: [result for result in latest if result.target == target.name] for target in chosen}
    if not any(results.values()):
        raise AssayError("no target with a known_failures file has results", help="run with --target first")
    for name, own in results.items():
        if broken := next((result for result in own if result.is_broken_fixture), None):
            raise AssayError(f"{broken.label} failed, so {name}'s results prove nothing", help="mend it, and run again")
    return [_rewrite(target, results[target.name], project.root, errors) for target in chosen if results[target.name]]


def _own_status(result: Result) -> Status:
    return result.unlisted_status or result.status


def _rewrite(target: DeclaredTarget, results: Sequence[Result], root: str, errors: bool) -> Rewritten:
    path = known_failures_path(target, root) or ""
    outcomes = []

    def edit(saved: bytes | None) -> bytes:
        # Read only now, under the lock, so that what someone has saved meanwhile stays.
        text, outcome = _brought_up_to_date(decode(saved or b"", from_here(path)), from_here(path), results, errors)
        outcomes.append(outcome)
        return encode_like(text, saved or b"")

    record(path, edit, Secrets())
    return outcomes[0]


def _brought_up_to_date(text: str, shown: str, results: Sequence[Result], errors: bool) -> tuple[str, Rewritten]:
    line_end = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    known = parse_known_failures(text, shown)
    old_lines = text.removesuffix("\n").split("\n") if text else []
    lines = {number: [line] for number, line in enumerate(old_lines, 1)}
    by_entry: defaultdict[KnownFailure | None, list[Result]] = defaultdict(list)
    for result in results:
        by_entry[known.entry_for(result.name)].append(result)

    def line_for(result: Result, entry: KnownFailure | None) -> str:
        marks = {*(entry.marks if entry else ()), *filter(None, [mark_needed(result)] * errors)}
        return format_line(result.name, marks, entry.reason if entry else result.reason.partition("\n")[0][:100])

    def to_list(result: Result, entry: KnownFailure | None) -> bool:
        if not is_excusable(result):
            return False
        if mark := mark_needed(result):
            return errors and not (entry and mark in entry.marks)
        return entry is None and _own_status(result) in _WRONG

    new, removed = [], 0
    for entry, own in by_entry.items():
        mended = [r for r in own if _own_status(r) is Status.PASS and entry and "flaky" not in entry.marks]
        if entry and (mended or any(to_list(result, entry) and result.name == entry.pattern for result in own)):
            # A glob that no longer holds gives way to the names for which it still does.
            still_bad = [result for result in own if _own_status(result) in (*_WRONG, *_NO_ANSWER)]
            lines[entry.line] = [line_for(result, entry) for result in still_bad if is_excusable(result)]
            removed += bool(mended)
        else:
            new += [line_for(result, entry) for result in own if to_list(result, entry)]
    text = "".join(line + line_end for group in (*lines.values(), new) for line in group)
    left_out = [r.name for r in results if r.bad and mark_needed(r) and is_excusable(r) and not errors]
    untried = [result.name for result in results if result.bad and not is_excusable(result)]
    return text, Rewritten(shown, len(new), removed, left_out, untried)
