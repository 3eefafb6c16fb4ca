"""Rules for what a server asks of the client: by requests of its own, and from 2026-07-28 by input requests."""

import re
from urllib.parse import urlsplit

from assay.protocols.mcp.formats import is_uri
from assay.protocols.mcp.protocol import HANDSHAKE_REVISIONS, QUESTIONS, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, SentRequest, declares, is_id, member, objects_at
from assay.protocols.mcp.rules.message_shapes import shapes_of
from assay.protocols.mcp.rules.rule import between, must, should, since

_INPUT = "basic/patterns/mrtr"
_NEWER = since("2025-11-25")
RULES = (
    must(
        id="jsonrpc/request-id",
        summary="Each of its requests has an id that it has not used in the session.",
        section="basic#requests",
        earlier=(("2024-11-05", "basic/messages#requests"),),
        revisions=HANDSHAKE_REVISIONS,
    ),
    must(
        id="messages/request",
        summary="A request for sampling, elicitation, roots or a ping has the params of its method.",
        section="basic#schema",
        revisions=HANDSHAKE_REVISIONS,
    ),
    should(
        id="lifecycle/no-early-request",
        summary="Before the client's `initialized`, it sends no request but a ping.",
        section="basic/lifecycle#initialization",
        revisions=HANDSHAKE_REVISIONS,
    ),
    must(
        id="capabilities/negotiated",
        summary="It asks only for what the client declared, and announces only the changes that it declared.",
        section="basic/lifecycle#operation",
        revisions=between("2025-06-18", "2025-11-25"),
    ),
    should(
        id="capabilities/respected",
        summary="It asks only for what the client declared, and announces only the changes that it declared.",
        section="basic/lifecycle#operation",
        revisions=between("2024-11-05", "2025-03-26"),
    ),
    must(
        id="input/no-requests",
        summary="It sends no requests of its own.",
        section="basic/patterns",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="input/result",
        summary="A result that requires input has a `requestState` or well-formed `inputRequests`.",
        section=f"{_INPUT}#server-requirements-basic-workflow",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="input/supported-request",
        summary="Only `tools/call`, `resources/read` and `prompts/get` require input.",
        section=f"{_INPUT}#supported-requests",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="input/declared",
        summary="Its input requests ask only for what the client declared.",
        section=f"{_INPUT}#server-requirements-basic-workflow",
        revisions=STATELESS_REVISIONS,
    ),
    must(
        id="elicitation/mode-declared",
        summary="It elicits only in a mode that the client declared.",
        section="client/elicitation#capabilities",
        revisions=_NEWER,
    ),
    should(
        id="elicitation/https",
        summary="A URL that it asks the user to open is HTTPS, unless it is on this machine.",
        section="client/elicitation#safe-url-handling",
        revisions=_NEWER,
    ),
    should(
        id="elicitation/no-link-in-form",
        summary="A form's message has no link.",
        section="client/elicitation#safe-url-handling",
        revisions=_NEWER,
    ),
    must(
        id="elicitation/complete-id",
        summary="It announces the completion only of an elicitation that it began.",
        section="client/elicitation#completion-notifications-for-url-mode-elicitation",
        revisions=("2025-11-25",),
    ),
    must(
        id="sampling/tools-declared",
        summary="It offers tools for sampling only if the client declared `sampling.tools`.",
        section="client/sampling#tools-in-sampling",
        revisions=_NEWER,
    ),
    should(
        id="sampling/context-declared",
        summary="It asks for context only if the client declared `sampling.context`.",
        section="client/sampling#capabilities",
        revisions=_NEWER,
    ),
    must(
        id="sampling/tool-results",
        summary="Each use of a tool is followed by a message that holds its result, and only results.",
        section="client/sampling#tool-use-and-result-balance",
        revisions=_NEWER,
    ),
)

_MAY_REQUIRE_INPUT = ("tools/call", "resources/read", "prompts/get")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def judge_negotiated(talk: Conversation, holds: bool, problem: str) -> None:
    """The same sentence is a SHOULD in the first revisions, and a MUST in the later ones."""
    talk.require("capabilities/negotiated", holds, problem)
    talk.require("capabilities/respected", holds, problem)


