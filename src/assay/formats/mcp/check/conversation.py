"""The check's main connection, on which every message is watched: the listings, and the calls that were asked for."""

from assay import suggestion
from assay.compare.excerpts import excerpt
from assay.files.terminal import plural
from assay.formats.mcp.check.replies import code_of, unless_result
from assay.formats.mcp.check.survey import Inspection, Trials
from assay.formats.mcp.outcomes import StepOutcome, objects_in
from assay.process.capture import shorten
from assay.protocols.mcp.calls import Call
from assay.protocols.mcp.client import Client, Reply
from assay.protocols.mcp.protocol import METHOD_NOT_FOUND, STATELESS_REVISIONS, Json

TEMPLATES = "resources/templates/list"
# Each listing's method, with its capability and what it lists.
LISTINGS = {
    "tools/list": ("tools", "tool"),
    "resources/list": ("resources", "resource"),
    TEMPLATES: ("resources", "resource template"),
    "prompts/list": ("prompts", "prompt"),
}


class Conversation:
    """A connected server, and what it has listed. `client` is replaced whenever the server is started again."""

    client: Client

    def __init__(self, inspection: Inspection) -> None:
        self.calls = inspection.calls
        self.timeout_s = inspection.timeout_s
        self.listings: dict[str, list[Json]] = {}
        self.paged: list[str] = []
        """The listings that have several pages."""
        self.invalid_calls: list[tuple[str, str, Reply]] | None = None

    @property
    def is_stateless(self) -> bool:
        return self.client.revision in STATELESS_REVISIONS

    def declares(self, *path: str) -> bool:
        """Whether the capabilities have this key, or this key within a key."""
        value: object = self.client.capabilities
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value is not None and value is not False

    def ask(self, method: str, params: Json | None = None) -> Reply:
        return self.client.request(method, params, timeout_s=self.timeout_s)

    def listed(self, method: str, key: str) -> dict[str, Json]:
        """A listing's items by their name or URI. The watcher reports those that have none."""
        return {item[key]: item for item in self.listings.get(method, ()) if isinstance(item.get(key), str)}

    def heading(self) -> str:
        info = self.client.server_info or {}
        title = f"{info.get('name', 'a nameless server')} {info.get('version', '')}".strip()
        counts = ", ".join(plural(len(items), LISTINGS[method][1]) for method, items in self.listings.items())
        return f"{title}, protocol {self.client.revision}" + (f": {counts}" if counts else "")

    def read_listings(self) -> Trials:
        for method, (capability, _) in LISTINGS.items():
            if not self.declares(capability):
                continue
            first = self.ask(method)
            # No capability tells whether a server has templates.
            if method == TEMPLATES and code_of(first) == METHOD_NOT_FOUND:
                continue
            yield unless_result(f"it declares {capability}, but {method}", first)
            if first.result is None:
                continue
            self.listings[method] = self.client.list_all(method, timeout_s=self.timeout_s)
            if first.result.get("nextCursor"):
                self.paged.append(method)

    def call(self, name: str, arguments: Json) -> Reply:
        """The outcome of a call, also if the tool runs only as a task."""
        execution = self.listed("tools/list", "name")[name].get("execution")
        needs_task = isinstance(execution, dict) and execution.get("taskSupport") == "required"
        params: Json = {"name": name, "arguments": arguments}
        if needs_task and not self.is_stateless and self.declares("tasks", "requests", "tools", "call"):
            params["task"] = {}
        call = Call("tools/call", params, self.timeout_s, wants_progress=True, follows_task=True)
        self.client.perform([call])
        return call.reply or Reply({"isError": True, "content": [{"text": call.failure}]}, None)

    def call_as_asked(self, name: str, arguments: Json) -> Trials:
        names = list(self.listed("tools/list", "name"))
        if name not in names:
            remedy = suggestion(name, names, f"it has {', '.join(names) or 'none'}")
            yield f"the server lists no tool named {name!r}; {remedy}"
            return
        reply = self.call(name, arguments)
        refusal, outcome = refusal_in(reply), StepOutcome(*reply)
        if refusal is None and outcome.admits_failure:
            refusal = f"its result has no isError, but says {excerpt(outcome.message or outcome.result)}"
        yield refusal and f"the call to {name!r} failed: {shorten(refusal, 1000)}"
        # A crash just after the reply would else pass for an exit on end of input.
        self.ask("tools/list")


def refusal_in(reply: Reply) -> str | None:
    """What a failed call says, on either channel."""
    if reply.result is None:
        error = reply.error or {}
        return f"JSON-RPC error {error.get('code')}: {error.get('message')}"
    if not reply.result.get("isError"):
        return None
    texts = [str(block.get("text", "")) for block in objects_in(reply.result.get("content"))]
    return " ".join(texts).strip() or "isError is true"
