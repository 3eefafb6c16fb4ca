"""Turning a test file into specs."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from assay import (
    AssayError,
    Collection,
    FixtureSpec,
    Group,
    Scope,
    Source,
    UnresolvedSpec,
    Unstored,
    freeze,
)
from assay.files.located import Map
from assay.files.paths import absolute, relative, within
from assay.formats.mcp import SHARED_SERVER, SNAPSHOT_SUFFIX
from assay.formats.mcp.grammar import CONFIG_KEYS, FILE, expects_http_refusal, seconds
from assay.formats.mcp.reading import SuiteReader
from assay.formats.mcp.settings import is_external, needs_a_command, server_settings
from assay.formats.mcp.step_loading import StepLoader, with_lines
from assay.protocols.mcp.protocol import REVISIONS

DEFAULT_TIMEOUT_MS = 30_000

_NEED_A_GREETING = ("instructions", "server_info", "capabilities", "toolboxes")
_SERVER_KEYS = frozenset(
    ("server", "isolation", "checks", "files", "client", "fixture", "expectedBehavior", "errorPattern", *CONFIG_KEYS)
)


def load(source: Source, stem: str, context: Collection) -> list[UnresolvedSpec]:
    """`stem` is the file without `.mcp.yaml`."""
    reader = SuiteReader(source.root)
    top = reader.read(source.file)
    if type(top) is not Map:
        message = "the file is empty" if top is None else "a test file must be a mapping"
        raise AssayError(message, source.path, 1, help="write `server:` and `tests:` at the top")
    FILE.check(top)
    context.tags = _tags(top)
    context.summary, _, context.description = top.get("description", "").strip().partition("\n")
    return _Loader(source, stem, top, reader).specs()


def file_settings(root: str, path: str) -> dict[str, Any]:
    """What a test with no settings of its own has in a file that was loaded before. `file` is where those stand."""
    reader = SuiteReader(root)
    top = _holder_of_settings(reader.read(absolute(path, root)), reader)
    steps = StepLoader(top.origin.file, os.path.dirname(top.origin.file), reader, snapshots="")
    settings = server_settings((top,), reader)
    around = {key: steps.load(top, key, 1, settings) for key in ("setup", "teardown")}
    _, revision = _revisions(top)[-1]
    if top.get("protocol") != "all":
        settings |= revision
    return settings | around | {"file": top.origin.shown, "has_revisions": len(_revisions(top)) > 1}


def _holder_of_settings(top: Map, reader: SuiteReader) -> Map:
    """The file itself, or the one that its `settings_from` names."""
    if "settings_from" not in top:
        return top
    other: Map = reader.shared(top, "settings_from")
    if type(other) is not Map or "tests" not in other:
        raise top.error("settings_from", f"{top['settings_from']} is not a test file", "name a NAME.mcp.yaml")
    FILE.check(other)
    if "settings_from" in other:
        message = f"{top['settings_from']} has no settings of its own"
        raise top.error("settings_from", message, "name the file from which it takes them")
    return other


def _tags(holder: Map) -> tuple[str, ...]:
    tags = holder.get("tags", ())
    return (tags,) if type(tags) is str else tuple(tags)


def _revisions(holder: Map) -> list[tuple[str, Mapping[str, Any]]]:
    """For each case that a test becomes: the end of its name, and its settings."""
    given = holder.get("protocol")
    if given is None:
        return [("", {})]
    if given == "all":
        return [(f"@{revision}", {"protocol": revision, "protocol_optional": True}) for revision in REVISIONS]
    revisions = [given] if type(given) is str else list(dict.fromkeys(given))
    if len(revisions) == 1:
        return [("", {"protocol": revisions[0]})]
    return [(f"@{revision}", {"protocol": revision}) for revision in revisions]


class _Loader:
    """Makes the specs of one file, whose shape has been checked."""

    def __init__(self, source: Source, stem: str, top: Map, reader: SuiteReader) -> None:
        self._source = source
        self._file = top
        self._top = _holder_of_settings(top, reader)
        self._reader = reader
        self._reuse = top.get("reuse", False)
        self._revisions = _revisions(self._top)
        self._tags = _tags(top)
        self._folder = os.path.dirname(self._top.origin.file)
        snapshots = relative(stem + SNAPSHOT_SUFFIX, source.root)
        self._steps = StepLoader(source.file, self._folder, reader, snapshots=snapshots)
        self._commands: set[tuple[str, tuple[str, ...]]] = set()

    def specs(self) -> list[UnresolvedSpec]:
        specs: list[UnresolvedSpec] = []
        first_lines: dict[str, int] = {}
        for test, line in with_lines(self._file, "tests", 1, self._source.file):
            name = test["name"]
            if name in first_lines:
                message = f"two tests are named {name!r}; the first is on line {first_lines[name]}"
                raise AssayError(message, self._source.path, line, help="rename one of them")
            first_lines[name] = line
            specs += self._cases(test, line)
        inputs = (*self._reader.inputs, *sorted(set(self._server_files())))
        for spec in specs:
            spec.inputs = inputs
        return sorted(specs, key=lambda spec: spec.group.name if spec.group else "")

    def _server_of(self, *layers: Map) -> Any:
        given = server_settings(layers, self._reader)
        if self._top is not self._file:
            given["settings_from"] = self._top.origin.shown
        settings = freeze(given)
        server = settings["server"]
        words = (*server.get("command", ()), *server.get("env", {}).values())
        self._commands.add((server.get("cwd", ""), words))
        return settings

    @cached_property
    def _server_of_file(self) -> Any:
        return self._server_of(self._top)

    @cached_property
    def _shared_servers(self) -> dict[str, tuple[Group, tuple[FixtureSpec]]]:
        sharing = {}
        for ending, revision in self._revisions:
            name = self._source.name + ending
            settings = Unstored(self._server_of_file, **revision, reuse=True)
            sharing[ending] = Group(name), (FixtureSpec(SHARED_SERVER, name, Scope.GROUP, settings),)
        return sharing

    def _server_files(self) -> Iterator[str]:
        """The files that a command or its `env` names: when the server's script changes, its tests have too."""
        root = self._source.root
        for cwd, words in self._commands:
            folder = os.path.join(self._folder, cwd.replace("${dir}", self._folder))
            # As in `--config=server.json`.
            for word in {*words, *(word.partition("=")[2] for word in words)}:
                path = os.path.normpath(os.path.join(folder, word.replace("${dir}", self._folder)))
                is_the_systems = os.path.isabs(word) and not within(path, root)
                if not is_the_systems and os.path.isfile(path):
                    yield relative(path, root)

    def _cases(self, test: Map, line: int) -> Iterator[UnresolvedSpec]:
        if self._reuse:
            _check_shared(test)
        has_own_server = not _SERVER_KEYS.isdisjoint(test)
        server = self._server_of(self._top, test) if has_own_server else self._server_of_file
        steps = self._steps.load(test, "steps", line, server)
        own = {"reuse": True} if self._reuse else dict(server)
        own |= {"test": test["name"], "steps": steps}
        # The file's steps stand around the test's own.
        for key, holders in (("setup", (self._top, test)), ("teardown", (test, self._top))):
            if key in test or key in self._top:
                own[key] = tuple(step for holder in holders for step in self._steps.load(holder, key, line, server))
        if "expect" in test:
            own["expect"] = test["expect"]
            _check_expectation(test, server)
        if skip := test.get("skip"):
            own["skip"] = "marked `skip`" if skip is True else skip
        elif not ("expect" in test or "config_text" in own or any(step["verb"] != "notify" for step in steps)):
            remedy = "add `steps` that get an answer, or an `expect`; `skip: REASON` marks a test still to be written"
            raise test.error("name", f"the test {test['name']!r} checks nothing", remedy)
        timeout = test.get("timeout") or self._top.get("timeout")
        tags = tuple(dict.fromkeys(self._tags + _tags(test)))
        revisions = _revisions(test) if "protocol" in test else self._revisions
        for ending, revision in revisions:
            group, fixtures = self._shared_servers[ending] if self._reuse else (None, ())
            yield UnresolvedSpec(
                name=f"{self._source.name}/{test['name']}{ending}",
                line=line,
                tags=tags,
                parameters={"protocol": revision["protocol"]} if revision else {},
                timeout_s=seconds(timeout or DEFAULT_TIMEOUT_MS),
                timeout_is_default=not timeout,
                group=group,
                fixtures=fixtures,
                settings=Unstored(own, **revision),
            )


