"""What is known of a connection so far, which the rules of each topic consult."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import META_PREFIX, STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.rule import Rule
from assay.protocols.mcp.rules.shapes import OWN_RULE, Notes, Shape
from assay.protocols.mcp.rules.verdicts import Verdicts

RequestId = str | int


@dataclass(slots=True)
class SentRequest:
    """A request of the client's. Times are counts of the messages that the client had sent."""

    method: str
    params: Json
    sent_at: int
    cancelled_at: int | None = None

    @property
    def subject(self) -> str:
        if self.method == "tools/call":
            return f"tools/call of {self.params.get('name')!r}"
        return self.method

    def meta(self, name: str) -> Any:
        return member(self.params, "_meta", META_PREFIX + name)


class HttpResponse(Protocol):
    """What the rules need to know of an exchange over HTTP."""

    verb: str
    subject: str
    request_id: int | None
    status: int
    headers: dict[str, str]
    session: str
    body: bytes
    is_first_listener: bool

    @property
    def is_success(self) -> bool: ...

    @property
    def is_stream(self) -> bool: ...


class Conversation(Verdicts):
    """Both sides' capabilities and the open requests, beside the verdicts."""

    def __init__(
        self, rules: Mapping[str, Rule], checks: Checks, *, is_stdio: bool, quote: Callable[[object], str]
    ) -> None:
        super().__init__(rules, checks)
        self.is_stdio = is_stdio
        self.quote = quote
        self.client_capabilities: Json = {}
        self.server_capabilities: Json | None = None
        """None until the server has answered the first request."""
        self.is_initialized = False
        self.open: dict[RequestId, SentRequest] = {}
        self.clock = 0
        """The number of messages that the client has sent."""
        self.read_up_to = 0
        """When the latest request that the server has answered was sent."""
        self.tools: dict[str, Json] = {}
        self.carrier: HttpResponse | None = None
        """The response that brought the latest message, on the streamable HTTP transport."""

    @property
    def follows_a_reply(self) -> bool:
        """Whether the latest message came on the stream of a request that had its reply."""
        request_id = self.carrier.request_id if self.carrier else None
        return request_id is not None and request_id not in self.open

    @property
    def is_stateless(self) -> bool:
        return self.revision in STATELESS_REVISIONS

    def may_offer(self, *path: str) -> bool:
        """Whether the server has declared a capability, or has yet to say."""
        return self.server_capabilities is None or declares(self.server_capabilities, *path)

    def judge_shape(self, rule_id: str, shape: Shape, value: object, subject: str) -> bool:
        """Apply a shape, and the rules that are part of it. True if the value can be read as the shape says."""
        notes: Notes = []
        shape(value, "", notes)
        is_readable = True
        for noted, problem in notes:
            if problem is not None:
                is_readable = is_readable and noted != OWN_RULE
                problem = f"{subject} is malformed: {problem}"
            self.judge(noted or rule_id, problem)
        self.judge(rule_id, None)
        return is_readable


def member(value: Any, *path: str) -> Any:
    """What is at a path of keys, or None. Any part of a message may have the wrong type."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def objects_at(value: Any, *path: str) -> list[Json]:
    items = member(value, *path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def declares(capabilities: object, *path: str) -> bool:
    declared = member(capabilities, *path)
    return declared is not None and declared is not False


def is_id(value: object) -> bool:
    return type(value) in (str, int)
