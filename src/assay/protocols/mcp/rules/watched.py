"""The rules that are applied to whatever a server says, in every test and in `assay mcp check`."""

from assay.protocols.mcp.rules.rule import STDIO, Level, Rule

RULES = (
    Rule(
        id="jsonrpc/message",
        level=Level.MUST,
        summary="Each message is JSON-RPC 2.0.",
        section="basic#messages",
        switch="replies",
    ),
    Rule(
        id="stdio/only-messages",
        level=Level.MUST,
        summary="It writes only messages to stdout.",
        section="basic/transports/stdio",
        transports=STDIO,
        switch="stdout",
    ),
    Rule(
        id="stdio/exit-on-eof",
        level=Level.MUST,
        summary="It exits when its input ends.",
        section="basic/transports/stdio",
        transports=STDIO,
        switch="eof",
    ),
    Rule(
        id="process/no-leaks",
        level=Level.MUST,
        summary="No process that it started outlives it.",
        section="basic/transports/stdio",
        switch="leaks",
    ),
    Rule(
        id="pagination/ends",
        level=Level.MUST,
        summary="The pages of a list end.",
        section="server/utilities/pagination",
        switch="pagination",
    ),
    Rule(
        id="tools/structured-content",
        level=Level.MUST,
        summary="A result fits its tool's `outputSchema`.",
        section="server/tools#output-schema",
        switch="output_schema",
    ),
)
