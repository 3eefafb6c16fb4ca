"""Rules for every message: the JSON-RPC envelope, error codes, and the forms of values wherever they stand."""

from assay.protocols.mcp.protocol import STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, is_id
from assay.protocols.mcp.rules.message_shapes import shapes_of
from assay.protocols.mcp.rules.rule import host, must, should, since
from assay.protocols.mcp.rules.shapes import NO_NULL

_FIRST_PLACE = (("2024-11-05", "basic/messages"),)
RULES = (
    must(
        id="jsonrpc/message",
        summary="Each message is a JSON-RPC 2.0 request, notification, result or error.",
        section="basic#messages",
        earlier=_FIRST_PLACE,
    ),
    must(id=NO_NULL, summary="An optional field is left out, and is not null.", section="basic#schema"),
    must(
        id="messages/notification",
        summary="A notification's params have the shape of its method.",
        section="basic#schema",
    ),
    must(
        id="errors/data",
        summary="An error that the protocol defines has the `data` that goes with its code.",
        section="basic#schema",
        revisions=since("2025-11-25"),
    ),
    must(
        id="errors/reserved-code",
        summary="It uses no code from -32020 to -32099 that the protocol does not define, nor -32002.",
        section="basic#error-codes",
        revisions=STATELESS_REVISIONS,
    ),
    should(
        id="errors/own-code",
        summary="Its own error codes are outside the range from -32768 to -32000.",
        section="basic#error-codes",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="meta/key-format",
        summary="A key of `_meta` is a name that begins and ends with a letter or digit, after an optional prefix.",
        section="basic#meta",
        revisions=since("2025-06-18"),
    ),
    must(
        id="meta/traceparent",
        summary="A `traceparent` in `_meta` has the W3C format.",
        section="basic#meta",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="content/uri",
        summary="A URI has a scheme, and only the characters that RFC 3986 allows.",
        section="server/resources#common-uri-schemes",
    ),
    must(
        id="content/base64",
        summary="Images, audio and blobs are base64.",
        section="server/resources#security-considerations",
    ),
    must(
        id="content/mime-type",
        summary="The `mimeType` of an image or of audio is a MIME type.",
        section="server/prompts#image-content",
    ),
    host(
        id="host/icon-scheme",
        summary="An icon's `src` is an `https:` or a `data:` URI, since clients must reject others.",
        section="basic#icons",
        revisions=since("2025-11-25"),
    ),
)

_DEFINED_CODES = (-32700, -32600, -32601, -32602, -32603, -32020, -32021, -32022)
_RETIRED_CODE = -32002


def envelope_problem(message: Json) -> str | None:
    """The first way in which a message is not JSON-RPC, if any."""
    if message.get("jsonrpc") != "2.0":
        return 'it lacks "jsonrpc": "2.0"'
    if "method" in message:
        return _call_problem(message)
    if "result" in message and "error" in message:
        return "it has both a result and an error"
    if "result" in message:
        return None if type(message["result"]) is dict else "`result` must be an object"
    if "error" not in message:
        return "it has neither a result nor an error"
    error = message["error"]
    if type(error) is not dict:
        return "`error` must be an object"
    if type(error.get("code")) is not int:
        return "`error.code` must be an integer"
    return None if type(error.get("message")) is str else "`error.message` must be a string"


def _call_problem(message: Json) -> str | None:
    if type(message["method"]) is not str:
        return "`method` must be a string"
    if "id" in message and message["method"].startswith("notifications/"):
        return "a notification must have no id"
    if "id" in message and not is_id(message["id"]):
        return "a request's id must be a string or an integer"
    if message.get("params") is not None and type(message["params"]) is not dict:
        return "`params` must be an object"
    return None


def judge_error(talk: Conversation, error: Json, subject: str) -> None:
    code = error.get("code")
    # Until it has answered the first request, the server may be of another era.
    if type(code) is not int or talk.server_capabilities is None:
        return
    if shape := shapes_of(talk.revision).errors.get(code):
        talk.judge_shape("errors/data", shape, error, f"the error {code} for {subject}")
    is_own = code not in _DEFINED_CODES
    is_reserved = is_own and (-32099 <= code <= -32020 or code == _RETIRED_CODE)
    said = f"the server answered {subject} with the error code {code}"
    talk.require("errors/reserved-code", not is_reserved, f"{said}, which this revision reserves")
    is_in_range = is_own and not is_reserved and -32768 <= code <= -32000
    talk.require("errors/own-code", not is_in_range, f"{said}; codes of its own belong outside -32768 to -32000")
