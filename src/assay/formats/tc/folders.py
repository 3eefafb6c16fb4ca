"""A scenario that is a folder: reading its files, and recording them under --update."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from functools import partial

from assay import AssayError, ExecutionSpace, TestCase, suggestion
from assay.files.json_text import parse_json
from assay.files.paths import absolute, refuse_misnamed, relative, within
from assay.files.text import decode, encode_like, read_bytes, read_text
from assay.files.words import split_words
from assay.files.writing import NotRecorded, record, replacing
from assay.formats.tc import settings as keys
from assay.formats.tc.discovery import (
    EXPECTATIONS,
    EXPECTED_ERROR,
    EXPECTED_EXIT,
    EXPECTED_FILES,
    EXPECTED_ONE_OF,
    EXPECTED_TEXT,
    INPUT_ARGUMENTS,
    INPUT_FILES,
    INPUT_TEXT,
)
from assay.formats.tc.replies import Answer, read_answer
from assay.formats.tc.scenario import (
    EXIT,
    SHARED_EXPECTED,
    STDERR,
    STDOUT,
    ChecksNothing,
    Expectations,
    Expected,
    Findings,
    Given,
    Recording,
    Scenario,
    demands_failure,
    refuse_vacuous,
)
from assay.formats.tc.settings import Settings, rules_of

# Entries of one folder that a clean copy gets links to. Without a bound, the work would grow with the square.
_MOST_LINKED = 1000
_OPTIONAL = (INPUT_ARGUMENTS, INPUT_FILES, EXPECTED_ONE_OF, EXPECTED_EXIT, EXPECTED_ERROR, EXPECTED_FILES)
_LEFTOVERS = ("~", ".bak", ".orig", ".rej", ".swp")
# What keeps an empty folder in git, and what macOS leaves.
_NO_EXPECTED_FILES = (".gitkeep", ".DS_Store")

# In `input.args`: a comment, an escape, or a quoted text.
_SHELL_SYNTAX = re.compile(r"""(?<!\S)#[^\n]*|\\\n|\\.#?|'[^']*'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)


def _without_comments(arguments: str) -> str:
    """Nor continued lines. shlex knows none of those, and takes a `#` inside a word for a comment."""

    def kept(found: re.Match[str]) -> str:
        if found[0].startswith("#"):
            return ""
        return found[0] if found[0].startswith("'") else found[0].replace("\\\n", "")

    return _SHELL_SYNTAX.sub(kept, arguments)


def _is_json(name: str) -> bool:
    return name.lower().endswith((".json", ".jsonl"))


