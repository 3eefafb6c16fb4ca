"""Rules for the responses of the streamable HTTP transport, and for which stream carries a message."""

import re

from assay.protocols.mcp.protocol import STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.announcements import ACKNOWLEDGED, CHANGES
from assay.protocols.mcp.rules.conversation import Conversation, HttpResponse, member
from assay.protocols.mcp.rules.rule import HTTP, before_stateless, between, must, should, since

_PAGE = "basic/transports/streamable-http"
_SESSIONS = between("2025-03-26", "2025-11-25")
_SENDING = before_stateless("basic/transports#sending-messages-to-the-server")
_SENDING_AT_FIRST = (("2024-11-05", "basic/transports"), *_SENDING)
_LISTENING = "basic/transports#listening-for-messages-from-the-server"
RULES = (
    must(
        id="http/accepted",
        summary="A notification or a reply that it accepts gets status 202 and no body.",
        section=f"{_PAGE}#sending-messages",
        earlier=_SENDING,
        revisions=since("2025-03-26"),
        transports=HTTP,
    ),
    must(
        id="http/content-type",
        summary="The response to a request is `application/json` or `text/event-stream`.",
        section=f"{_PAGE}#sending-messages",
        earlier=_SENDING_AT_FIRST,
        transports=HTTP,
    ),
    must(
        id="http/reply",
        summary="The response to a request holds its reply, or can be resumed.",
        section=f"{_PAGE}#sending-messages",
        earlier=_SENDING_AT_FIRST,
        transports=HTTP,
        switch=None,
        note="For a stream this is a SHOULD. A test needs the reply, so it cannot switch this off.",
    ),
    must(
        id="http/get-stream",
        summary="A GET gets an event stream or status 405.",
        section=_LISTENING,
        revisions=_SESSIONS,
        transports=HTTP,
    ),
    must(
        id="http/no-reply-on-get",
        summary="The stream that a GET opens carries no reply, unless it resumes a request.",
        section=_LISTENING,
        revisions=_SESSIONS,
        transports=HTTP,
    ),
    must(
        id="http/session-id",
        summary="A session's id has only visible ASCII characters.",
        section="basic/transports#session-management",
        revisions=_SESSIONS,
        transports=HTTP,
    ),
    must(
        id="http/error-status",
        summary="The errors -32020, -32021 and -32022 come with status 400.",
        section=f"{_PAGE}#server-validation",
        revisions=STATELESS_REVISIONS,
        transports=HTTP,
    ),
    must(
        id="http/own-stream",
        summary="A request's stream carries only what belongs to that request.",
        section=f"{_PAGE}#receiving-messages",
        revisions=STATELESS_REVISIONS,
        transports=HTTP,
    ),
    should(
        id="http/no-buffering",
        summary="An event stream has the header `X-Accel-Buffering: no`.",
        section=f"{_PAGE}#receiving-messages",
        revisions=STATELESS_REVISIONS,
        transports=HTTP,
    ),
)

# These refuse the client, and say nothing of whether there is a stream.
_REFUSALS = (401, 403, 429)
_BAD_REQUEST_CODES = (-32020, -32021, -32022)


def judge_head(talk: Conversation, exchange: HttpResponse) -> None:
    """Judge a response that has ended, or has brought an event."""
    status = exchange.status
    # Until it has answered the first request, the server may be of another era or transport.
    if not status or talk.server_capabilities is None:
        return
    if exchange.verb == "POST" and exchange.request_id is None and exchange.is_success:
        body = " and a body" if exchange.body else ""
        problem = f"the server answered {exchange.subject} with HTTP {status}{body}, not with 202 and no body"
        talk.require("http/accepted", status == 202 and not exchange.body, problem)
    elif exchange.is_first_listener and status not in _REFUSALS:
        problem = f"the server answered a GET with HTTP {status}, and neither with an event stream nor with 405"
        talk.require("http/get-stream", exchange.is_stream or status == 405, problem)
    if exchange.is_stream:
        is_unbuffered = exchange.headers.get("x-accel-buffering", "").lower() == "no"
        talk.require("http/no-buffering", is_unbuffered, "an event stream lacks the header X-Accel-Buffering: no")


def judge_carrier(talk: Conversation, exchange: HttpResponse, message: Json) -> None:
    """Judge a message by the response that brought it."""
    is_reply = "method" not in message
    if exchange.request_id is None:
        talk.require("http/no-reply-on-get", not is_reply, "the server sent a reply on the stream for its own messages")
        return
    if is_reply:
        talk.judge("http/reply", None)
        talk.judge("http/content-type", None)
    if exchange.subject == "initialize" and exchange.session:
        is_visible = re.fullmatch(r"[\x21-\x7e]+", exchange.session)
        talk.require("http/session-id", is_visible, "the session's id has characters other than visible ASCII")
    code = member(message, "error", "code")
    if code in _BAD_REQUEST_CODES:
        problem = f"the error {code} came with HTTP {exchange.status}, not 400"
        talk.require("http/error-status", exchange.status == 400, problem)
    request = talk.open.get(exchange.request_id)
    if request and talk.is_stateless and not is_reply:
        method, belongs = message["method"], True
        if method == "notifications/progress":
            belongs = member(message, "params", "progressToken") == member(request.params, "_meta", "progressToken")
        elif method == "notifications/message":
            belongs = request.method != "subscriptions/listen"
        elif method in (ACKNOWLEDGED, *CHANGES):
            belongs = request.method == "subscriptions/listen"
        problem = f"the server sent {talk.quote(method)} on the stream of {request.subject}, where it does not belong"
        talk.require("http/own-stream", belongs, problem)
