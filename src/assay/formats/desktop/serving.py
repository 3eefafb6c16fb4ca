"""The five tools as an MCP server on stdio."""

import json
from collections.abc import Mapping
from typing import Any, Protocol

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from assay.formats.desktop.tools.schemas import SCHEMAS
from assay.version import __version__

# A base64 PNG under this key of a reply goes out as an image, which a chat model can see.
PICTURE = "picture"


class Tools(Protocol):
    def call(self, tool: str, arguments: Mapping[str, Any], /) -> dict[str, Any]: ...

    def interrupt(self) -> None:
        """From another thread: the client no longer waits for the call in progress."""

    def close(self) -> None: ...


def serve(toolbox: Tools, schemas: Mapping[str, Mapping[str, Any]] = SCHEMAS) -> None:
    """Until the input ends. Then closes the toolbox."""
    try:
        anyio.run(_serve, toolbox, schemas)
    finally:
        toolbox.close()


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
