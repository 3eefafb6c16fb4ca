"""Turning ctest's tests into specs, named as Canary names them, with their inputs."""

from __future__ import annotations

import glob
import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from assay import (
    Artifact,
    AssayError,
    Collection,
    FixtureSpec,
    Problem,
    Request,
    Scope,
    Secrets,
    Source,
    UnresolvedSpec,
)
from assay.files.paths import relative, within
from assay.formats.ctest.cut_files import refuse_cut_files
from assay.formats.ctest.environment import needs_of, packed_environment, parameters_of
from assay.formats.ctest.listing import CUSTOM_FILE, CTest, ListedTest
from assay.formats.ctest.options import CONFIGURATION, INVOCATION
from assay.formats.ctest.order import put_in_order
from assay.formats.ctest.trees import FILE, SERVICES, entered_folders, read_test_file, text_of

_DEFAULT_TIMEOUT_S = 1500.0
_NO_TIMEOUT_S = 1e7
_NAME_BYTES = 200
_READ_WHEN_RUN = (
    "FAIL_REGULAR_EXPRESSION",
    "MEASUREMENT",
    "PASS_REGULAR_EXPRESSION",
    "REQUIRED_FILES",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "TIMEOUT_AFTER_MATCH",
    "TIMEOUT_SIGNAL_GRACE_PERIOD",
    "TIMEOUT_SIGNAL_NAME",
    "WILL_FAIL",
)


def specs_of(tree: Source, context: Collection) -> list[UnresolvedSpec]:
    top = os.path.dirname(tree.file)
    ctest = CTest(top, context.request.option(CONFIGURATION), context.processes)
    tests = ctest.tests()
    refuse_cut_files(top)
    if not tests:
        return []
    inputs = InputFinder(top)
    default_timeout_s = _default_timeout(top)
    seen: Counter[tuple[str, str]] = Counter()
    specs = []
    for test in tests:
        seen[test.folder, test.name] += 1
        nth = seen[test.folder, test.name]
        family = test.name if nth == 1 else f"{test.name}#{nth}"
        specs.append(_spec(test, family, tree, context.request, default_timeout_s, inputs))
    if _generates_resources(top, tests):
        for test, spec in zip(tests, specs, strict=True):
            if test.properties.get("RESOURCE_GROUPS") and not spec.settings["groups"]:
                spec.settings = {**spec.settings, "lacks_resource_file": True}

    chosen = _chosen(ctest, tests, context)
    running = []
    for test, spec in zip(tests, specs, strict=True):
        if test.number in chosen:
            running.append(spec)
        else:
            spec.settings = {**spec.settings, "left_out": True}
    put_in_order([test for test in tests if test.number in chosen], running, tree.path, context.request)
    return specs


def _generates_resources(top: str, tests: Sequence[ListedTest]) -> bool:
    if not any(test.properties.get("RESOURCE_GROUPS") for test in tests):
        return False
    name = "GENERATED_RESOURCE_SPEC_FILE"
    if any(name in test.properties for test in tests):
        return True
    # ctest 3.31 obeys the property, but leaves it out of its listing.
    return any(name in read_test_file(folder) for folder in entered_folders(top))


def _chosen(ctest: CTest, tests: Sequence[ListedTest], context: Collection) -> set[int]:
    """The numbers of the tests that the flags of `assay ctest` select. Without that command, all."""
    invocation = context.request.option(INVOCATION)
    if invocation is None or not (invocation.filters or invocation.failed):
        return {test.number for test in tests}
    filters = invocation.filters
    if invocation.failed:
        numbers = _failed_numbers(invocation.failed, tests, context)
        if not numbers:
            return set()
        filters = ("-I", ",".join(map(str, [0, 0, 0, *numbers])), *filters)
    chosen = ctest.selected(tests, filters)
    if chosen:
        chosen.update(test.number for test in tests if test.is_custom)
    return chosen


def _failed_numbers(failed: Sequence[str], tests: Sequence[ListedTest], context: Collection) -> list[int]:
    """They are found by name, since the number that one had may be another test's by now."""
    by_name = defaultdict(list)
    for test in tests:
        by_name[test.name].append(test.number)
    numbers = []
    for name in failed:
        if not by_name[name]:
            context.warn(Problem(f"the test {name!r} failed last time, and is no longer in the tree"))
        numbers += by_name[name]
    return numbers


def _spec(
    test: ListedTest, family: str, tree: Source, request: Request, default_timeout_s: float, inputs: InputFinder
) -> UnresolvedSpec:
    properties = test.properties
    top = os.path.dirname(tree.file)
    config = request.option(CONFIGURATION)
    parameters = parameters_of(test)
    own_name = family + "".join(f".{key}={value}" for key, value in parameters.items())
    # A folder outside the tree has no place in its names.
    place = relative(test.folder if within(test.folder, tree.base) else top, tree.base)
    prefix = "" if place == "." else f"{place}/"
    file = os.path.join(test.folder, FILE)
    folder = os.path.join(top, properties.get("WORKING_DIRECTORY") or test.folder)
    identity = _identity(family, file, parameters, tree.root, config)
    needs, groups = needs_of(test, request)
    settings = {name: properties[name] for name in _READ_WHEN_RUN if name in properties}
    settings |= {
        "family": test.name,
        "file_path": relative(file, tree.base),
        "number": test.number,
        "available": test.available,
        "config": config,
        "folder": relative(folder, tree.root),
        "groups": groups,
    }
    artifacts = [Artifact(_glob(folder, name)) for name in properties.get("ATTACHED_FILES", ())]
    artifacts += [Artifact(_glob(folder, name), "failure") for name in properties.get("ATTACHED_FILES_ON_FAIL", ())]
    return UnresolvedSpec(
        name=prefix + own_name,
        id=identity,
        path=relative(file, tree.root),
        tags=list(dict.fromkeys(["ctest", *properties.get("LABELS", ())])),
        parameters=parameters,
        # ctest looks for the executable from the working folder, which an earlier test may have yet to make.
        command=test.command if os.path.isdir(folder) else (),
        env=packed_environment(properties.get("ENVIRONMENT", ()), properties.get("ENVIRONMENT_MODIFICATION", ())),
        timeout_s=max(properties.get("TIMEOUT", default_timeout_s), 0) or _NO_TIMEOUT_S,
        timeout_is_default="TIMEOUT" not in properties,
        needs=needs,
        locks=properties.get("RESOURCE_LOCK", ()),
        exclusive=properties.get("RUN_SERIAL", False),
        fixtures=[FixtureSpec(SERVICES, "CTest fixtures", Scope.WORKER)] if "FIXTURES_SETUP" in properties else (),
        inputs=[relative(path, tree.root) for path in inputs.of(test, folder)],
        inputs_are_a_guess=True,
        directory=prefix + _folder_name(own_name, identity, request.secrets),
        settings=settings,
        aliases=(own_name, test.name, relative(file, tree.base)),
        artifacts=artifacts,
        mask="it is DISABLED" if properties.get("DISABLED") else None,
    )


