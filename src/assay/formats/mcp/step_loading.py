"""Turning the steps of a test file, whose shape has been checked, into the data that a worker carries out."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from assay import FrozenDict, freeze
from assay.files.located import Map, new_map
from assay.formats.mcp.grammar import VERBS, seconds
from assay.formats.mcp.reading import SuiteReader

DEFAULT_POLL_MS = 100
MAX_PARALLEL = 200


def with_lines(holder: Map, key: str, line: int, test_file: str) -> Iterator[tuple[Map, int]]:
    """Each item with its line in the test file: what a shared file holds is placed where that is named."""
    items = holder.get(key)
    if not items:
        return iter(())
    if items.origin.file == test_file:
        return zip(items, items.lines, strict=True)
    if holder.origin.file == test_file:
        line = holder.lines[key]
    return ((item, line) for item in items)


class StepLoader:
    """Makes the steps of one file. A table gets `rows`, and `parallel` gets `members`: both are whole steps."""

    def __init__(self, test_file: str, folder: str, reader: SuiteReader, *, snapshots: str) -> None:
        self._file = test_file
        self._folder = folder
        self._reader = reader
        self._snapshots = snapshots

    def load(self, holder: Map, key: str, line: int, server: Mapping[str, Any]) -> tuple[FrozenDict, ...]:
        return tuple(self._step(step, at, server) for step, at in with_lines(holder, key, line, self._file))

    def _step(self, step: Map, line: int, server: Mapping[str, Any], row: int = 0) -> FrozenDict:
        made: dict[str, Any] = {"line": line}
        for key, value in step.items():
            if key in VERBS:
                made["verb"], made["subject"] = key, value
            elif key == "timeout":
                made["timeout_s"] = seconds(value)
            elif key == "poll":
                made["poll_s"] = seconds(DEFAULT_POLL_MS if value is True else value)
            elif key == "cancel":
                made["cancel"] = _moment_of(value)
            else:
                made[key] = value
        verb = made["verb"]
        if row:
            made["row"] = row
        if "each" in step:
            rows = enumerate(with_lines(step, "each", line, self._file), 1)
            made["rows"] = tuple(self._row(step, written, number, at, server) for number, (written, at) in rows)
            del made["each"]
            return FrozenDict(made)
        if verb == "parallel":
            made["members"] = self._members(step, line, server)
            made["subject"] = "calls"
        elif verb == "asked" and step["asked"] not in server.get("client", ()):
            remedy = f"add `client: {{{step['asked']}: ...}}`"
            raise step.error("asked", f"the server cannot ask for {step['asked']}: the client has no answer", remedy)
        _refuse_vacuous(step)
        if expect := step.get("expect"):
            if "within" in expect:
                made["within_s"] = seconds(expect["within"])
            if "snapshot" in expect:
                if "poll" in step:
                    remedy = "poll for something else, and take the snapshot in the next step"
                    raise step.error("poll", "`poll` cannot go with `snapshot`", remedy)
                self._reader.inputs[self._snapshots] = None
            image = expect.get("image")
            if type(image) is Map and "file" in image:
                name = image["file"].replace("${dir}", self._folder)
                if "${" not in name:
                    file = os.path.relpath(self._reader.find(image, "file", name), self._folder)
                    made["expect"] = freeze({**expect, "image": {**image, "file": file}})
        return FrozenDict(made)

    def _row(self, step: Map, row: Map, number: int, line: int, server: Mapping[str, Any]) -> FrozenDict:
        """The step with one row laid over it."""
        items = {key: value for key, value in step.items() if key != "each"} | row
        for key in ("args", "params", "expect", "save"):
            if key in step and key in row:
                items[key] = _merged(step, row, key)
        whole = new_map(items, row.origin, row.line, row.lines)
        (verb,) = step.keys() & VERBS.keys()
        VERBS[verb].check(whole)
        return self._step(whole, line, server, row=0 if "name" in row else number)

    def _members(self, step: Map, line: int, server: Mapping[str, Any]) -> tuple[FrozenDict, ...]:
        members: list[FrozenDict] = []
        for written, at in with_lines(step, "parallel", line, self._file):
            if "poll" in written:
                raise written.error("poll", "a step under `parallel` cannot poll", "poll in the step after it")
            if written.get("request") == "subscriptions/listen":
                message = "`subscriptions/listen` has no reply to wait for beside others"
                raise written.error("request", message, "send it in the step before: it stays open")
            member = self._step(written, at, server)
            calls = member.get("rows", [member])
            if any("http" in call.get("expect", ()) for call in calls):
                raise written.error(None, "a step under `parallel` cannot expect `http`", "make it a step of its own")
            members += calls
            if any("http" in one.get("expect", ()) for one in member.get("rows", [member])):
                raise written.error(None, "a step under `parallel` cannot expect `http`", "make it a step of its own")
        if len(members) > MAX_PARALLEL:
            message = f"`parallel` has {len(members):,} calls, and the limit is {MAX_PARALLEL}"
            raise step.error("parallel", message, "make several steps of it")
        if "timeout" in step:
            limit_s = seconds(step["timeout"])
            members = [FrozenDict(one, timeout_s=min(one.get("timeout_s", limit_s), limit_s)) for one in members]
        return tuple(members)


def _moment_of(cancel: Any) -> FrozenDict:
    if cancel is True:
        return FrozenDict()
    if cancel == "progress":
        return FrozenDict(at_progress=True)
    return FrozenDict(after_s=seconds(cancel))


def _merged(step: Map, row: Map, key: str) -> Map:
    under, over = step[key], row[key]
    if not (type(under) is Map and type(over) is Map):
        message = f"a row's `{key}` cannot be merged with the step's, since one of them is a variable"
        raise row.error(key, message, f"give `{key}` in the rows only")
    return new_map({**under, **over}, over.origin, over.line, over.lines)


def _refuse_vacuous(step: Map) -> None:
    """Refuse an empty object where only a part is compared: every object holds it."""
    holder = step.get("expected_schema") or step.get("expect")
    if not holder:
        return
    if "tool" in step or "expected_schema" in step:
        keys = ["inputSchema", "outputSchema", "annotations"]
    elif holder.get("subset"):
        keys = ["json", "structured", "result"]
    else:
        return
    for key in keys:
        if holder.get(key) == {}:
            message = f"`{key}` checks nothing: only the keys that it gives are compared, and it gives none"
            raise holder.error(key, message, "give the keys that matter")