def _check_shared(test: Map) -> None:
    for key in test:
        if key in _SERVER_KEYS or key == "protocol":
            remedy = "set it at the top of the file, or move the test to a file without `reuse`"
            raise test.error(key, f"a test cannot set `{key}` under `reuse: true`: its server is shared", remedy)
    for key in ("startup_error", "exit_code"):
        if key in test.get("expect", ()):
            remedy = "move the test to a file without `reuse`"
            raise test["expect"].error(key, f"`{key}` cannot go with `reuse: true`: the server must run on", remedy)
    if expects_http_refusal(test.get("expect", {})):
        remedy = "move the test to a file without `reuse`"
        raise test["expect"].error("http", "a refusal cannot go with `reuse: true`: the session must go on", remedy)


def _check_expectation(test: Map, settings: Mapping[str, Any]) -> None:
    expect = test["expect"]
    for key in ("startup_error", "exit_code", "stderr"):
        if key in expect and is_external(settings["server"]):
            raise needs_a_command(expect, key)
    for key in ("steps", "setup", "teardown"):
        if "startup_error" in expect and key in test:
            raise test.error(key, "these steps would never run: `startup_error` is expected", "take one of them out")
    if expects_http_refusal(expect):
        remedy = "take it out, or expect `http` of a step"
        for holder, keys in ((test, ("steps", "setup", "teardown")), (expect, _NEED_A_GREETING)):
            for key in holder.keys() & keys:
                raise holder.error(key, f"`{key}` cannot be checked: the first request is to be refused", remedy)
    if "startup_error" in expect and "expected_behavior" in settings:
        raise expect.error("startup_error", "`startup_error` cannot go with `expectedBehavior`", "keep one of them")
