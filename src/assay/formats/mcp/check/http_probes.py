"""Probes of the streamable HTTP transport: the origin, sessions, streams and the headers that repeat the body."""

import base64
import json
from collections import Counter

from assay.formats.mcp.check.http_wire import HttpWire
from assay.formats.mcp.check.protocol_probes import unless_refused
from assay.formats.mcp.check.replies import UNKNOWN_METHOD, UNKNOWN_NAME, UNKNOWN_REVISION, UNKNOWN_URI, code_of
from assay.formats.mcp.check.survey import Probes, Trials
from assay.formats.mcp.check.wire import SESSION_HEADER, VERSION_HEADER, VERSION_KEY, Answer
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, METHOD_NOT_FOUND, Json
from assay.protocols.mcp.routing import routing_headers
from assay.protocols.mcp.streamable_http import EVENT_STREAM

# The name is reserved, so no server can have a reason to trust it. Nothing is sent there.
FOREIGN_ORIGIN = "http://assay-check.invalid"

_HEADER_MISMATCH = -32020
_SHORTEST_SESSION_ID = 16


def _unless_status(what: str, answer: Answer, status: int) -> str | None:
    return None if answer.status == status else f"{what} should get HTTP {status}, and got HTTP {answer.status}"


def _unless_origin_refused(wire: HttpWire, answer: Answer) -> str | None:
    if answer.status < 400:
        return f"it served a request with `Origin: {FOREIGN_ORIGIN}`, so it does not validate that header"
    return _unless_status("a foreign Origin", answer, 403) if wire.revision >= "2025-11-25" else None


def _origin(wire: HttpWire) -> Trials:
    yield _unless_origin_refused(wire, wire.ask(headers={"Origin": FOREIGN_ORIGIN}))


def _origin_of_sse(wire: HttpWire) -> Trials:
    answer = wire.exchange("GET", {"Origin": FOREIGN_ORIGIN, "Accept": EVENT_STREAM, VERSION_HEADER: None})
    # That transport's own text names no status.
    yield _unless_origin_refused(wire, answer) if answer.status < 400 else None


def _second_session(wire: HttpWire) -> Trials:
    wire.open()
    yield None


def _session_required(wire: HttpWire) -> Trials:
    wire.open()
    if wire.session:
        answer = wire.ask(headers={SESSION_HEADER: None})
        if answer.reply.result is None:
            yield _unless_status("a request without its session id", answer, 400)


def _session_unguessable(wire: HttpWire) -> Trials:
    wire.open()
    first = wire.session
    if not first:
        return
    wire.greet(wire.revision)
    wire.open()
    if first == wire.session:
        yield "two sessions were given the same id"
    else:
        yield f"a session id of {len(first)} characters can be guessed" if len(first) < _SHORTEST_SESSION_ID else None


def _session_ended(wire: HttpWire) -> Trials:
    wire.open()
    if wire.session and wire.exchange("DELETE", {}).status in range(200, 300):
        answer = wire.ask()
        wire.close()
        yield _unless_status("a request in a session that DELETE has ended", answer, 404)


def _invalid_version_header(wire: HttpWire) -> Trials:
    yield _unless_status("an unknown MCP-Protocol-Version", wire.ask(headers={VERSION_HEADER: UNKNOWN_REVISION}), 400)


def _absent_version_header(wire: HttpWire) -> Trials:
    answer = wire.ask(headers={VERSION_HEADER: None})
    yield f"a request without MCP-Protocol-Version got {answer}" if answer.status != 200 else None


def _stream_ends(wire: HttpWire) -> Trials:
    wire.open()
    wire.awaits_ends = True
    answer = wire.ask()
    wire.awaits_ends = False
    if answer.is_stream:
        yield None if answer.has_ended else f"the event stream of {wire.harmless_method} stayed open after the reply"


def _priming_event(wire: HttpWire) -> Trials:
    answer = wire.ask()
    if answer.is_stream and (events := answer.events()):
        is_primed = events[0].get("id") and not events[0].get("data")
        yield None if is_primed else "a request's stream does not begin with an event id, so it cannot be resumed"


def _unique_event_ids(wire: HttpWire) -> Trials:
    answers = [wire.ask(), wire.ask()]
    ids = Counter(event["id"] for answer in answers if answer.is_stream for event in answer.events() if event.get("id"))
    # Without a session, two requests need not be known to be one client's.
    if ids and wire.session:
        identity, count = ids.most_common(1)[0]
        yield f"{count} events of one session have the id {identity!r}" if count > 1 else None


