"""What a server can do wrong: the faults, and the switches that tolerate them."""

from collections.abc import Mapping
from typing import NamedTuple

from assay.protocols.mcp.protocol import Json


class McpFault(Exception):
    """Something that a server did wrong, which `message` names in plain words.

    `kind` is one of startup, crash, timeout, stdout, reply, pagination, output_schema, revision, http, eof, leak,
    cleanup and isolation. `rule` is the id of the broken rule, where the kind does not tell it.
    """

    def __init__(self, kind: str, message: str, rule: str | None = None) -> None:
        super().__init__(kind, message)
        self.rule = rule
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


class HttpHead(NamedTuple):
    """The status and headers of an HTTP response. Names are in lower case, and repeated values are joined."""

    status: int
    headers: Mapping[str, str]


class HttpRefusal(McpFault):
    """An HTTP status other than success. `error` is the JSON-RPC error for the request, if the body is one."""

    def __init__(
        self, head: HttpHead, message: str, *, subject: str, body: str = "", error: Json | None = None
    ) -> None:
        super().__init__("http", message)
        self.head = head
        self.status = head.status
        self.subject = subject
        """The method that was refused."""
        self.body = body
        self.error = error


class Checks(NamedTuple):
    """Which of the automatic checks are on."""

    stdout: bool = True
    eof: bool = True
    leaks: bool = True
    output_schema: bool = True
    pagination: bool = True
    replies: bool = True
    off: frozenset[str] = frozenset()
    """The ids of single rules that are switched off."""
    collects: bool = False
    """Whether the conversation goes on after a broken MUST, which is then only among the watcher's findings."""
