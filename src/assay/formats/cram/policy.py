"""Running one `.t` file: its verdict, what its failure is grouped by, and `--update`."""

import json
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import assay
from assay import Status, Verdict

from . import matching, shell
from .settings import Settings
from .transcript import Command, Transcript, to_bytes

SKIP_STATUS = 80
_NOT_STARTED = (126, 127)
# The others are from `timeout`, and for a program that a signal ended.
_NEVER_RECORDED = {*_NOT_STARTED, 124, *range(129, 160)}
_ENDS_THE_SHELL = re.compile(r"\bexit\b|\bexec +[^\d<>& ]")
# In `echo a | tool`, it is the tool that is under test.
_FEEDS_A_PIPE = re.compile(r"""\s*(?:echo|printf|cat)\s(?:'[^']*'|"[^"]*"|[^'"|;&])*\|(?!\|)(?=\s*\S)""")
_EXCERPT_CHARACTERS = 400


class Mismatch(NamedTuple):
    command: Command
    status: int
    lines: list[str]
    """What would hold in place of the command's expected lines."""

    @property
    def has_new_status(self) -> bool:
        return bool(self.status) and self.command.expected[-1:] != self.lines[-1:]

    @property
    def lacks_a_program(self) -> bool:
        return self.has_new_status and self.status in _NOT_STARTED

    @property
    def is_a_new_crash(self) -> bool:
        if self.has_new_status and self.status in _NEVER_RECORDED:
            return True
        was_expected = assay.reports_a_crash("\n".join(self.command.expected))
        return assay.reports_a_crash("\n".join(self.lines)) and not was_expected


class CramPolicy(assay.ExecutionPolicy):
    def setup(self, case: assay.TestCase) -> None:
        self._file = os.path.normpath(os.path.join(case.request.root, case.spec.path))
        self._settings = settings = Settings(**case.spec.settings)
        try:
            data = assay.read_bytes(self._file, case.spec.path)
            self._transcript = Transcript(data, case.spec.path, indent=settings.indent, dos2unix=settings.dos2unix)
        except assay.AssayError as error:
            raise assay.BrokenTest(*error.args) from None
        self._commands = self._transcript.commands
        if not self._commands:
            case.set_status(Status.SKIP, "it has no command")

    def execute(self, case: assay.TestCase) -> list[shell.Output]:
        outputs = shell.run(case, self._file, self._commands, self._settings)
        # If the time ran out, this is the command that took it.
        _point_at(case, self._commands[len(outputs) - 1])
        return outputs

    def judge(self, case: assay.TestCase, outputs: list[shell.Output]) -> Verdict:
        code = case.exit_code or 0
        last = self._commands[len(outputs) - 1]
        if code == SKIP_STATUS:
            return Verdict(Status.SKIP, f"it exited with {SKIP_STATUS} at line {last.line}")
        may_exit = last is self._commands[-1] and _ENDS_THE_SHELL.search("\n".join(last.source))
        if outputs[-1].status is None and may_exit and code >= 0:
            outputs[-1].status = code
        mismatches = self._mismatches(outputs)
        if outputs[-1].status is None or code < 0:
            _report(case, mismatches)
            return self._cut_short(case, last, outputs[-1].printed)
        if not mismatches:
            return Verdict(Status.PASS)
        crashes = [one for one in mismatches if one.is_a_new_crash]
        if case.request.update and not crashes:
            content = self._transcript.with_output({one.command: one.lines for one in mismatches})
            case.record(self._file, content, replacing=self._transcript.data)
            _warn_of_new_failures(case, mismatches)
            _warn_of_own_paths(case, mismatches)
            return Verdict(Status.PASS, f"updated {case.spec.path}")
        _report(case, mismatches)
        reason = f"the output differs at line {mismatches[0].command.line}"
        if len(mismatches) > 1:
            reason += f", and for {len(mismatches) - 1} more of its commands"
        if unstarted := next((one for one in mismatches if one.lacks_a_program), None):
            remedy = "install it, or choose the target that puts it on PATH"
            message = f"it could not be tried: {_program(unstarted.command)} {_symptom(unstarted)}"
            raise assay.BrokenTest(message, case.spec.path, unstarted.command.line, help=remedy)
        if case.request.update:
            reason += f"\nnot recorded: line {crashes[0].command.line} met a crash or a timeout"
            reason += "; if that is right, write its output and status by hand"
        return Verdict(Status.FAIL, reason)

    def _mismatches(self, outputs: Sequence[shell.Output]) -> list[Mismatch]:
        """Among the commands that ended."""
        found = []
        for command, output in zip(self._commands, outputs, strict=False):
            if output.status is None:
                break
            actual = matching.lines_of(output.printed, output.status, ascii_only=self._settings.escape7bit)
            if not matching.holds(command.expected, actual):
                found.append(Mismatch(command, output.status, matching.updated(command.expected, actual)))
        return found

    def _cut_short(self, case: assay.TestCase, last: Command, printed: bytes) -> Verdict:
        ending = f"the shell {assay.describe_exit(case.exit_code or 0)} before the end of the file"
        case.details.setdefault("symptom", {"message": ending})
        if case.differences:
            # Beside a diff, reports leave the output out.
            text = printed[-_EXCERPT_CHARACTERS:].decode(errors="replace")
            case.details["excerpt"] = {"title": f"the output of line {last.line}", "text": text}
        _point_at(case, last)
        causes = "`exit`, `set -e`, a syntax error, `exec >FILE`, or a command that reads stdin and lacks </dev/null"
        return Verdict(Status.FAIL, f"{ending}, at line {last.line}\nthe usual causes are {causes}")


