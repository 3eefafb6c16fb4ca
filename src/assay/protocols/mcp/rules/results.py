"""Rules for results: their shapes, the capabilities that they show, and 2026-07-28's result types and cache hints."""

from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, LIST_KEYS, META_PREFIX, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, SentRequest, member, objects_at
from assay.protocols.mcp.rules.message_shapes import CACHE_HINTS, shapes_of
from assay.protocols.mcp.rules.rule import must, should, since

RULES = (
    must(
        id="lifecycle/initialize-result",
        summary="It answers `initialize` with a known revision, its capabilities, its name and its version.",
        section="basic/lifecycle#initialization",
        revisions=HANDSHAKE_REVISIONS,
    ),
    must(
        id="lifecycle/discover-result",
        summary="It answers `server/discover` with its revisions and capabilities.",
        section="server/discover",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="tools/list-result",
        summary="A page of tools has the shape that the schema gives it.",
        section="server/tools#listing-tools",
    ),
    must(
        id="tools/call-result",
        summary="A tool's result has `content`, in blocks of the kinds that the revision has.",
        section="server/tools#tool-result",
    ),
    must(
        id="resources/list-result",
        summary="A page of resources has the shape that the schema gives it.",
        section="server/resources#listing-resources",
    ),
    must(
        id="resources/templates-result",
        summary="A page of templates has the shape that the schema gives it.",
        section="server/resources#resource-templates",
    ),
    must(
        id="resources/uri-template",
        summary="A `uriTemplate` follows RFC 6570.",
        section="server/resources#resource-templates",
    ),
    must(
        id="resources/read-result",
        summary="A resource's contents each have a URI, and a text or a blob.",
        section="server/resources#resource-contents",
    ),
    must(
        id="prompts/list-result",
        summary="A page of prompts has the shape that the schema gives it.",
        section="server/prompts#listing-prompts",
    ),
    must(
        id="prompts/get-result",
        summary="A prompt's messages each have a role and a block of content.",
        section="server/prompts#getting-a-prompt",
    ),
    should(
        id="prompts/embedded-mime-type",
        summary="A resource in a prompt has a `mimeType`.",
        section="server/prompts#embedded-resources",
        note="The text says MUST, but the schema makes the field optional.",
    ),
    must(
        id="completion/result",
        summary="A completion has at most 100 values, which are strings.",
        section="server/utilities/completion#completion-results",
    ),
    must(
        id="messages/result", summary="Any other result has the shape that the schema gives it.", section="basic#schema"
    ),
    must(
        id="capabilities/declared",
        summary="It declares the tools, resources, prompts and completions that it serves.",
        section="server/tools#capabilities",
    ),
    should(
        id="capabilities/embedded-resources",
        summary="If a tool embeds a resource, the server declares `resources`.",
        section="server/tools#embedded-resources",
        revisions=since("2025-06-18"),
    ),
    must(
        id="results/type",
        summary="A result has a `resultType` that the protocol or a declared extension defines.",
        section="basic#resulttype",
        revisions=STATELESS_REVISIONS,
    ),
    should(
        id="results/server-info",
        summary="A result names the server in its `_meta`.",
        section="basic#meta",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="cache/hints",
        summary="Discovery, lists and resources have a `ttlMs` of at least 0 and a `cacheScope`.",
        section="server/utilities/caching#cacheable-results",
        revisions=STATELESS_REVISIONS,
    ),
)

_RULE_OF_METHOD = {
    "initialize": "lifecycle/initialize-result",
    "server/discover": "lifecycle/discover-result",
    "tools/list": "tools/list-result",
    "tools/call": "tools/call-result",
    "resources/list": "resources/list-result",
    "resources/templates/list": "resources/templates-result",
    "resources/read": "resources/read-result",
    "prompts/list": "prompts/list-result",
    "prompts/get": "prompts/get-result",
    "completion/complete": "completion/result",
    **dict.fromkeys(("tasks/get", "tasks/list", "tasks/cancel"), "tasks/shape"),
}
# Each with its capability, and the part of a result that shows that the server has something to offer.
_SERVED = {
    **{method: (method.partition("/")[0], (key,)) for method, key in LIST_KEYS.items()},
    "tools/call": ("tools", ("content",)),
    "resources/read": ("resources", ("contents",)),
    "prompts/get": ("prompts", ("messages",)),
    "completion/complete": ("completions", ("completion", "values")),
}
_CACHEABLE = ("server/discover", "resources/read", *LIST_KEYS)


def result_type(talk: Conversation, request: SentRequest, result: Json) -> str:
    """Judge what every result of a stateless server has, and give its type."""
    kind = result.get("resultType")
    problem = None
    if type(kind) is not str:
        problem = "`resultType` must be a string" if "resultType" in result else "`resultType` is missing"
        kind = "complete"
    elif kind not in ("complete", "input_required") and not member(talk.server_capabilities, "extensions"):
        problem = f"`resultType` is {talk.quote(kind)}, and the server declares no extension that could define it"
    talk.judge("results/type", problem and f"the result of {request.subject} is malformed: {problem}")
    has_name = member(result, "_meta", f"{META_PREFIX}serverInfo") is not None
    talk.require("results/server-info", has_name, f"a result has no {META_PREFIX}serverInfo in its `_meta`")
    return kind


def judge_result(talk: Conversation, request: SentRequest, result: Json) -> None:
    """Judge a final result."""
    method, shapes = request.method, shapes_of(talk.revision)
    subject = f"the result of {request.subject}"
    if shape := shapes.results.get(method):
        talk.judge_shape(_RULE_OF_METHOD.get(method, "messages/result"), shape, result, subject)
    else:
        talk.judge_shape("messages/result", shapes.any_result, result, subject)
    if method in _CACHEABLE and talk.is_stateless:
        talk.judge_shape("cache/hints", CACHE_HINTS, result, subject)
    if method in _SERVED:
        _judge_capability(talk, method, result)
    if method == "tools/call":
        _judge_embedding_tool(talk, request, result)
    elif method == "prompts/get":
        _judge_embedding_prompt(talk, request, result)


def _judge_capability(talk: Conversation, method: str, result: Json) -> None:
    capability, path = _SERVED[method]
    if capability == "completions" and talk.revision == HANDSHAKE_REVISIONS[0]:
        return
    if talk.may_offer(capability):
        talk.judge("capabilities/declared", None)
    elif member(result, *path) and not result.get("isError"):
        problem = f"the server serves {method} but does not declare `{capability}`, so hosts will not ask for it"
        talk.judge("capabilities/declared", problem)


def _judge_embedding_tool(talk: Conversation, request: SentRequest, result: Json) -> None:
    for block in objects_at(result, "content"):
        if block.get("type") == "resource":
            problem = f"{request.subject} embeds a resource, and the server does not declare `resources`"
            talk.require("capabilities/embedded-resources", talk.may_offer("resources"), problem)


def _judge_embedding_prompt(talk: Conversation, request: SentRequest, result: Json) -> None:
    for message in objects_at(result, "messages"):
        resource = member(message, "content", "resource")
        if isinstance(resource, dict):
            problem = f"the prompt {talk.quote(request.params.get('name'))} embeds a resource without a `mimeType`"
            talk.require("prompts/embedded-mime-type", "mimeType" in resource, problem)