def _glob(folder: str, name: str) -> str:
    return glob.escape(os.path.join(folder, name))


def _folder_name(name: str, identity: str, secrets: Secrets) -> str:
    """A test's name may be any text, and no two tests may share a log."""
    if "/" in name or name in ("", ".", "..") or len(os.fsencode(name)) > _NAME_BYTES:
        return f"{secrets.hide(name).replace('/', '_')[: _NAME_BYTES // 4]}-{identity[:8]}"
    return name


def _identity(family: str, file: str, parameters: Mapping[str, int], root: str, config: str | None) -> str:
    """Canary's id, unless that would confuse two configurations, or two repositories within the project."""
    anchor = _repository_of(os.path.dirname(file))
    path = relative(file, root if within(anchor, root) else anchor)
    pairs = sorted({"cpus": 1, **parameters}.items())
    text = family + path + "".join(f"{key}={value}" for key, value in pairs) + (config or "")
    return hashlib.sha256(os.fsencode(text)).hexdigest()


@lru_cache(maxsize=1024)
def _repository_of(folder: str) -> str:
    if folder == "/" or any(os.path.exists(f"{folder}/{mark}") for mark in (".git", ".repo", ".canary-root")):
        return folder
    return _repository_of(os.path.dirname(folder))


def _default_timeout(top: str) -> float:
    number = r"[0-9]{1,9}(?:\.[0-9]*)?"
    if text := os.environ.get("CTEST_TEST_TIMEOUT", "").strip():
        if not re.fullmatch(number, text):
            raise AssayError(f"CTEST_TEST_TIMEOUT is {text!r}", help="give a number of seconds")
        return float(text)
    for name in ("CTestConfiguration.ini", "DartConfiguration.tcl"):
        if setting := re.search(rf"(?m)^TimeOut: *({number})", text_of(top, name)):
            return float(setting[1])
    return _DEFAULT_TIMEOUT_S


_LIBRARY = re.compile(r"\.(so(\.[0-9.]+)?|dylib)$")
_INCLUDE = re.compile(r'(?im)^[ \t]*include[ \t]*\(\s*(?:"([^"]+)"|([^\s")]+))')


class InputFinder:
    """The files of a build tree that bear on a test's verdict."""

    def __init__(self, top: str) -> None:
        self._top = top
        # Which of them a program loads is known only as it runs, so each counts for every test.
        self._shared = list(_libraries(top))
        custom = os.path.join(top, CUSTOM_FILE)
        if os.path.isfile(custom):
            self._shared.append(custom)
        self._declaring: dict[str, list[str]] = {}

    def of(self, test: ListedTest, working_folder: str) -> list[str]:
        """Empty if its program does not exist yet: such a test never counts as unchanged."""
        if not test.command:
            return []
        # A file may follow an `=`, as in -DINPUT=file.
        words = [part for word in test.command for part in (word, word.partition("=")[2])]
        named = filter(os.path.isfile, (os.path.join(working_folder, word) for word in words))
        required = (os.path.join(working_folder, name) for name in test.properties.get("REQUIRED_FILES", ()))
        paths = [*self._declaring_files(test.folder), *named, *required, *self._shared]
        return list(dict.fromkeys(map(os.path.normpath, paths)))

    def _declaring_files(self, folder: str) -> list[str]:
        """The folder's file, what that includes, and the same for the folders above."""
        if folder not in self._declaring:
            files = [os.path.join(folder, FILE)]
            for file in files:
                files += [path for path in self._included(file) if path not in files]
            if folder != self._top and within(folder, self._top):
                files += filter(os.path.isfile, self._declaring_files(os.path.dirname(folder)))
            self._declaring[folder] = files
        return self._declaring[folder]

    def _included(self, file: str) -> Iterator[str]:
        try:
            with open(file, "rb") as stream:
                text = os.fsdecode(stream.read())
        except OSError:
            return
        for quoted, bare in _INCLUDE.findall(text):
            name = (quoted or bare).replace("${CMAKE_CURRENT_LIST_DIR}", os.path.dirname(file))
            path = os.path.normpath(os.path.join(self._top, name))
            if os.path.isfile(path):
                yield path


def _libraries(top: str) -> Iterator[str]:
    for folder, below, names in os.walk(top):
        below[:] = sorted(name for name in below if name not in ("CMakeFiles", "Testing") and name[0] != ".")
        paths = (os.path.join(folder, name) for name in sorted(names) if _LIBRARY.search(name))
        yield from (path for path in paths if not os.path.islink(path))
