"""What a test expects of an HTTP response, and when a refusal is an answer to judge instead of a fault."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from assay import AssayError
from assay.compare.excerpts import excerpt
from assay.formats.mcp.expectations import Assertions, expects_error
from assay.formats.mcp.grammar import expects_http_refusal
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome
from assay.protocols.mcp.faults import HttpHead, HttpRefusal
from assay.protocols.mcp.server import Server

_NOT_LET_IN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def check_http(written: Any, head: HttpHead | None, assertions: Assertions) -> None:
    if head is None:
        raise AssayError("`http` cannot be expected of a stdio server", help="give the server a `url`")
    wanted = written if isinstance(written, Mapping) else {"status": written}
    complaint = f"expected HTTP {wanted['status']}, but got HTTP {head.status}"
    assertions.that(head.status == wanted["status"], complaint)
    for name, part in wanted.get("headers", {}).items():
        value = head.headers.get(name.lower())
        if part is None:
            complaint = f"the response must not have the header {name}"
            assertions.that(value is None, f"{complaint}: {excerpt(value)}", symptom=complaint)
            continue
        assertions.that(value is not None, f"the response has no header {name}")
        if part is not True:
            assertions.contains(f"the header {name}", part, value or "")


def outcome_of_refusal(refusal: HttpRefusal, method: str, expect: Mapping[str, Any]) -> StepOutcome:
    """A refused request as a step's outcome. Unless the step asks for that, the refusal is raised again.

    A bare `error` must not pass on an expired token or a gateway's 502. It takes only a 403 that holds a JSON-RPC
    error for this very request.
    """
    is_reply = refusal.status == HTTPStatus.FORBIDDEN and refusal.error is not None
    is_expected = expects_http_refusal(expect) or (is_reply and expects_error(expect))
    if refusal.subject != method or not is_expected:
        raise refusal
    if "rpc_error" in expect and refusal.error is None:
        raise ExpectationFailed(f"expected a JSON-RPC error, but HTTP {refusal.status} came without one")
    return StepOutcome(None, refusal.error or {"message": refusal.body})


def expects_refused_greeting(settings: Mapping[str, Any], server: Server | None) -> bool:
    """Whether the first request was refused over HTTP, and the test is about just that."""
    head = server.greeting_head if server else None
    if not (server and head and head.status >= HTTPStatus.MULTIPLE_CHOICES):
        return False
    expect = settings.get("expect", {})
    if expects_http_refusal(expect):
        return True
    if head.status not in _NOT_LET_IN:
        return False
    if "startup_error" in expect:
        text = expect["startup_error"]
        is_status = str(head.status) in text and text in f"HTTP {head.status} {HTTPStatus(head.status).phrase}"
        return is_status and expect.keys() <= {"startup_error", "stderr"}
    # A listing has no arguments that could be the error, so without credentials it can mean only this.
    match settings.get("steps"):
        case [{"verb": "list", "expect": {"error": True, **others}} as step] if not (others or expect):
            launch = server.launch
            has_credentials = launch.oauth or (server.address and server.address.credentials)
            return head.status == HTTPStatus.UNAUTHORIZED and not has_credentials and "save" not in step
    return False


def check_refused_greeting(settings: Mapping[str, Any], server: Server, assertions: Assertions) -> None:
    expect = settings.get("expect", {})
    if "http" in expect:
        check_http(expect["http"], server.greeting_head, assertions)
    else:
        assertions.count += 1
