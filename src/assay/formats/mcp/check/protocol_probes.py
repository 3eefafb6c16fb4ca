"""Probes of JSON-RPC and of the lifecycle, on the bare connection. Most are the same on both transports."""

import contextlib
import json

from assay.formats.mcp.check.conversation import LISTINGS, TEMPLATES
from assay.formats.mcp.check.replies import INVALID_PARAMS, UNKNOWN_METHOD, UNKNOWN_NAME, UNKNOWN_REVISION, code_of
from assay.formats.mcp.check.survey import Probes, Trials
from assay.formats.mcp.check.wire import (
    CAPABILITIES_KEY,
    VERSION_HEADER,
    VERSION_KEY,
    Answer,
    NoSession,
    StdioWire,
    Wire,
)
from assay.formats.mcp.outcomes import objects_in
from assay.protocols.mcp.faults import McpFault
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, LIST_KEYS, UNSUPPORTED_REVISION

_PARSE_ERROR = -32700
# How long a reply may trail behind that of a later request.
_STRAY_S = 0.1
_BATCH_S = 2.0


def unless_refused(what: str, answer: Answer, status: int, code: int) -> str | None:
    """What is wrong with an answer that should be this error, and over HTTP have this status."""
    if code_of(answer.reply) == code and answer.status in (0, status):
        return None
    expected = f"HTTP {status} with the error {code}" if answer.status else f"the error {code}"
    return f"{what} should get {expected}, and got {answer}"


def _revision_named(wire: Wire) -> tuple[Answer, object]:
    if wire.counter_offer is None:
        wire.counter_offer = wire.greet(UNKNOWN_REVISION)
    return wire.counter_offer, (wire.counter_offer.reply.result or {}).get("protocolVersion")


def _version_negotiation(wire: Wire) -> Trials:
    answer, named = _revision_named(wire)
    data = (answer.reply.error or {}).get("data")
    # The specification's own example of an error lists what is supported.
    if named in HANDSHAKE_REVISIONS or (isinstance(data, dict) and data.get("supported")):
        yield None
    elif named is not None:
        yield f"offered the made-up revision {UNKNOWN_REVISION}, it agreed to {named}"
    else:
        # If a sound offer fails too, the revision was not the reason.
        wire.open()
        yield f"offered the made-up revision {UNKNOWN_REVISION}, it should name one of its own, and gave {answer}"


def _latest_version(wire: Wire) -> Trials:
    _, named = _revision_named(wire)
    if named in HANDSHAKE_REVISIONS:
        is_latest = str(named) >= wire.revision
        yield None if is_latest else f"offered an unknown revision, it named {named}, though it speaks {wire.revision}"


def _stateless(wire: Wire) -> Trials:
    answer = wire.ask()
    what = f"{wire.harmless_method}, as a first request and with only the required _meta,"
    yield f"{what} got {answer}" if answer.reply.result is None else None


def _unsupported_version(wire: Wire) -> Trials:
    message = wire.message(wire.harmless_method)
    message["params"]["_meta"][VERSION_KEY] = UNKNOWN_REVISION
    answer = wire.ask(message, {VERSION_HEADER: UNKNOWN_REVISION})
    problem = unless_refused("a request in an unknown revision", answer, 400, UNSUPPORTED_REVISION)
    data = (answer.reply.error or {}).get("data")
    supported = data.get("supported") if isinstance(data, dict) else None
    if not problem and not (isinstance(supported, list) and wire.revision in supported):
        problem = f"the error {UNSUPPORTED_REVISION} should list {wire.revision} in data.supported"
    yield problem


def _required_meta(wire: Wire) -> Trials:
    message = wire.message(wire.harmless_method)
    del message["params"]["_meta"][CAPABILITIES_KEY]
    yield unless_refused("a request without clientCapabilities", wire.ask(message), 400, INVALID_PARAMS)


def _silent_by_default(wire: Wire) -> Trials:
    for method in wire.known.listings:
        methods = [message.get("method") for message in wire.ask(wire.message(method)).messages]
        has_logged = "notifications/message" in methods
        yield f"it sent a log message during {method}, which named no log level" if has_logged else None


