"""The workbench stand-in's two tools, and the servers behind them."""

import asyncio
import json
import os
import signal

import jsonschema
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server

DEFECTS = os.environ.get("WORKBENCH_DEFECTS", "").split(",")


def _exactly(required, **optional):
    properties = required | optional
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


_NAME = {"type": "string", "minLength": 1}
INPUT_SCHEMAS = {
    "open_toolbox": _exactly({"toolbox": _NAME}),
    "use_tool": _exactly(
        {"tool": _exactly({"toolbox": _NAME, "server": _NAME, "name": _NAME})}, arguments={"type": "object"}
    ),
}
DESCRIPTIONS = {"open_toolbox": "Start a toolbox and list its tools.", "use_tool": "Call a tool of an open toolbox."}


class Refusal(Exception):
    pass


class Downstream:
    """One server behind the workbench. Its client lives in a task, since it must be left where it was entered."""

    def __init__(self, name, definition):
        self.name, self.definition = name, definition
        self.client = self.failure = None
        self.tools = {}
        self.settled, self._closing = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._live())

    async def close(self):
        self._closing.set()
        await self.task

    async def _live(self):
        definition = self.definition
        try:
            if (transport := definition.get("transport", "stdio")) != "stdio":
                raise Refusal(f"Unsupported transport: {transport}")
            env = os.environ | definition.get("env", {})
            launch = StdioServerParameters(command=definition["command"], args=definition.get("args", []), env=env)
            async with Client(launch, mode="legacy", validate_tool_results=False) as self.client:
                await self._list_tools()
                self.settled.set()
                await self._closing.wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            missing = isinstance(error, FileNotFoundError)
            self.failure = f"spawn {definition['command']} ENOENT" if missing else str(error)
        finally:
            self.settled.set()

    async def _list_tools(self):
        filters = self.definition.get("toolFilters", ["*"])
        cursor = None
        while True:
            page = await self.client.list_tools(cursor=cursor)
            for tool in page.tools:
                if "*" in filters or tool.name in filters:
                    self.tools[tool.name] = tool.model_dump(mode="json", by_alias=True, exclude_unset=True)
            if not (cursor := page.next_cursor) or "first-page" in DEFECTS:
                return


class Workbench:
    def __init__(self, toolboxes):
        self.toolboxes = toolboxes
        self.opened = {}
        self.abandoned = []

    def instructions(self):
        if not self.toolboxes:
            return "No toolboxes configured."
        lines = ["Available Toolboxes:"]
        for name, toolbox in self.toolboxes.items():
            lines += [f"{name} ({len(toolbox['mcpServers'])} servers)", f"  Description: {toolbox['description']}"]
        identifier = {"toolbox": "T", "server": "S", "tool" if "example" in DEFECTS else "name": "N"}
        return "\n".join([*lines, f"Open one, then call use_tool with {json.dumps({'tool': identifier})}"])

    async def list_tools(self, ctx, params):
        tools = [
            types.Tool(name=name, description=DESCRIPTIONS[name], input_schema=schema)
            for name, schema in INPUT_SCHEMAS.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(self, ctx, params):
        if params.name not in INPUT_SCHEMAS:
            raise MCPError(types.INVALID_PARAMS, f"Tool {params.name} not found")
        try:
            jsonschema.validate(params.arguments or {}, INPUT_SCHEMAS[params.name])
            return await getattr(self, params.name)(**params.arguments)
        except jsonschema.ValidationError as error:
            raise MCPError(types.INVALID_PARAMS, f"Invalid arguments for tool {params.name}: {error.message}") from None
        except Refusal as refusal:
            return _text(str(refusal), is_error=True)

    async def open_toolbox(self, toolbox):
        if toolbox not in self.toolboxes:
            raise Refusal(f"Error: Toolbox '{toolbox}' not found. Available toolboxes: {', '.join(self.toolboxes)}")
        if toolbox not in self.opened:
            self.opened[toolbox] = await self._start(toolbox)
        servers = self.opened[toolbox].values()
        tools = [tool | {"server": one.name, "toolbox": toolbox} for one in servers for tool in one.tools.values()]
        heading = {"toolbox": toolbox, "description": self.toolboxes[toolbox]["description"]}
        return _text(json.dumps(heading | {"servers_connected": len(servers), "tools": tools}))

    async def _start(self, toolbox):
        servers = [Downstream(*entry) for entry in self.toolboxes[toolbox]["mcpServers"].items()]
        await asyncio.gather(*(server.settled.wait() for server in servers))
        failed = next((server for server in servers if server.failure), None)
        if not failed:
            return {server.name: server for server in servers}
        if "abandons" in DEFECTS:
            self.abandoned += servers
        else:
            await asyncio.gather(*(server.close() for server in servers))
        cause = f"Failed to connect to MCP server '{failed.name}': {failed.failure}"
        raise Refusal(f"Error opening toolbox '{toolbox}': {cause}")

    async def use_tool(self, tool, arguments=None):
        toolbox, server, name = tool["toolbox"], tool["server"], tool["name"]
        try:
            if toolbox not in self.opened:
                raise Refusal(f"Toolbox '{toolbox}' not found")
            if not (downstream := self.opened[toolbox].get(server)):
                raise Refusal(f"Server '{server}' not found in toolbox '{toolbox}'")
            if name not in downstream.tools:
                raise Refusal(f"Tool '{name}' not found in server '{server}' (toolbox '{toolbox}')")
            return await downstream.client.call_tool(name, arguments or {})
        except (Refusal, MCPError) as cause:
            subject = f"tool '{name}' in server '{server}' (toolbox '{toolbox}')"
            raise Refusal(f"Error executing {subject}: {cause}") from None

    async def run(self):
        handlers = {"on_list_tools": self.list_tools, "on_call_tool": self.call_tool}
        server = Server("mcp-workbench", version="0.14.0", instructions=self.instructions(), **handlers)
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options(NotificationOptions(tools_changed=True)))
        running = [downstream for servers in self.opened.values() for downstream in servers.values()]
        await asyncio.gather(*(one.task if "stays" in DEFECTS else one.close() for one in running))
        await asyncio.gather(*(one.task for one in self.abandoned))


def _text(text, is_error=False):
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)


def serve(toolboxes):
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(Workbench(toolboxes).run())
