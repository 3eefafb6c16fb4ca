"""The shape of each message that a server can send, in each revision. Tests compare them with the official schemas."""

import functools
import re
from typing import Any

from assay.protocols.mcp import formats
from assay.protocols.mcp.protocol import LOG_LEVELS, META_PREFIX
from assay.protocols.mcp.rules.shapes import (
    FLAG,
    FRACTION,
    ID,
    INTEGER,
    NUMBER,
    OBJECT,
    OWN_RULE,
    TEXT,
    Fields,
    Notes,
    Shape,
    all_of,
    any_of,
    anything,
    choice,
    is_integer,
    list_of,
    map_of,
    one_or_list,
    plain,
    record,
    tagged,
    text_like,
)

MARCH_2025, JUNE_2025, NOVEMBER_2025, JULY_2026 = "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"

_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_META_KEY = rf"(?:{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)?"
_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?"

_TEXTS = list_of(TEXT)
_ROLE = choice("user", "assistant")
_URI = text_like("content/uri", "a URI", formats.is_uri)
_TEMPLATE = text_like("resources/uri-template", "a URI template", formats.is_uri_template)
_BASE64 = text_like("content/base64", "base64", formats.is_base64)
_MEDIA = {"data": _BASE64, "mimeType": text_like("content/mime-type", "a MIME type", formats.is_mime_type)}
_MOMENT = text_like("tasks/timestamps", "an ISO 8601 timestamp", formats.is_iso_8601)
_TASK = {
    "taskId": TEXT,
    "status": choice("working", "input_required", "completed", "failed", "cancelled"),
    "createdAt": _MOMENT,
    "lastUpdatedAt": _MOMENT,
    "ttl": plain("an integer or null", lambda value: value is None or is_integer(value)),
}
_OF_TASK = {"statusMessage": TEXT, "pollInterval": INTEGER}
_HINTS = dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), FLAG)

CACHE_HINTS = record(
    {
        "ttlMs": plain("an integer of at least 0", lambda value: is_integer(value) and value >= 0),
        "cacheScope": choice("public", "private"),
    }
)


def _meta_keys(value: Any, place: str, notes: Notes) -> None:
    if type(value) is not dict:
        return
    for key in value:
        is_valid = re.fullmatch(_META_KEY, key)
        notes.append(("meta/key-format", None if is_valid else f"`{place}` has the key {key[:80]!r}"))
    if "traceparent" in value:
        is_valid = re.fullmatch(_TRACEPARENT, str(value["traceparent"]))
        notes.append(("meta/traceparent", None if is_valid else f"`{place}.traceparent` is not a W3C traceparent"))


def _icon_source(value: Any, place: str, notes: Notes) -> None:
    _URI(value, place, notes)
    if type(value) is str and formats.is_uri(value):
        is_safe = value.lower().startswith(("https:", "data:"))
        notes.append(("host/icon-scheme", None if is_safe else f"`{place}` is neither an https: nor a data: URI"))


def _meta(optional: Fields | None = None) -> Shape:
    return all_of(record({}, optional), _meta_keys)