def _same_on_each_connection(wire: Wire) -> Trials:
    # A call may have changed what the server stores, and so what it offers.
    if wire.known.calls:
        return
    for method in ("tools/list", "prompts/list"):
        if method in wire.known.listings and method not in wire.known.paged:
            result = wire.ask(wire.message(method)).reply.result
            if result is not None:
                names = {str(item.get("name")) for item in objects_in(result.get(LIST_KEYS[method]))}
                differing = sorted(names.symmetric_difference(wire.known.listed(method, "name")))
                yield f"on a second connection, {method} differs in {', '.join(differing)}" if differing else None


def _any_id(wire: Wire) -> Trials:
    for identity in ("900001", 0):
        try:
            answer = wire.ask({**wire.message(wire.harmless_method), "id": identity})
        except NoSession:
            raise
        except McpFault as fault:
            raise McpFault(fault.kind, f"given a request with the id {identity!r}, {fault.message}") from None
        is_same = any(json.dumps(each.get("id")) == json.dumps(identity) for each in answer.responses)
        yield None if is_same else f"a request with the id {identity!r} got no reply with that id"


def _listings_declared(wire: Wire) -> Trials:
    for method, (capability, _) in LISTINGS.items():
        if method == TEMPLATES or wire.known.declares(capability):
            continue
        wire.open()
        try:
            result = wire.ask(wire.message(method)).reply.result or {}
        except McpFault:
            # No client may ask for what is not declared, so nothing but a listing counts against the server.
            wire.close()
            return
        is_offered = result.get(LIST_KEYS[method])
        yield f"it lists {capability} without declaring them, so no host will ask" if is_offered else None


def _unless_ignored(wire: Wire, what: str) -> str | None:
    """After a notification, the next request's reply should be the only one."""
    assert isinstance(wire, StdioWire)
    try:
        responses = wire.ask().responses + wire.linger(_STRAY_S).responses
    except McpFault as fault:
        raise McpFault(fault.kind, f"after {what}, {fault.message}") from None
    return f"it replied to {what}" if len(responses) > 1 else None


def _unknown_notification(wire: Wire) -> Trials:
    wire.open()
    wire.notify(f"notifications/{UNKNOWN_METHOD}")
    yield _unless_ignored(wire, "an unknown notification")


def _unknown_cancellation(wire: Wire) -> Trials:
    wire.open()
    wire.notify("notifications/cancelled", {"requestId": UNKNOWN_NAME})
    yield _unless_ignored(wire, "the cancellation of an unknown request")


def _batches(wire: Wire) -> Trials:
    wire.open()
    batch = [wire.message("ping"), wire.message("ping")]
    ids = [message["id"] for message in batch]
    answer = Answer()
    if isinstance(wire, StdioWire):
        # Most servers that lack batches say nothing, which need not cost the whole time limit.
        wire.send(json.dumps(batch), [], {})
        with contextlib.suppress(McpFault):
            answer = wire.ask()
        if not answer.answers(ids):
            answer.messages += wire.linger(_BATCH_S, ids).messages
    else:
        answer = wire.send(json.dumps(batch), ids, {})
    if answer.answers(ids):
        yield None
    else:
        wire.close()
        yield "a batch of two pings did not get its two replies"


def _malformed_input(wire: Wire) -> Trials:
    wire.open()
    try:
        answer = wire.send('{"jsonrpc": "2.0", "method": ', [], {})
        wire.ask()
    except McpFault as fault:
        raise McpFault(fault.kind, f"after input that is not JSON, {fault.message}") from None
    is_refused = 400 <= answer.status < 500 or code_of(answer.reply) == _PARSE_ERROR
    yield f"a body that is not JSON got {answer}" if wire.is_http and not is_refused else None


# The first two need a new connection, and the last may well end it.
PROBES: Probes[Wire] = {
    "lifecycle/stateless": _stateless,
    "lifecycle/version-negotiation": _version_negotiation,
    "lifecycle/latest-version": _latest_version,
    "lifecycle/unsupported-version": _unsupported_version,
    "lifecycle/required-meta": _required_meta,
    "logging/silent-by-default": _silent_by_default,
    "capabilities/same-on-each-connection": _same_on_each_connection,
    "capabilities/listings-declared": _listings_declared,
    "jsonrpc/any-id": _any_id,
    "jsonrpc/unknown-notification": _unknown_notification,
    "cancellation/unknown-ignored": _unknown_cancellation,
    "jsonrpc/receives-batches": _batches,
    "jsonrpc/malformed-input": _malformed_input,
}