def _unknown_method(wire: HttpWire) -> Trials:
    yield unless_refused("an unknown method", wire.ask(wire.message(UNKNOWN_METHOD)), 404, METHOD_NOT_FOUND)


def _named_request(wire: HttpWire) -> tuple[Json, str] | None:
    """A request that has an Mcp-Name and calls no tool, with that name."""
    if wire.known.declares("prompts"):
        return wire.message("prompts/get", {"name": UNKNOWN_NAME}), UNKNOWN_NAME
    if wire.known.declares("resources"):
        return wire.message("resources/read", {"uri": UNKNOWN_URI}), UNKNOWN_URI
    return None


def _unless_mismatch(what: str, answer: Answer) -> str | None:
    return unless_refused(what, answer, 400, _HEADER_MISMATCH)


def _header_mismatch(wire: HttpWire) -> Trials:
    yield _unless_mismatch("a request without Mcp-Method", wire.ask(headers={"Mcp-Method": None}))
    yield _unless_mismatch("a wrong Mcp-Method", wire.ask(headers={"Mcp-Method": wire.harmless_method.upper()}))
    message = wire.message(wire.harmless_method)
    message["params"]["_meta"][VERSION_KEY] = UNKNOWN_REVISION
    yield _unless_mismatch("a version in _meta that is not the header's", wire.ask(message))
    if named := _named_request(wire):
        yield _unless_mismatch("a request without Mcp-Name", wire.ask(named[0], {"Mcp-Name": None}))
        yield _unless_mismatch("a wrong Mcp-Name", wire.ask(named[0], {"Mcp-Name": "another"}))


def _header_spellings(wire: HttpWire) -> Trials:
    for spelling in ("mcp-method", "MCP-METHOD"):
        answer = wire.ask(headers={"Mcp-Method": None, spelling: wire.harmless_method})
        yield f"a header spelt {spelling} got {answer}" if answer.status == 400 else None
    if named := _named_request(wire):
        message, name = named
        answer = wire.ask(message, {"Mcp-Name": f"=?base64?{base64.b64encode(name.encode()).decode()}?="})
        yield f"an Mcp-Name in base64 got {answer}" if code_of(answer.reply) == _HEADER_MISMATCH else None


def _argument_headers(wire: HttpWire) -> Trials:
    tools = wire.known.listed("tools/list", "name")
    for name, arguments in dict(wire.known.calls).items():
        message = wire.message("tools/call", {"name": name, "arguments": arguments})
        sound = routing_headers("tools/call", message["params"], tools.get(name))
        for header in [header for header in sound if header.startswith("Mcp-Param-")][:1]:
            for what, value in (("without", None), ("with a wrong", "another-" + sound[header])):
                answer = wire.ask(message, {**sound, header: value})
                yield _unless_mismatch(f"a call to {name!r} {what} {header}", answer)


def _older_clients(wire: HttpWire) -> Trials:
    greeting = wire.greeting(HANDSHAKE_REVISIONS[-1])
    answer = wire.send(json.dumps(greeting), [greeting["id"]], {VERSION_HEADER: None})
    if answer.reply.result is not None:
        wire.session = answer.headers.get(SESSION_HEADER.lower())
        wire.close()
        return
    for verb in ("GET", "DELETE"):
        yield _unless_status(verb, wire.exchange(verb, {}), 405)
    answer = wire.ask(headers={SESSION_HEADER: UNKNOWN_NAME})
    is_ignored = answer.reply.result is not None and SESSION_HEADER.lower() not in answer.headers
    yield None if is_ignored else "it does not ignore an Mcp-Session-Id"


PROBES: Probes[HttpWire] = {
    "http/second-session": _second_session,
    "http/origin": _origin,
    "http/session-required": _session_required,
    "http/invalid-version-header": _invalid_version_header,
    "http/absent-version-header": _absent_version_header,
    "http/stream-ends": _stream_ends,
    "http/priming-event": _priming_event,
    "http/unique-event-ids": _unique_event_ids,
    "http/session-unguessable": _session_unguessable,
    "http/session-ended": _session_ended,
    "http/unknown-method": _unknown_method,
    "http/header-mismatch": _header_mismatch,
    "http/header-spellings": _header_spellings,
    "http/argument-headers": _argument_headers,
    "http/older-clients": _older_clients,
}
SSE_PROBES: Probes[HttpWire] = {"http/origin": _origin_of_sse}