class MessageShapes:
    """The shapes of one revision. `results`, `notifications` and `requests` are by method, `errors` by code."""

    def __init__(self, revision: str) -> None:
        self._revision = revision
        since = self._since
        self._meta = since(JUNE_2025, _meta=_meta())
        icon = record({"src": _icon_source}, {"mimeType": TEXT, "sizes": _TEXTS, "theme": choice("dark", "light")})
        self._icons = since(NOVEMBER_2025, icons=list_of(icon))
        self._title = since(JUNE_2025, title=TEXT)
        self._described = {"description": TEXT, **self._title, **self._icons, **self._meta}
        annotations = {"audience": list_of(_ROLE), "priority": FRACTION, **since(JUNE_2025, lastModified=TEXT)}
        self._annotated = {"annotations": record({}, annotations)}
        self._resource = record(
            {"uri": _URI, "name": TEXT}, {"mimeType": TEXT, "size": INTEGER, **self._described, **self._annotated}
        )
        self._blocks = self._content_blocks()
        self._structured = since(JUNE_2025, structuredContent=OBJECT) | since(JULY_2026, structuredContent=anything)
        about = {**self._title, **self._icons, **since(NOVEMBER_2025, description=TEXT, websiteUrl=_URI)}
        self._identity = record({"name": TEXT, "version": TEXT}, about)
        self._result_meta = {"_meta": _meta(since(JULY_2026, **{f"{META_PREFIX}serverInfo": self._identity}))}
        self._url_question = record(
            {"mode": choice("url"), "message": TEXT, "url": _URI, **self._only(NOVEMBER_2025, elicitationId=TEXT)}
        )

        self.any_result = self._result({})
        self.created_task = self._result({"task": record(_TASK, _OF_TASK)})
        self.results = self._results()
        self.notifications = self._notifications()
        self.requests = self._requests()
        self.input_required = self._result({}, inputRequests=map_of(self._input_request()), requestState=TEXT)
        self.errors = self._errors()

    def _since(self, first: str, /, **fields: Shape) -> dict[str, Shape]:
        return fields if self._revision >= first else {}

    def _only(self, revision: str, /, **fields: Shape) -> dict[str, Shape]:
        return fields if self._revision == revision else {}

    def _result(self, required: Fields, **optional: Shape) -> Shape:
        return record(required, self._result_meta | optional)

    def _contents(self) -> Shape:
        optional = {"mimeType": TEXT, **self._meta}
        text, blob = record({"uri": _URI, "text": TEXT}, optional), record({"uri": _URI, "blob": _BASE64}, optional)

        def check(value: Any, place: str, notes: Notes) -> None:
            if type(value) is not dict or type(value.get("text")) is str:
                text(value, place, notes)
            elif value.get("blob") is not None:
                blob(value, place, notes)
            else:
                notes.append((OWN_RULE, f"`{place}` has neither `text` nor `blob` as a string"))

        return check

    def _content_blocks(self) -> dict[str, Shape]:
        optional = self._annotated | self._meta
        return {
            "text": record({"text": TEXT}, optional),
            "image": record(_MEDIA, optional),
            **self._since(MARCH_2025, audio=record(_MEDIA, optional)),
            "resource": record({"resource": self._contents()}, optional),
            **self._since(JUNE_2025, resource_link=self._resource),
        }

    def _tool(self, of_schema: Fields) -> Shape:
        """`of_schema` is what its schemas must have."""
        since = self._since
        dialect = since(NOVEMBER_2025, **{"$schema": TEXT})
        if self._revision >= JULY_2026:
            inputs, outputs = record(of_schema, dialect), record({}, dialect)
        else:
            inputs = outputs = record(of_schema, {"properties": map_of(OBJECT), "required": _TEXTS, **dialect})
        execution = record({}, {"taskSupport": choice("forbidden", "optional", "required")})
        optional = {
            **self._described,
            **since(MARCH_2025, annotations=record({}, {"title": TEXT, **_HINTS})),
            **since(JUNE_2025, outputSchema=outputs),
            **self._only(NOVEMBER_2025, execution=execution),
        }
        return record({"name": TEXT, "inputSchema": inputs}, optional)

    def _capabilities(self) -> Shape:
        changing = record({}, {"listChanged": FLAG})
        calls = record({}, {"tools": record({}, {"call": OBJECT})})
        known = {
            "tools": changing,
            "prompts": changing,
            "resources": record({}, {"listChanged": FLAG, "subscribe": FLAG}),
            "logging": OBJECT,
            "experimental": map_of(OBJECT),
            **self._since(MARCH_2025, completions=OBJECT),
            **self._only(NOVEMBER_2025, tasks=record({}, {"list": OBJECT, "cancel": OBJECT, "requests": calls})),
            **self._since(JULY_2026, extensions=map_of(OBJECT)),
        }
        return record({}, known)

    def _results(self) -> dict[str, Shape]:
        result, block = self._result, tagged("type", self._blocks)

        def page(key: str, item: Shape) -> Shape:
            return result({key: list_of(item)}, nextCursor=TEXT)

        template = record(
            {"uriTemplate": _TEMPLATE, "name": TEXT}, {"mimeType": TEXT, **self._described, **self._annotated}
        )
        argument = record({"name": TEXT}, {"description": TEXT, "required": FLAG, **self._title})
        completion = record({"values": list_of(TEXT, at_most=100)}, {"total": INTEGER, "hasMore": FLAG})
        shapes = {
            # A schema's `type` is judged by rules of its own.
            "tools/list": page("tools", self._tool({})),
            "tools/call": result({"content": list_of(block)}, isError=FLAG, **self._structured),
            "resources/list": page("resources", self._resource),
            "resources/templates/list": page("resourceTemplates", template),
            "resources/read": result({"contents": list_of(self._contents())}),
            "prompts/list": page(
                "prompts", record({"name": TEXT}, {"arguments": list_of(argument), **self._described})
            ),
            "prompts/get": result({"messages": list_of(record({"role": _ROLE, "content": block}))}, description=TEXT),
            "completion/complete": result({"completion": completion}),
        }
        declared = {"capabilities": self._capabilities()}
        if self._revision >= JULY_2026:
            shapes["server/discover"] = result({"supportedVersions": _TEXTS, **declared}, instructions=TEXT)
            ending = record({"_meta": record({f"{META_PREFIX}subscriptionId": ID})})
            shapes["subscriptions/listen"] = all_of(ending, self.any_result)
        else:
            greeting = {"protocolVersion": TEXT, "serverInfo": self._identity, **declared}
            shapes["initialize"] = result(greeting, instructions=TEXT)
        if self._revision == NOVEMBER_2025:
            shapes["tasks/get"] = shapes["tasks/cancel"] = result(_TASK, **_OF_TASK)
            shapes["tasks/list"] = page("tasks", record(_TASK, _OF_TASK))
        return shapes

    def _notifications(self) -> dict[str, Shape]:
        meta = {"_meta": _meta(self._since(JULY_2026, **{f"{META_PREFIX}subscriptionId": ID}))}

        def params(required: Fields, **optional: Shape) -> Shape:
            return record(required, meta | optional)

        progress = {"total": NUMBER, **self._since(MARCH_2025, message=TEXT)}
        shapes = {
            "cancelled": params({"requestId": ID}, reason=TEXT),
            "progress": params({"progressToken": ID, "progress": NUMBER}, **progress),
            "message": params({"level": choice(*LOG_LEVELS), "data": anything}, logger=TEXT),
            "resources/updated": params({"uri": _URI}),
            **{f"{kind}/list_changed": params({}) for kind in ("tools", "resources", "prompts")},
        }
        if self._revision == NOVEMBER_2025:
            shapes["tasks/status"] = params(_TASK, **_OF_TASK)
            shapes["elicitation/complete"] = params({"elicitationId": TEXT})
        if self._revision >= JULY_2026:
            changes = dict.fromkeys(("toolsListChanged", "resourcesListChanged", "promptsListChanged"), FLAG)
            granted = record({}, {"resourceSubscriptions": _TEXTS, **changes})
            shapes["subscriptions/acknowledged"] = params({"notifications": granted})
        return {f"notifications/{name}": shape for name, shape in shapes.items()}

    def _requests(self) -> dict[str, Shape]:
        meta = _meta() if self._revision >= JULY_2026 else _meta({"progressToken": ID})
        bare = record({}, {"_meta": meta})
        of_task = record({}, self._only(NOVEMBER_2025, _meta=meta, task=record({}, {"ttl": INTEGER})))
        shapes = {"ping": bare, "roots/list": bare, "sampling/createMessage": all_of(self._sampling(), of_task)}
        if self._revision >= JUNE_2025:
            shapes["elicitation/create"] = all_of(self._elicitation(), of_task)
        return shapes

    def _sampling(self) -> Shape:
        since = self._since
        blocks = {kind: shape for kind, shape in self._blocks.items() if not kind.startswith("resource")}
        outcome = {"toolUseId": TEXT, "content": list_of(tagged("type", self._blocks))}
        blocks |= since(
            NOVEMBER_2025,
            tool_use=record({"id": TEXT, "name": TEXT, "input": OBJECT}, self._meta),
            tool_result=record(outcome, {"isError": FLAG, **self._structured, **self._meta}),
        )
        content = tagged("type", blocks)
        if self._revision >= NOVEMBER_2025:
            content = one_or_list(content)
        priorities = dict.fromkeys(("costPriority", "speedPriority", "intelligencePriority"), FRACTION)
        optional = {
            "includeContext": choice("none", "thisServer", "allServers"),
            "metadata": OBJECT,
            "modelPreferences": record({}, {"hints": list_of(record({}, {"name": TEXT})), **priorities}),
            "stopSequences": _TEXTS,
            "systemPrompt": TEXT,
            "temperature": NUMBER,
            **since(NOVEMBER_2025, tools=list_of(self._tool({"type": choice("object")}))),
            **since(NOVEMBER_2025, toolChoice=record({}, {"mode": choice("auto", "none", "required")})),
        }
        message = record({"role": _ROLE, "content": content}, since(NOVEMBER_2025, **self._meta))
        return record({"messages": list_of(message), "maxTokens": INTEGER}, optional)

    def _elicitation(self) -> Shape:
        since = self._since

        def field(required: Fields, default: Shape, **optional: Shape) -> Shape:
            return record(
                required, {"title": TEXT, "description": TEXT, **since(NOVEMBER_2025, default=default), **optional}
            )

        text_formats = choice("date", "date-time", "email", "uri")
        texts = [
            field({}, TEXT, minLength=INTEGER, maxLength=INTEGER, format=text_formats),
            field({"enum": _TEXTS}, TEXT, **self._only(JUNE_2025, enumNames=_TEXTS)),
        ]
        number = field({}, NUMBER, minimum=NUMBER, maximum=NUMBER)
        kinds = {
            "number": number,
            "integer": number,
            "boolean": all_of(field({}, anything), record({}, {"default": FLAG})),
        }
        if self._revision >= NOVEMBER_2025:
            titled = list_of(record({"const": TEXT, "title": TEXT}))
            texts.append(field({"oneOf": titled}, TEXT))
            items = any_of(record({"type": choice("string"), "enum": _TEXTS}), record({"anyOf": titled}))
            kinds["array"] = field({"items": items}, _TEXTS, minItems=INTEGER, maxItems=INTEGER)
        schema = record(
            {"type": choice("object"), "properties": map_of(tagged("type", {"string": any_of(*texts), **kinds}))},
            {"required": _TEXTS, **since(NOVEMBER_2025, **{"$schema": TEXT})},
        )
        form = record({"message": TEXT, "requestedSchema": schema}, since(NOVEMBER_2025, mode=choice("form")))

        def check(value: Any, place: str, notes: Notes) -> None:
            is_url = self._revision >= NOVEMBER_2025 and type(value) is dict and value.get("mode") == "url"
            (self._url_question if is_url else form)(value, place, notes)

        return check

    def _input_request(self) -> Shape:
        shapes = {method: record({"params": shape}) for method, shape in self.requests.items() if method != "ping"}
        return tagged("method", shapes | {"roots/list": record({}, {"params": self.requests["roots/list"]})})

    def _errors(self) -> dict[int, Shape]:
        data: dict[int, Fields] = {}
        if self._revision == NOVEMBER_2025:
            data = {-32042: {"elicitations": list_of(self._url_question)}}
        elif self._revision >= JULY_2026:
            data = {-32021: {"requiredCapabilities": OBJECT}, -32022: {"requested": TEXT, "supported": _TEXTS}}
        return {code: record({"data": record(fields)}) for code, fields in data.items()}


shapes_of = functools.cache(MessageShapes)
