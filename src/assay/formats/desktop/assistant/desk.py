"""All that `assay desktop serve` offers. Outside a scenario the five tools are plain; inside, it has a say."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from assay import AssayError, Request as Options
from assay.formats.desktop.apps import open_app
from assay.formats.desktop.assistant.catalog import Catalog
from assay.formats.desktop.assistant.inbox import Inbox, Reply, Request, refusal
from assay.formats.desktop.assistant.schemas import SCHEMAS
from assay.formats.desktop.evidence.documents import hidden
from assay.formats.desktop.private import START_S
from assay.formats.desktop.servers import ToolFault
from assay.formats.desktop.settings import App
from assay.formats.desktop.tools.toolbox import Toolbox
from assay.formats.desktop.workplace import Workplace
from assay.process.processes import Processes
from assay.protocols.mcp.schemas import mismatch


class Desk:
    """`call`, `interrupt` and `close` are for the server's threads; the rest for the one that owns the processes."""

    def __init__(self, workplace: Workplace, processes: Processes, options: Options) -> None:
        self._workplace = workplace
        self._processes = processes
        self._options = options
        self._catalog = Catalog(options)
        self._inbox = Inbox(processes)
        self._ending: Reply | None = None
        self._is_sitting = False
        self._toolbox = Toolbox(workplace.env)
        # A display that cannot be opened is reported now, not at each call.
        self._toolbox.pointer()

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        """What the screen says goes to the assistant's service, so secrets are hidden in it."""
        reply: Reply = hidden(self._call(tool, arguments), self._options.secrets.hide)
        return reply

    def _call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        if tool not in SCHEMAS and not self._is_sitting:
            return self._toolbox.call(tool, arguments)
        if complaint := tool in SCHEMAS and mismatch(SCHEMAS[tool]["inputSchema"], arguments):
            return refusal(complaint)
        return self._inbox.ask(tool, arguments)

    def interrupt(self) -> None:
        self._toolbox.interrupt()

    def close(self) -> None:
        try:
            self._toolbox.close()
        finally:
            self._inbox.is_closed.set()

    def open_app(self, app: App) -> dict[str, Any]:
        workplace = self._workplace
        return open_app(app, self._processes, workplace.env, self._toolbox.call, None, START_S, workplace.root)

    def attend(self) -> None:
        """Until the client has gone."""
        while request := self._inbox.take():
            if request.tool == "begin_scenario":
                self._sit(request)
                continue
            try:
                request.reply.set_result(self._answer(request.tool, request.arguments))
            except AssayError as error:
                request.reply.set_result(_explained(error))

    def _answer(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        if tool == "list_scenarios":
            return {"success": True, "scenarios": self._catalog.listing(arguments.get("folder"))}
        if tool == "open_app":
            if app := self._workplace.settings.app_named(arguments["name"]):
                return {"success": True, "window": self.open_app(app)}
            return refusal(f"assay.toml has no [desktop.apps.{arguments['name']}]")
        if tool == "finish_scenario" and self._ending:
            return dict(self._ending)
        return refusal("no scenario is under way: call begin_scenario")

    def _sit(self, begin: Request) -> None:
        from assay.formats.desktop.assistant.sitting import Sitting

        sitting, self._ending = None, None
        try:
            path = self._catalog.find(begin.arguments["scenario"])
            scenario, plan = self._catalog.read(path)
            with contextlib.ExitStack() as stack:
                self._make_room(stack)
                sitting = Sitting(scenario, path, plan, self._workplace, self._processes, self._inbox, self._options)
                reply = self._ending = sitting.hold(begin)
        except (AssayError, ToolFault, OSError) as error:
            reply = _explained(error)
        if waiting := sitting.conversation.waiting if sitting else begin:
            waiting.reply.set_result(dict(reply))

    def _make_room(self, stack: contextlib.ExitStack) -> None:
        """A scenario starts as it does in a run, or its plan would not replay."""
        stack.enter_context(self._workplace.turn(self._processes))
        self._is_sitting = True
        stack.callback(self._resume)
        self._toolbox.close()
        self._processes.close()
        self._workplace.reset()

    def _resume(self) -> None:
        self._processes.close()
        self._is_sitting = False
        if not self._inbox.is_closed.is_set():
            # A reset may have started another display.
            self._toolbox = Toolbox(self._workplace.env)


def _explained(error: Exception) -> Reply:
    remedy = error.problem.help if isinstance(error, AssayError) else None
    return refusal(error) | ({"help": remedy} if remedy else {})