def _warn_of_new_failures(case: assay.TestCase, recorded: Sequence[Mismatch]) -> None:
    """A program that is set up wrongly refuses every command, and that must not become the right answer unseen."""
    failed = [one for one in recorded if one.has_new_status]
    if failed:
        more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
        case.warn(f"recorded a command that fails{more}: {_program(failed[0].command)} {_symptom(failed[0])}")


def _warn_of_own_paths(case: assay.TestCase, recorded: Sequence[Mismatch]) -> None:
    for mismatch in recorded:
        if any(f"{case.request.root}/" in line for line in mismatch.lines):
            message = f"recorded the project's own path below line {mismatch.command.line}, so it fails anywhere else"
            case.warn(f"{message}: write `*` in its place, and end the line with ` (glob)`")


def _point_at(case: assay.TestCase, command: Command) -> None:
    case.details["line"] = command.line
    case.set_input(f"line {command.line}", "\n".join(_shown(command.as_written)))


def _report(case: assay.TestCase, mismatches: Sequence[Mismatch]) -> None:
    if not mismatches:
        return
    case.differences = [_difference(case.spec.path, mismatch) for mismatch in mismatches]
    # Later commands often fail only because the first did.
    first = mismatches[0]
    _point_at(case, first.command)
    if f"\n {_shown(first.command.as_written)[0]}\n" in case.differences[0].diff:
        # The diff shows the command already.
        case.set_input("", "")
    case.details["symptom"] = {"subject": _program(first.command), "message": _symptom(first)}


def _difference(path: str, mismatch: Mismatch) -> assay.Difference:
    command = mismatch.command
    heading, expected, actual = _shown(command.as_written), _shown(command.expected), _shown(mismatch.lines)
    return assay.Difference(
        f"{path}:{command.line}",
        expected=json.dumps("\n".join(expected)[:_EXCERPT_CHARACTERS], ensure_ascii=False),
        actual=json.dumps("\n".join(actual)[:_EXCERPT_CHARACTERS], ensure_ascii=False),
        diff=assay.unified_diff(heading + expected, heading + actual, first_line=command.line),
    )


def _program(command: Command) -> str:
    line = _shown(command.source)[0]
    if feeder := _FEEDS_A_PIPE.match(line):
        line = line[feeder.end() :]
    words = (word for word in line.split() if "=" not in word)
    return os.path.basename(next(words, "").replace('"', ""))


def _symptom(mismatch: Mismatch) -> str:
    """Only the words that changed, so that one fault is one cause whatever else its lines hold."""
    expected, actual = _shown(mismatch.command.expected), _shown(mismatch.lines)
    old, new = set(expected), set(actual)
    removed = next((line for line in expected if line not in new), None)
    added = next((line for line in actual if line not in old), None)
    if mismatch.has_new_status:
        said = f": {added}" if added not in (None, actual[-1]) else ""
        return f"exited with status {mismatch.status}{said}"
    if removed is None and added is None:
        return "printed the expected lines in another order or number"
    if removed is None:
        return f"also printed {added!r}"
    if added is None:
        return "exited with status 0" if re.fullmatch(r"\[\d+\]", removed) else f"did not print {removed!r}"
    gone, come = _words_not_in(removed, added), _words_not_in(added, removed)
    # Causes leave numbers out, so by those alone every wrong number would be the same fault.
    if gone and come and not re.search(r"\d", gone + come):
        return f"printed {come!r} in place of {gone!r}"
    return f"printed {added!r} in place of {removed!r}"


def _words_not_in(line: str, other: str) -> str:
    known = set(other.split())
    return " ".join(word for word in line.split() if word not in known)


def _shown(lines: Sequence[str]) -> list[str]:
    return [to_bytes(line).decode(errors="backslashreplace") for line in lines]
