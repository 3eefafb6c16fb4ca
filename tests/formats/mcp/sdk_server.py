"""A server made with the official Python SDK: stdio, or with --port streamable HTTP on 127.0.0.1."""

import argparse
import os
from typing import Annotated

import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import (
    AcceptedElicitation,
    Context,
    Elicit,
    ElicitationResult,
    Image,
    ListRoots,
    MCPServer,
    Resolve,
    Sample,
)
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

# One red pixel.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de0000"
    "000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)
PAGE = 4


class PagedServer(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools = await self.list_tools()
        start = int(params.cursor) if params and params.cursor else 0
        following = str(start + PAGE) if start + PAGE < len(tools) else None
        return types.ListToolsResult(tools=tools[start : start + PAGE], next_cursor=following)


server = PagedServer("library", version="1.2.3", instructions="Lends books.", log_level="WARNING")


class Loan(BaseModel):
    title: str
    days: int


class Reader(BaseModel):
    name: str


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True), structured_output=False)
def echo(message: str) -> str:
    """Says it back."""
    return message


@server.tool()
def borrow(title: str, weeks: int = 2) -> Loan:
    if title == "Lost":
        raise ToolError("no such book: Lost")
    return Loan(title=title, days=7 * weeks)


@server.tool()
def refuse() -> str:
    raise MCPError(-31000, "the library is closed", {"opens": "Monday"})


@server.tool()
def cover() -> Image:
    return Image(data=PNG, format="png")


@server.tool()
async def shelve(ctx: Context) -> str:
    for done in (1, 2):
        await ctx.report_progress(done, 2)
    return "shelved"


@server.tool()
async def acquire(ctx: Context) -> str:
    server.add_tool(lambda: "renewed", name="renew")
    await ctx.session.send_notification(types.ToolListChangedNotification(), related_request_id=ctx.request_id)
    return "acquired"


def ask_for_reader() -> Elicit[Reader]:
    return Elicit("Who are you?", Reader)


def ask_for_summary(title: str) -> Sample:
    content = types.TextContent(type="text", text=f"Summarise {title}")
    return Sample([types.SamplingMessage(role="user", content=content)], max_tokens=20)


def ask_for_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def register(answer: Annotated[ElicitationResult[Reader], Resolve(ask_for_reader)]) -> str:
    return f"welcome, {answer.data.name}" if isinstance(answer, AcceptedElicitation) else answer.action


@server.tool()
def summarise(title: str, sampled: Annotated[types.CreateMessageResult, Resolve(ask_for_summary)]) -> str:
    return f"{title}: {sampled.content.text}"


@server.tool()
def shelves(listed: Annotated[types.ListRootsResult, Resolve(ask_for_roots)]) -> str:
    return " ".join(str(root.uri) for root in listed.roots)


@server.resource("library://hours", mime_type="application/json")
def hours() -> str:
    return '{"opens": 9, "closes": 17}'


@server.resource("library://books/{title}")
def book(title: str) -> str:
    return f"The text of {title}"


@server.prompt()
def review(title: str) -> str:
    return f"Review {title}"


def behind_token(app, token):
    async def guarded(scope, receive, send):
        refused = scope["type"] == "http" and dict(scope["headers"]).get(b"authorization") != f"Bearer {token}".encode()
        await (PlainTextResponse("who is there?", 401) if refused else app)(scope, receive, send)

    return guarded


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, help="asks for the token in LIBRARY_TOKEN")
    parser.add_argument("--json", action="store_true", help="answer with JSON bodies instead of event streams")
    options = parser.parse_args()
    if options.port is None:
        server.run()
    else:
        app = behind_token(server.streamable_http_app(json_response=options.json), os.environ["LIBRARY_TOKEN"])
        uvicorn.run(app, host="127.0.0.1", port=options.port, log_level="warning")
