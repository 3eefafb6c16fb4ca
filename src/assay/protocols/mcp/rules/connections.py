"""Rules that the connection, the client and the end of the process judge, since no single message shows them."""

from assay.protocols.mcp.protocol import BATCHING_REVISION, REVISIONS
from assay.protocols.mcp.rules.rule import STDIO, before_stateless, must

RULES = (
    must(
        id="stdio/only-messages",
        summary="It writes only messages to stdout, each on one line.",
        section="basic/transports/stdio",
        earlier=before_stateless("basic/transports#stdio"),
        transports=STDIO,
        switch="stdout",
    ),
    must(
        id="stdio/exit-on-eof",
        summary="It exits when its input ends.",
        section="basic/transports/stdio#shutdown",
        earlier=before_stateless("basic/lifecycle#shutdown"),
        transports=STDIO,
        switch="eof",
        note="This is a SHOULD in 2026-07-28, and implied before. A server that stays piles up when its host crashes.",
    ),
    must(
        id="process/no-leaks",
        summary="No process that it started outlives it.",
        section="basic/transports/stdio#shutdown",
        earlier=before_stateless("basic/lifecycle#shutdown"),
        switch="leaks",
        note="The specification does not say so. A host ends only the process that it started.",
    ),
    must(
        id="pagination/ends",
        summary="The pages of a list come to an end.",
        section="server/utilities/pagination",
        switch="pagination",
        note="The specification takes this for granted. A host that follows the cursors would never finish.",
    ),
    must(
        id="jsonrpc/valid-json",
        summary="Each message is valid JSON in UTF-8.",
        section="basic/transports",
    ),
    must(
        id="jsonrpc/no-batch",
        summary="It sends no batch of messages.",
        section="basic#messages",
        earlier=(("2024-11-05", "basic/messages"),),
        revisions=tuple(revision for revision in REVISIONS if revision != BATCHING_REVISION),
    ),
    must(
        id="jsonrpc/reply-id",
        summary="A reply has the id of its request.",
        section="basic#responses",
        earlier=(("2024-11-05", "basic/messages#responses"),),
    ),
    must(
        id="jsonrpc/one-reply",
        summary="A request gets only one reply.",
        section="basic#responses",
        earlier=(("2024-11-05", "basic/messages#responses"),),
    ),
)
