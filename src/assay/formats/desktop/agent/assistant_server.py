"""The MCP server of `assay desktop serve`: the five desktop tools, and those for executing scenarios."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from assay import AssayError, Request, __version__
from assay.files.paths import relative
from assay.formats.desktop.agent.assistant_answers import OpenSentences
from assay.formats.desktop.agent.assistant_session import (
    AssistantSession,
    Reply,
    RequestQueue,
    ToolRequest,
    error_reply,
)
from assay.formats.desktop.agent.assistant_tools import ASSISTANT_TOOLS, PICTURE
from assay.formats.desktop.catalog import ScenarioCatalog, id_in_name
from assay.formats.desktop.evidence.documents import hide_secrets
from assay.formats.desktop.fixture import DesktopFixture, open_app
from assay.formats.desktop.replay.plan import ReplayPlan
from assay.formats.desktop.settings import App
from assay.formats.desktop.tool_schemas import TOOL_SCHEMAS
from assay.formats.desktop.tool_server import ToolFault
from assay.formats.desktop.x11.private_desktop import START_S
from assay.formats.desktop.x11.toolbox import Toolbox
from assay.process.processes import Processes
from assay.protocols.mcp.schemas import mismatch


class AssistantServer:
    """The tools that a client sees. Outside a scenario the five desktop tools are plain; inside, they are recorded.

    `call`, `interrupt` and `close` are for the server's threads; the rest for the one that owns the processes.
    """

    def __init__(
        self, desktop: DesktopFixture, processes: Processes, project_request: Request, *, accept: bool
    ) -> None:
        self._accept = accept
        self._desktop = desktop
        self._processes = processes
        self._project_request = project_request
        self._catalog = ScenarioCatalog(project_request)
        self._queue = RequestQueue(processes)
        self._ending: Reply | None = None
        self._in_scenario = False
        self._toolbox = Toolbox(desktop.env)
        # A display that cannot be opened is reported now, not at each call.
        self._toolbox.pointer()

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        """What the screen says goes to the assistant's service, so secrets are hidden in it."""
        reply: Reply = hide_secrets(self._call(tool, arguments), self._project_request.secrets.hide)
        return reply

    def _call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        if tool not in ASSISTANT_TOOLS and not self._in_scenario:
            return self._toolbox.call(tool, arguments)
        if tool in ASSISTANT_TOOLS:
            complaint = mismatch(ASSISTANT_TOOLS[tool]["inputSchema"], arguments)
            if complaint:
                return error_reply(complaint)
        return self._queue.ask(tool, arguments)

    def interrupt(self) -> None:
        self._toolbox.interrupt()

    def close(self) -> None:
        try:
            self._toolbox.close()
        finally:
            self._queue.is_closed.set()

    def open_app(self, app: App) -> dict[str, Any]:
        env, root = self._desktop.env, self._desktop.root
        return open_app(app, self._processes, env, self._toolbox.call, monitor=None, timeout_s=START_S, cwd=root)

    def serve_requests(self) -> None:
        """Until the client has gone."""
        while request := self._queue.take():
            if request.tool == "begin_scenario":
                self._run_scenario(request)
                continue
            try:
                request.reply.set_result(self._answer(request.tool, request.arguments))
            except AssayError as error:
                request.reply.set_result(_error_with_help(error))

    def _answer(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        if tool == "list_scenarios":
            folder = arguments.get("folder")
            files = self._catalog.files([folder] if folder else self._project_request.paths)
            return {"success": True, "scenarios": list(map(self._entry, files))}
        if tool == "open_app":
            if app := self._desktop.settings.app_named(arguments["name"]):
                return {"success": True, "window": self.open_app(app)}
            return error_reply(f"assay.toml has no [desktop.apps.{arguments['name']}]")
        if tool == "finish_scenario" and self._ending:
            return dict(self._ending)
        return error_reply("no scenario is under way: call begin_scenario")

    def _entry(self, path: str) -> dict[str, Any]:
        entry = {"id": id_in_name(path), "path": relative(path, self._project_request.root)}
        try:
            scenario, plan = self._catalog.read(path)
        except AssayError as error:
            return entry | {"error": str(error)}
        questions = OpenSentences(scenario, plan, self._desktop.settings)
        counts = {"open": len(questions.open), "proposals": len(plan.proposals)}
        return entry | {"objective": scenario.objective.partition("\n")[0], **counts}

    def _run_scenario(self, begin: ToolRequest) -> None:
        session, self._ending = None, None
        try:
            path = self._catalog.find(begin.arguments["scenario"])
            scenario, plan = self._catalog.read(path)
            questions = OpenSentences(scenario, plan, self._desktop.settings)
            _reopen(plan, questions, begin.arguments.get("redo", ()), accepted_too=self._project_request.update)
            with contextlib.ExitStack() as stack:
                self._prepare_desktop(stack)
                session = AssistantSession(
                    scenario,
                    path,
                    plan,
                    desktop=self._desktop,
                    processes=self._processes,
                    request_queue=self._queue,
                    project_request=self._project_request,
                    accept=self._accept,
                )
                reply = self._ending = session.run(begin)
        except (AssayError, ToolFault, OSError) as error:
            reply = _error_with_help(error)
        waiting = session.resolver.waiting if session else begin
        if waiting:
            waiting.reply.set_result(dict(reply))

    def _prepare_desktop(self, stack: contextlib.ExitStack) -> None:
        """A scenario starts as it does in a run, or its plan would not replay."""
        stack.enter_context(self._desktop.turn(self._processes))
        self._in_scenario = True
        stack.callback(self._resume)
        self._toolbox.close()
        self._processes.close()
        self._desktop.reset()

    def _resume(self) -> None:
        self._processes.close()
        self._in_scenario = False
        if not self._queue.is_closed.is_set():
            # A reset may have started another display.
            self._toolbox = Toolbox(self._desktop.env)


def _error_with_help(error: Exception) -> Reply:
    reply = error_reply(error)
    if isinstance(error, AssayError) and error.problem.help:
        reply["help"] = error.problem.help
    return reply


def _reopen(plan: ReplayPlan, questions: OpenSentences, wanted: Sequence[str], *, accepted_too: bool) -> None:
    keys = questions.keys | {plan.id_of(key): key for key in plan.entries}
    for name in wanted:
        if name == "all":
            plan.reopen(plan.proposals)
        elif name not in keys:
            raise AssayError(f"no sentence or proposal has the id {name!r}", help="give one such as c1, or all")
        elif keys[name] in plan.entries and not (accepted_too or plan.is_proposed(keys[name])):
            remedy = "only a server that was started with --update lets you propose another"
            raise AssayError(f"the lesson for {name} has been accepted", help=remedy)
        else:
            plan.reopen([keys[name]])


class Tools(Protocol):
    def call(self, tool: str, arguments: Mapping[str, Any], /) -> dict[str, Any]: ...

    def interrupt(self) -> None:
        """From another thread: the client no longer waits for the call in progress."""

    def close(self) -> None: ...


def serve(toolbox: Tools, schemas: Mapping[str, Mapping[str, Any]] = TOOL_SCHEMAS) -> None:
    """Until the input ends. Then closes the toolbox."""
    try:
        anyio.run(_serve, toolbox, schemas)
    finally:
        toolbox.close()


def _refuse_unfit_objects(tool: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    """A tool reads only the arguments that its action needs, and the protocol has all of them validated."""
    for name, schema in tool["inputSchema"].get("properties", {}).items():
        if isinstance(arguments.get(name), dict) and mismatch({"type": schema.get("type", "object")}, arguments[name]):
            raise MCPError(types.INVALID_PARAMS, f"The argument {name!r} cannot be an object")


async def _serve(toolbox: Tools, schemas: Mapping[str, Mapping[str, Any]]) -> None:
    # There is one mouse and one keyboard, so calls take turns, in the order that they came.
    turn = anyio.Lock()

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool.model_validate({"name": name, **schema}) for name, schema in schemas.items()]
        )

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in schemas:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {params.name!r}: use one of {', '.join(schemas)}")
        _refuse_unfit_objects(schemas[params.name], params.arguments or {})
        async with turn:
            try:
                reply = await anyio.to_thread.run_sync(
                    toolbox.call, params.name, params.arguments or {}, abandon_on_cancel=True
                )
            except anyio.get_cancelled_exc_class():
                toolbox.interrupt()
                raise
        picture = reply.pop(PICTURE, None)
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=json.dumps(reply))]
        if picture:
            content.append(types.ImageContent(type="image", data=picture, mime_type="image/png"))
        return types.CallToolResult(content=content)

    server: Server[Any] = Server("assay-desktop", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