class FolderScenario(Scenario):
    def __init__(self, shown: str, root: str, settings: Settings) -> None:
        self.folder = absolute(shown, root)
        self._shown = shown
        self._settings = settings
        try:
            self._names = set(os.listdir(self.folder))
        except OSError:
            # Reading its input will say what is wrong.
            self._names = set()
        self.needs_own_folder = INPUT_FILES in self._names or EXPECTED_FILES in self._names
        self._seen: dict[str, bytes] = {}
        """What each expected file held when the case began."""

    def _place(self, name: str) -> tuple[str, str]:
        """A file's path, and how messages show it."""
        return f"{self.folder}/{name}", f"{self._shown}/{name}"

    def hook(self, name: str) -> str | None:
        return f"{self.folder}/{name}.sh" if self._settings.scenario_hooks and f"{name}.sh" in self._names else None

    def unread_files(self) -> list[str]:
        """Those that have a meaning, but give way to another."""
        pairs = {INPUT_TEXT: self._settings.input_file, EXPECTED_TEXT: self._settings.expected_file}
        return [name for name, main in pairs.items() if name != main and {name, main} <= self._names]

    # What it gives

    def given(self, space: ExecutionSpace | None) -> Given:
        arguments = self._arguments()
        name = self._input_name()
        text, path = self._input(name, space) if name else ("", None)
        is_a_copy = path not in (None, self._place(name)[0])
        title = name
        if INPUT_ARGUMENTS in self._names:
            title = f"arguments, and {name}" if name else "arguments"
            text = f"{shlex.join(arguments or ()) or '(none)'}\n\n{text}".rstrip("\n")
        return Given(title, text, path, arguments, is_a_copy)

    def _arguments(self) -> tuple[str, ...] | None:
        if INPUT_ARGUMENTS not in self._names:
            return self._settings.arguments
        path, shown = self._place(INPUT_ARGUMENTS)
        try:
            return tuple(split_words(_without_comments(read_text(path, shown))))
        except ValueError as error:
            raise AssayError(str(error), shown, help="write words as a shell reads them") from None

    def _input_name(self) -> str:
        """Empty if it needs none."""
        main = self._settings.input_file
        if main in self._names:
            return main
        if INPUT_TEXT in self._names:
            return INPUT_TEXT
        if INPUT_ARGUMENTS in self._names or INPUT_FILES in self._names:
            refuse_misnamed(*self._place(main))
            refuse_misnamed(*self._place(INPUT_TEXT))
            return ""
        refuse_misnamed(*self._place(INPUT_TEXT))
        refuse_misnamed(*self._place(INPUT_ARGUMENTS))
        return main

    def _input(self, name: str, space: ExecutionSpace | None) -> tuple[str, str]:
        """Its text, and the path to give to the runner."""
        path, shown = self._place(name)
        saved = read_bytes(path, shown)
        if not (_is_json(name) and self._settings.check_input):
            return saved.decode(errors="replace"), path
        text = decode(saved, shown)
        parse_json(text, shown)
        if space and (b"\r" in saved or text.encode() != saved):
            path = _clean_copy(path, text.replace("\r\n", "\n"), space)
        return text, path

    def stage(self, folder: str) -> None:
        if INPUT_FILES not in self._names:
            return
        import shutil

        path, shown = self._place(INPUT_FILES)
        try:
            # Links are followed, so that the runner cannot write through one to the user's files.
            shutil.copytree(path, folder, dirs_exist_ok=True)
        except OSError as error:
            raise AssayError(f"cannot be copied: {error}", shown, help="make it a folder of readable files") from None

    # What it expects

    def expectations(self, *, updating: bool) -> Expectations:
        """Under --update, a file that is missing or blank, or checks nothing, is one that is still to be written."""
        expected = Expectations(exit_code=self._settings.exit_code)
        if self._names != {self._settings.input_file, self._settings.expected_file}:
            self._refuse_misnamed()
            self._read_exit_code(expected, updating)
            self._read_files(expected, updating)
            if EXPECTED_ERROR in self._names:
                expected.stderr = self._read(EXPECTED_ERROR, as_json=False)
                self._refuse_vacuous(expected.stderr)
        self._read_answers(expected, updating)
        return expected

    def _refuse_misnamed(self) -> None:
        """A check under nearly the right name would be passed over."""
        known = {self._settings.expected_file, *EXPECTATIONS}
        for name in self._names - known:
            meant = name.lower().removesuffix(".txt")
            if meant in _OPTIONAL and meant not in self._names:
                refuse_misnamed(*self._place(meant))
        # Beside input.json and expected.json, any other file may be the runner's own data.
        if {self._settings.input_file, self._settings.expected_file} <= self._names or not self._names & known:
            return
        if EXPECTED_TEXT in self.unread_files():
            remedy = f"keep one of them, or move both into {EXPECTED_ONE_OF}/"
            message = f"is not read beside {self._settings.expected_file}"
            raise AssayError(message, self._place(EXPECTED_TEXT)[1], help=remedy)
        for name in sorted(self._names - known):
            if name.lower().startswith("expected.") and not name.endswith(_LEFTOVERS):
                remedy = suggestion(name.lower(), known, f"the names are {', '.join(sorted(known))}")
                raise AssayError("is not read under this name", self._place(name)[1], help=remedy)

    def _read(self, name: str, *, as_json: bool) -> Expected:
        path, shown = self._place(name)
        saved = self._seen[name] = read_bytes(path, shown)
        if not as_json:
            from assay.compare.files import text_of

            text = text_of(saved)
            return Expected(name, saved, saved.decode(errors="surrogateescape") if text is None else text)
        text = decode(saved, shown)
        return Expected(name, saved, text, parse_json(text, shown, unique_keys=not self._settings.compares_text))

    def _read_exit_code(self, expected: Expectations, updating: bool) -> None:
        if EXPECTED_EXIT not in self._names:
            return
        path, shown = self._place(EXPECTED_EXIT)
        self._seen[EXPECTED_EXIT] = read_bytes(path, shown)
        text = decode(self._seen[EXPECTED_EXIT], shown).strip()
        expected.has_own_exit_code = True
        if updating and not text:
            expected.is_unfinished = True
        else:
            expected.exit_code = keys.convert("the exit code", text, keys.exit_code, shown, 1)

    def _read_files(self, expected: Expectations, updating: bool) -> None:
        if EXPECTED_FILES not in self._names:
            return
        expected.files = {path: self._read_file(path) for path in self._files_in(EXPECTED_FILES)}
        if expected.files:
            self._refuse_empty_folders()
            return
        if not updating:
            remedy = "put there the files that the runner must write, or have --update record them"
            raise ChecksNothing("checks nothing: it is empty", self._place(EXPECTED_FILES)[1], help=remedy)
        expected.is_unfinished = True

    def _refuse_empty_folders(self) -> None:
        for folder, folders, files in os.walk(self._place(EXPECTED_FILES)[0]):
            if not (folders or set(files).difference(_NO_EXPECTED_FILES)):
                shown = self._place(relative(folder, self.folder))[1]
                raise ChecksNothing("checks nothing: only files are checked", shown, help="remove this empty folder")

    def _read_file(self, path: str) -> Expected:
        wanted = self._read(f"{EXPECTED_FILES}/{path}", as_json=False)
        as_json = read_answer(wanted.saved) if _is_json(path) else None
        if as_json and not as_json.not_json:
            return wanted._replace(text=as_json.text, values=as_json.values)
        return wanted

    def _files_in(self, name: str) -> list[str]:
        path, shown = self._place(name)
        try:
            return sorted(_files_below(path))
        except OSError as error:
            raise AssayError(f"cannot be read: {error.strerror}", shown, help="make it a folder of files") from None

    def _answer_names(self) -> list[str]:
        names = [name for name in (self._settings.expected_file, EXPECTED_TEXT) if name in self._names][:1]
        if EXPECTED_ONE_OF not in self._names:
            return names
        shown = self._place(EXPECTED_ONE_OF)[1]
        if names:
            raise AssayError(f"stands beside {names[0]}", shown, help=f"move {names[0]} into it")
        files = [file for file in self._files_in(EXPECTED_ONE_OF) if not file.endswith(_LEFTOVERS)]
        if not files:
            raise AssayError("holds no answer", shown, help="put a .json or .txt file in it for each right answer")
        return [f"{EXPECTED_ONE_OF}/{file}" for file in files]

    def _read_answers(self, expected: Expectations, updating: bool) -> None:
        names = self._answer_names()
        expected.is_a_choice = EXPECTED_ONE_OF in self._names
        expected.needs_json = bool(names) and all(map(_is_json, names))
        checks_more = bool(demands_failure(expected.exit_code) or expected.stderr or expected.files)
        if not names:
            self._do_without_an_answer(expected, updating)
        for name in names:
            try:
                answer = self._read(name, as_json=_is_json(name))
                if answer.values is None or not checks_more:
                    self._refuse_vacuous(answer)
            except AssayError as error:
                is_blank = name in self._seen and not decode(self._seen[name], name).strip()
                if expected.is_a_choice or not (updating and (is_blank or isinstance(error, ChecksNothing))):
                    raise
                expected.is_unfinished = True
            else:
                expected.answers.append(answer)

    def _do_without_an_answer(self, expected: Expectations, updating: bool) -> None:
        main = self._settings.expected_file
        says_something = bool(self._names.intersection(EXPECTATIONS))
        refuse_misnamed(*self._place(EXPECTED_TEXT))
        if not (says_something or updating):
            # It raises the error for a missing file.
            self._read(main, as_json=True)
        refuse_misnamed(*self._place(main))
        if not says_something:
            expected.is_new = expected.is_unfinished = True

    def _refuse_vacuous(self, answer: Expected) -> None:
        shown = self._place(answer.name)[1]
        if answer.values is not None:
            refuse_vacuous(answer.values, shown, self._settings)
            return
        from assay.compare.lines import why_text_is_vacuous

        reason = why_text_is_vacuous(answer.text, rules_of(self._settings))
        if reason and not self._settings.compares_text:
            raise ChecksNothing(f"checks nothing: {reason}", shown, help="write what the output must hold")

    # Recording

    def records_text(self, expected: Expectations) -> bool:
        # Recorded as JSON, a command-line tool's layout and order of keys would go unchecked.
        return self._settings.input_file not in self._names and not expected.needs_json

    def recording(self, case: TestCase, expected: Expectations, answer: Answer, findings: Findings) -> Recording:
        contents = dict(self._new_contents(expected, answer, findings))
        contents = {name: content for name, content in contents.items() if content != self._seen.get(name)}
        for name in contents:
            self._refuse_shared(case, name)
        # Before any is written, so that a scenario is not left half recorded.
        for name, content in contents.items():
            if case.request.secrets.added_to(self._seen.get(name, b""), content):
                remedy = "put a pattern in its place by hand, or keep it out of the output"
                raise NotRecorded("not recorded: the new content holds a secret", self._place(name)[1], help=remedy)
        had = {wanted.name for wanted in (*expected.answers, *expected.files.values(), expected.stderr) if wanted}
        had.update([EXPECTED_EXIT] if expected.has_own_exit_code else [])
        action = "updated" if had & contents.keys() else "created"
        summary = f"{action} {self._shown}/{', '.join(contents)}"
        return Recording(summary, partial(self._write, case, contents))

    def _write(self, case: TestCase, contents: dict[str, bytes]) -> None:
        for name, content in contents.items():
            record(f"{self.folder}/{name}", replacing(self._seen.get(name), content), case.request.secrets)

    def _new_contents(self, expected: Expectations, answer: Answer, findings: Findings) -> Iterator[tuple[str, bytes]]:
        is_text = bool(answer.not_json) or self.records_text(expected)
        name = next(iter(self._answer_names()), None)
        if expected.is_new or STDOUT in findings.reasons or (name and not expected.answers):
            old = expected.answers[0] if expected.answers else None
            name = name or self._name_for(expected, answer)
            yield name, self._updated(name, old, answer, as_json=_is_json(name))
        is_blank = expected.has_own_exit_code and not decode(self._seen[EXPECTED_EXIT], EXPECTED_EXIT).strip()
        if is_blank or EXIT in findings.reasons:
            yield EXPECTED_EXIT, f"{answer.exit_code}\n".encode()
        # Beside a JSON answer, what a runner says on stderr is its log.
        if STDERR in findings.reasons or (expected.is_new and answer.stderr and (is_text or answer.exit_code)):
            said = Answer("", [], answer.stderr)
            yield EXPECTED_ERROR, self._updated(EXPECTED_ERROR, expected.stderr, said, as_json=False)
        for path in self._files_to_record(expected, answer, findings):
            name = f"{EXPECTED_FILES}/{path}"
            if not os.path.lexists(f"{answer.folder}/{path}"):
                remedy = "if it is no longer to be written, remove it yourself"
                raise NotRecorded("not recorded: the runner wrote no such file", self._place(name)[1], help=remedy)
            written = read_answer(read_bytes(f"{answer.folder}/{path}", path))
            as_json = _is_json(path) and not written.not_json
            yield name, self._updated(name, expected.files.get(path), written, as_json=as_json)

    def _name_for(self, expected: Expectations, answer: Answer) -> str:
        main = self._settings.expected_file
        if not _is_json(main):
            return main
        if self.records_text(expected):
            return EXPECTED_TEXT
        # `3` from a tool that is given text is more likely text, whose line end counts, than a JSON number.
        takes_json = _is_json(self._input_name())
        if answer.not_json or not (takes_json or isinstance(answer.values[0], dict | list)):
            return EXPECTED_TEXT
        return main

    def _files_to_record(self, expected: Expectations, answer: Answer, findings: Findings) -> list[str]:
        if expected.files:
            return [path for path, wanted in expected.files.items() if wanted.name in findings.reasons]
        if not (EXPECTED_FILES in self._names or (expected.is_new and self.needs_own_folder)):
            return []
        import filecmp

        def is_as_given(path: str) -> bool:
            given = f"{self.folder}/{INPUT_FILES}/{path}"
            return os.path.isfile(given) and filecmp.cmp(given, f"{answer.folder}/{path}", shallow=False)

        # A pipe, or a link that leads to no file, has no content to record.
        files = (path for path in _files_below(answer.folder) if os.path.isfile(f"{answer.folder}/{path}"))
        paths = sorted(path for path in files if not is_as_given(path))
        if not paths and EXPECTED_FILES in self._names:
            shown = self._place(EXPECTED_FILES)[1]
            raise NotRecorded("not recorded: the runner wrote no file", shown, help="remove this folder")
        return paths

    def _updated(self, name: str, old: Expected | None, answer: Answer, *, as_json: bool) -> bytes:
        """The new content of an expected file."""
        rules = rules_of(self._settings)
        if old is None or (old.values is not None) != as_json:
            old = Expected(name, b"")
        if not as_json:
            from assay.compare.files import Content, updated_file

            if self._settings.compares_text:
                return answer.printed
            return updated_file(Content(old.saved, name), Content(answer.printed, name), "text", rules)
        if not self._settings.compares_text:
            from assay.compare.update import updated_json

            text = updated_json(old.text, answer.values, rules)
            if name == self._settings.expected_file:
                refuse_vacuous(parse_json(text, name), self._place(name)[1], self._settings)
        elif "\r\n" in old.text:
            text = answer.text.replace("\r\n", "\n").replace("\n", "\r\n")
        else:
            text = answer.text
        return encode_like(text, old.saved)

    def _refuse_shared(self, case: TestCase, name: str) -> None:
        path, shown = self._place(name)
        real = os.path.realpath(path)
        part = name.partition("/")[0]
        inputs = (self._settings.input_file, INPUT_TEXT, INPUT_FILES)
        if any(within(real, os.path.realpath(f"{self.folder}/{given}")) for given in inputs):
            raise NotRecorded("not recorded: it is also the input", shown, help="replace the link with a file")
        if not within(real, os.path.realpath(f"{self.folder}/{part}")):
            raise NotRecorded("not recorded: it is a link", shown, help="replace the link with a file")
        if other := case.shared.get(SHARED_EXPECTED, {}).get(f"{case.spec.id}/{part}"):
            remedy = "give each a file of its own, or update one of them alone"
            raise NotRecorded(f"not recorded: through a link, it is also what {other} expects", shown, help=remedy)


def _files_below(top: str) -> Iterator[str]:
    """Their paths from `top`. A link to a folder counts as a file, and so is refused when it is read."""
    pending = [top]
    while pending:
        with os.scandir(pending.pop()) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.name not in _NO_EXPECTED_FILES:
                    yield relative(entry.path, top)


def _clean_copy(path: str, text: str, space: ExecutionSpace) -> str:
    """The path of a UTF-8 copy of a scenario's input, amid links to what lies round the original in the project."""
    data = os.path.dirname(os.path.dirname(path))
    original = os.path.dirname(data)
    if within(original, space.root):
        original = space.root
    mirror = space.scratch()
    for step in relative(path, original).split("/"):
        with os.scandir(original) as listing:
            for entry in itertools.islice(listing, _MOST_LINKED):
                is_another_scenario = original == data and entry.is_dir()
                if entry.name != step and not is_another_scenario:
                    os.symlink(entry.path, os.path.join(mirror, entry.name))
        original = os.path.join(original, step)
        mirror = os.path.join(mirror, step)
        if original != path:
            os.mkdir(mirror)
    with open(mirror, "wb") as file:
        file.write(text.encode())
    return mirror
