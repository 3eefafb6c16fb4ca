"""Rules for a tool's definition, for its structured results, and for what real hosts refuse in it."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator

from assay.protocols.mcp.formats import HTTP_TOKEN
from assay.protocols.mcp.protocol import STATELESS_REVISIONS, Json
from assay.protocols.mcp.rules.conversation import Conversation, objects_at
from assay.protocols.mcp.rules.rule import between, host, must, should, since
from assay.protocols.mcp.schemas import mismatch, pattern_fault, schema_faults
from assay.protocols.mcp.subschemas import is_external, subschemas

_STRUCTURED = since("2025-06-18")
RULES = (
    should(
        id="tools/name-format",
        summary="A tool's name has 1 to 128 ASCII letters, digits, `_`, `-` and `.`.",
        section="server/tools#tool-names",
        revisions=since("2025-11-25"),
        switch=None,
    ),
    must(
        id="tools/input-schema-object",
        summary="An `inputSchema` has the type `object`.",
        section="server/tools#tool",
        switch=None,
    ),
    must(
        id="tools/input-schema-valid",
        summary="An `inputSchema` is valid in its dialect, and its references within itself lead somewhere.",
        section="server/tools#tool",
        switch=None,
    ),
    must(
        id="tools/output-schema-object",
        summary="An `outputSchema` has the type `object`.",
        section="server/tools#output-schema",
        revisions=between("2025-06-18", "2025-11-25"),
        switch="output_schema",
    ),
    must(
        id="tools/output-schema-valid",
        summary="An `outputSchema` is valid in its dialect, and its references within itself lead somewhere.",
        section="server/tools#output-schema",
        revisions=_STRUCTURED,
        switch="output_schema",
    ),
    should(
        id="tools/schema-patterns",
        summary="A schema's patterns are ECMA-262 regular expressions, valid with the `u` flag.",
        section="server/tools#tool",
        switch=None,
        note="The SHOULD is JSON Schema's.",
    ),
    must(
        id="tools/header-annotation",
        summary="An `x-mcp-header` is a unique header name, on a string, integer or boolean "
        "that only `properties` lead to.",
        section="server/tools#x-mcp-header",
        revisions=STATELESS_REVISIONS,
        switch=None,
    ),
    must(
        id="tools/structured-content",
        summary="A tool with an `outputSchema` gives `structuredContent` that fits it.",
        section="server/tools#output-schema",
        earlier=(("2025-03-26", "server/tools#tool-result"),),
        switch="output_schema",
        note="Before 2025-06-18 the protocol has no `outputSchema`. A server that gives one is held to it.",
    ),
    must(
        id="tools/structured-formats",
        summary="Strings in `structuredContent` have the `format` that the `outputSchema` gives them.",
        section="server/tools#output-schema",
        revisions=_STRUCTURED,
        switch="output_schema",
        only_warns_in_tests=True,
        note="JSON Schema lets a validator ignore `format`, so a test only warns. The TypeScript SDK refuses it.",
    ),
    should(
        id="tools/structured-as-text",
        summary="A result with `structuredContent` also has it as JSON in a text block.",
        section="server/tools#structured-content",
        revisions=_STRUCTURED,
        note="Where it is an object with one key, as SDKs wrap a plain value, the text may hold that key's value.",
    ),
    host(id="host/tool-name", summary="A tool's name fits `[a-zA-Z0-9_-]{1,64}`.", section="server/tools#tool"),
    host(
        id="host/top-level-combinator",
        summary="An `inputSchema` has no `oneOf`, `anyOf` or `allOf` at its top.",
        section="server/tools#tool",
    ),
    host(id="host/array-items", summary="An array in an `inputSchema` has `items`.", section="server/tools#tool"),
    host(
        id="host/required-properties",
        summary="What an `inputSchema` requires is among its `properties`.",
        section="server/tools#tool",
    ),
    host(
        id="host/external-ref",
        summary="A schema has no `$ref` to another document, which clients do not fetch.",
        section="server/tools#tool",
    ),
    host(
        id="host/output-dialect",
        summary="An `outputSchema` does not name draft-07 as its `$schema`.",
        section="server/tools#output-schema",
        revisions=_STRUCTURED,
    ),
)

_COMBINATORS = ("oneOf", "anyOf", "allOf")
_HEADER = "x-mcp-header"
_HEADER_TYPES = ("string", "integer", "boolean")
# From this revision on, a schema that names no dialect is of 2020-12.
_DEFAULT_DIALECT_SINCE = "2025-11-25"

Problems = Iterator[str]


def judge_definition(talk: Conversation, tool: Json) -> None:
    name = tool.get("name")
    if type(name) is not str:
        return
    talk.tools[name] = tool

    def apply(rule_id: str, problems: Problems) -> None:
        if talk.is_on(rule_id):
            for problem in problems:
                talk.judge(rule_id, f"tool {talk.quote(name)}: {problem}")
            talk.judge(rule_id, None)

    if name:
        apply("tools/name-format", _name_problems(name, "a name should fit", "[a-zA-Z0-9_.-]{1,128}"))
        apply("host/tool-name", _name_problems(name, "some hosts refuse a name outside", "[a-zA-Z0-9_-]{1,64}"))
    for side in ("input", "output"):
        schema = tool.get(f"{side}Schema")
        if isinstance(schema, dict):
            _judge_schema(apply, side, schema, talk.revision)


def _judge_schema(apply: Callable[[str, Problems], None], side: str, schema: Json, revision: str) -> None:
    key = f"{side}Schema"
    apply(f"tools/{side}-schema-object", _type_problems(key, schema))
    apply(f"tools/{side}-schema-valid", _validity_problems(key, schema, revision))
    apply("tools/schema-patterns", _pattern_problems(key, schema))
    apply("host/external-ref", _external_references(key, schema))
    if side == "output":
        apply("host/output-dialect", _old_dialect(schema))
        return
    apply("tools/header-annotation", _header_problems(schema))
    apply("host/top-level-combinator", _combinators(schema))
    apply("host/array-items", _arrays_without_items(schema))
    apply("host/required-properties", _undescribed_requirements(schema))


def _name_problems(name: str, words: str, pattern: str) -> Problems:
    if not re.fullmatch(pattern, name):
        yield f"{words} {pattern}; rename the tool"


def _type_problems(key: str, schema: Json) -> Problems:
    if schema.get("type") != "object":
        yield f'its {key} must have "type": "object"'


def _validity_problems(key: str, schema: Json, revision: str) -> Problems:
    faults = schema_faults(schema, may_be_draft_7=revision < _DEFAULT_DIALECT_SINCE)
    yield from (f"its {key} is not valid: {fault}" for fault in faults)


def _pattern_problems(key: str, schema: Json) -> Problems:
    for _, inner in subschemas(schema):
        patterns = [inner.get("pattern")]
        if isinstance(inner.get("patternProperties"), dict):
            patterns += inner["patternProperties"]
        for pattern in patterns:
            if type(pattern) is str and (fault := pattern_fault(pattern)):
                yield f"the pattern {pattern[:80]!r} in its {key} is not ECMA-262 with the u flag: {fault}"


def _header_problems(schema: Json) -> Problems:
    seen = set()
    for path, inner in subschemas(schema):
        if _HEADER not in inner:
            continue
        name, said = inner[_HEADER], f"the {_HEADER} at {_place(path)}"
        kinds = inner.get("type") if isinstance(inner.get("type"), list) else [inner.get("type")]
        if type(name) is not str or not re.fullmatch(HTTP_TOKEN, name):
            yield f"{said} is not a header's name"
        elif name.lower() in seen:
            yield f"{said} repeats the name {name!r}"
        elif not path or any(keyword != "properties" for keyword in path[::2]) or len(path) % 2:
            yield f"{said} is not on a property that only `properties` lead to"
        elif any(kind not in (*_HEADER_TYPES, "null", None) for kind in kinds or ()):
            yield f"{said} is on a property that is not a string, an integer or a boolean"
        seen.add(str(name).lower())


def _combinators(schema: Json) -> Problems:
    for word in _COMBINATORS:
        if word in schema:
            yield f"some hosts refuse {word} at the top of inputSchema; move it into a property"


def _arrays_without_items(schema: Json) -> Problems:
    for path, inner in subschemas(schema):
        kind = inner.get("type")
        is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
        if is_array and "items" not in inner:
            yield f"some hosts refuse an array without `items`; add them at {_place(path)}"


def _undescribed_requirements(schema: Json) -> Problems:
    for path, inner in subschemas(schema):
        required, properties = inner.get("required"), inner.get("properties", {})
        # In a branch, or beside one, the property may be described elsewhere.
        is_whole = inner.get("type") == "object" and not inner.keys() & {*_COMBINATORS, "$ref"}
        if is_whole and isinstance(required, list) and isinstance(properties, dict):
            for name in required:
                if type(name) is str and name not in properties:
                    yield f"some hosts refuse a required name without a property; add {name!r} at {_place(path)}"


def _external_references(key: str, schema: Json) -> Problems:
    own = {str(inner["$id"]) for _, inner in subschemas(schema) if "$id" in inner}
    for _, inner in subschemas(schema):
        reference = inner.get("$ref")
        if type(reference) is str and is_external(reference) and reference.partition("#")[0] not in own:
            yield f"hosts do not fetch the $ref {reference[:200]!r} in its {key}; put that schema under $defs"


def _old_dialect(schema: Json) -> Problems:
    if "draft-07" in str(schema.get("$schema")):
        yield "some hosts refuse a draft-07 $schema in outputSchema; leave $schema out, or use 2020-12"


def _place(path: tuple[str, ...]) -> str:
    return ".".join(("inputSchema", *path))


def judge_output(talk: Conversation, tool: Json, result: Json) -> None:
    """Judge a tool's result by its `outputSchema`."""
    name, schema = tool["name"], tool.get("outputSchema")
    if schema is None or result.get("isError") is True:
        return
    if "structuredContent" not in result:
        talk.judge("tools/structured-content", f"tool {name!r} has an outputSchema but returned no structuredContent")
        return
    said = f"the structuredContent of tool {name!r} does not fit its outputSchema"
    value, may_be_draft_7 = result["structuredContent"], talk.revision < _DEFAULT_DIALECT_SINCE
    strict = mismatch(schema, value, formats=True, may_be_draft_7=may_be_draft_7)
    # The second look, which tells the two rules apart, is needed only after a mismatch.
    loose = strict and mismatch(schema, value, may_be_draft_7=may_be_draft_7)
    talk.judge("tools/structured-content", loose and f"{said}: {loose}")
    if not loose:
        talk.judge("tools/structured-formats", strict and f"{said}: {strict}")


def judge_text_copy(talk: Conversation, subject: str, result: Json) -> None:
    structured = result.get("structuredContent")
    if structured is None or result.get("isError"):
        return
    texts = [block["text"] for block in objects_at(result, "content") if type(block.get("text")) is str]
    values = [_json_or_text(text) for text in texts]
    has_copy = structured in values
    if not has_copy and isinstance(structured, dict) and len(structured) == 1:
        (inner,) = structured.values()
        # SDKs write a list as one block for each item, and nothing for null.
        has_copy = inner in values or inner in texts or inner in (values, texts, None)
    problem = f"the result of {subject} has structuredContent, but no text block with the same JSON for older clients"
    talk.require("tools/structured-as-text", has_copy, problem)


def _json_or_text(text: str) -> object:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