class Questions:
    """Follows what the server asks."""

    def __init__(self, talk: Conversation) -> None:
        self._talk = talk
        self.used_ids: set[object] = set()
        self._elicitation_ids: set[str] = set()

    def request(self, request_id: object, method: str, params: Json) -> None:
        talk = self._talk
        shown = talk.quote(method)
        if talk.is_stateless:
            # Until it has answered the first request, the server may be of another era.
            if talk.server_capabilities is not None:
                problem = f"the server sent the request {shown}; in this revision it must return input requests"
                talk.judge("input/no-requests", problem)
            return
        if is_id(request_id):
            is_new = request_id not in self.used_ids
            self.used_ids.add(request_id)
            talk.require("jsonrpc/request-id", is_new, f"the server used the id {talk.quote(request_id)} a second time")
        is_in_time = talk.is_initialized or method == "ping"
        talk.require("lifecycle/no-early-request", is_in_time, f"the server sent {shown} before `initialized`")
        if shape := shapes_of(talk.revision).requests.get(method):
            talk.judge_shape("messages/request", shape, params, f"the server's request {method}")
        if method in QUESTIONS:
            is_declared = declares(talk.client_capabilities, QUESTIONS[method])
            problem = f"the server asked for {QUESTIONS[method]}, which the client did not declare"
            judge_negotiated(talk, is_declared, f"{problem} (a test declares it with `client.{QUESTIONS[method]}`)")
            if is_declared:
                self._judge_question(method, params, talk.client_capabilities)

    def input_required(self, request: SentRequest, result: Json) -> None:
        talk, subject = self._talk, f"the result of {request.subject}"
        may_ask = request.method in _MAY_REQUIRE_INPUT
        talk.require("input/supported-request", may_ask, f"{subject} requires input, which that method must not")
        if not talk.judge_shape("input/result", shapes_of(talk.revision).input_required, result, subject):
            return
        questions = result.get("inputRequests") or {}
        has_any = questions or result.get("requestState") is not None
        talk.require("input/result", has_any, f"{subject} requires input but has no inputRequests or requestState")
        capabilities = request.meta("clientCapabilities")
        for question in questions.values():
            method = question["method"]
            is_declared = declares(capabilities, QUESTIONS[method])
            problem = f"{request.subject} asks for {method!r}, a capability that the client did not declare"
            talk.require("input/declared", is_declared, problem)
            if is_declared:
                self._judge_question(method, question.get("params") or {}, capabilities)

    def error(self, error: Json) -> None:
        for elicitation in objects_at(error, "data", "elicitations"):
            self._elicitation_ids.add(str(elicitation.get("elicitationId")))

    def completed(self, params: Json) -> None:
        given = params["elicitationId"]
        problem = f"the server completed the elicitation {self._talk.quote(given)}, which it never began"
        self._talk.require("elicitation/complete-id", given in self._elicitation_ids, problem)

    def _judge_question(self, method: str, params: Json, capabilities: Json) -> None:
        if method == "elicitation/create":
            self._judge_elicitation(params, capabilities["elicitation"])
        elif method == "sampling/createMessage":
            _judge_sampling(self._talk, params, capabilities["sampling"])

    def _judge_elicitation(self, params: Json, declared: object) -> None:
        talk = self._talk
        mode = "url" if params.get("mode") == "url" else "form"
        # A client that names no mode has forms.
        modes = [name for name in ("form", "url") if declares(declared, name)] or ["form"]
        problem = f"the server elicits in {mode} mode, which the client did not declare"
        self._elicitation_ids.add(str(params.get("elicitationId")))
        talk.require("elicitation/mode-declared", mode in modes, problem)
        url = params.get("url")
        if mode == "form":
            has_link = re.search(r"https?://\w", str(params.get("message")))
            talk.require("elicitation/no-link-in-form", not has_link, "a form's message has a link; use URL mode")
        elif type(url) is str and is_uri(url):
            talk.require("elicitation/https", _is_safe(url), "the server asks the user to open a URL that is not HTTPS")


def _is_safe(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" or parts.hostname in _THIS_MACHINE


def _judge_sampling(talk: Conversation, params: Json, declared: object) -> None:
    offers_tools = params.get("tools") or params.get("toolChoice")
    problem = "the server offers tools for sampling, and the client did not declare `sampling.tools`"
    talk.require("sampling/tools-declared", not offers_tools or declares(declared, "tools"), problem)
    wants_context = params.get("includeContext") in ("thisServer", "allServers")
    problem = "the server asks for context in sampling, and the client did not declare `sampling.context`"
    talk.require("sampling/context-declared", not wants_context or declares(declared, "context"), problem)
    talk.judge("sampling/tool-results", _imbalance(objects_at(params, "messages")))


def _imbalance(messages: list[Json]) -> str | None:
    awaited: set[str] = set()
    # The empty message at the end shows a use that nothing follows.
    for index, message in enumerate([*messages, {}]):
        content = member(message, "content")
        blocks = [content] if isinstance(content, dict) else objects_at(content)
        results = [str(block.get("toolUseId")) for block in blocks if block.get("type") == "tool_result"]
        if results and len(results) < len(blocks):
            return f"`messages[{index}]` of a sampling request mixes tool results with other content"
        if not awaited <= set(results) or (awaited and message.get("role") != "user"):
            return f"`messages[{index - 1}]` of a sampling request uses a tool, and its result does not follow"
        awaited = {str(block.get("id")) for block in blocks if block.get("type") == "tool_use"}
    return None
