"""The watcher, which sees every message of a connection and applies the rules to the server's."""

from collections.abc import Callable

from assay.protocols.mcp.faults import Checks, envelope_fault
from assay.protocols.mcp.protocol import Json
from assay.protocols.mcp.rules.verdicts import Verdicts


class Watcher(Verdicts):
    """Follows one connection. It learns the revision, the capabilities and the open requests from the messages."""

    def __init__(self, checks: Checks, *, is_stdio: bool, quote: Callable[[object], str]) -> None:
        super().__init__(checks)
        self.is_stdio = is_stdio
        self.quote = quote

    def sent(self, message: Json) -> None:
        """The client is about to send this."""

    def received(self, message: Json) -> None:
        problem = envelope_fault(message)
        self.judge(
            "jsonrpc/message", problem and f"the server sent a malformed message: {problem}: {self.quote(message)}"
        )
