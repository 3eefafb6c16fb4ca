"""The watcher's shapes agree with the official schemas, on full messages and on each with one value changed."""

import functools
import itertools
import json
import operator
import random
from pathlib import Path

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from assay.protocols.mcp.faults import Checks
from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.rules.watcher import Watcher
from assay.protocols.mcp.subschemas import is_plainly_valid
from harness import skip_without

SCHEMAS = Path(__file__).parents[4] / "shared/corpus/mcp-schemas"
RESULTS = {
    "InitializeResult": "initialize",
    "DiscoverResult": "server/discover",
    "ListToolsResult": "tools/list",
    "CallToolResult": "tools/call",
    "ListResourcesResult": "resources/list",
    "ListResourceTemplatesResult": "resources/templates/list",
    "ReadResourceResult": "resources/read",
    "ListPromptsResult": "prompts/list",
    "GetPromptResult": "prompts/get",
    "CompleteResult": "completion/complete",
    "GetTaskResult": "tasks/get",
    "ListTasksResult": "tasks/list",
    "SubscriptionsListenResult": "subscriptions/listen",
    "InputRequiredResult": "tools/call",
}
REQUESTS = ("CreateMessageRequest", "ElicitRequest", "ListRootsRequest", "PingRequest")
# The schemas give these as annotations, or not at all.
FORMS = {"content/uri", "content/base64", "content/mime-type", "resources/uri-template", "tasks/timestamps"}
ABSENT = object()
CHANGES = (ABSENT, None, True, -1, 1.5, "x", [], [1], {})


def samples(schema, definitions):
    """Values with every optional field. Between them they take each branch."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [{}] if name == "JSONObject" else samples(definitions[name], definitions)
    if "const" in schema or "enum" in schema:
        return schema.get("enum") or [schema["const"]]
    if "anyOf" in schema:
        return [value for branch in schema["anyOf"] for value in samples(branch, definitions)]
    if "allOf" in schema:
        first, second = (samples(part, definitions) for part in schema["allOf"])
        return [first[0] | value for value in second]
    kind = schema.get("type")
    if kind == "array":
        return [samples(schema["items"], definitions)]
    if kind == "object":
        fields = {key: samples(inner, definitions) for key, inner in schema.get("properties", {}).items()}
        if schema.get("additionalProperties") not in (None, True, {}):
            fields["key"] = samples(schema["additionalProperties"], definitions)
        count = max(map(len, fields.values()), default=1)
        return [{key: values[number % len(values)] for key, values in fields.items()} for number in range(count)]
    return [{"string": "x", "boolean": True}.get(str(kind), 1)]


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from paths(inner, (*path, key))


def changed(value, path, change):
    value = holder = json.loads(json.dumps(value))
    for key in path[:-1]:
        holder = holder[key]
    if change is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = change
    return value


def is_accepted(revision, name, value):
    watcher = Watcher(Checks(collects=True), is_stdio=True, quote=repr)
    watcher.revision = revision
    if name in RESULTS:
        watcher.sent({"id": 1, "method": RESULTS[name]})
        watcher.received({"jsonrpc": "2.0", "id": 1, "result": value})
    else:
        watcher.received({"jsonrpc": "2.0", **({"id": 1} if name in REQUESTS else {}), **value})
    return not any(
        (rule.level == "must" and rule.id not in FORMS and "malformed" in message)
        or rule.id in ("messages/no-null", "tools/input-schema-object", "tools/output-schema-object")
        for rule, message in watcher.findings
    )


def messages_of(revision, definitions):
    names = [*RESULTS, *(branch["$ref"].rpartition("/")[2] for branch in definitions["ServerNotification"]["anyOf"])]
    if revision < "2026":
        names += REQUESTS
    for name in filter(definitions.__contains__, names):
        for value in samples(definitions[name], definitions):
            if "resultType" in value:
                value["resultType"] = "input_required" if name == "InputRequiredResult" else "complete"
            yield name, value


def is_beyond_the_schema(revision, name, path):
    """What picks the shape, and what the text requires although the schema does not."""
    if path[0] in ("method", "jsonrpc", "id", "resultType"):
        return True
    return (revision, name) == ("2025-11-25", "CancelledNotification") and path[-1] in ("params", "requestId")


@pytest.mark.parametrize("tries", [100, pytest.param(None, marks=pytest.mark.long)])
@pytest.mark.parametrize("revision", REVISIONS)
def test_a_message_is_refused_exactly_if_the_official_schema_refuses_it(revision, tries):
    if not SCHEMAS.is_dir():
        skip_without("../shared/corpus/mcp-schemas")
    document = json.loads((SCHEMAS / f"{revision}.json").read_text())
    holder = "$defs" if "$defs" in document else "definitions"
    dialect = Draft202012Validator if holder == "$defs" else Draft7Validator
    trials = {}
    for name, value in messages_of(revision, document[holder]):
        oracle = dialect({holder: document[holder], "$ref": f"#/{holder}/{name}"})
        assert (oracle.is_valid(value), is_accepted(revision, name, value)) == (True, True), (name, value)
        for path in paths(value):
            if not is_beyond_the_schema(revision, name, path):
                holder_of_it = functools.reduce(operator.getitem, path[:-1], value)
                kind = tuple(holder_of_it) if isinstance(holder_of_it, dict) else None
                trials.setdefault((name, path, kind), (name, path, oracle, value))
    chosen = list(itertools.product(trials.values(), CHANGES))
    if tries:
        chosen = random.Random(20).sample(chosen, tries)

    differing = []
    for (name, path, oracle, sound), change in chosen:
        value = changed(sound, path, change)
        if oracle.is_valid(value) != is_accepted(revision, name, value):
            differing.append((name, path, change, oracle.is_valid(value)))

    assert differing == []


def test_a_schema_that_is_taken_for_valid_without_a_validator_is_valid():
    text = {"type": ["string", "null"], "pattern": "a", "format": "uri", "minLength": 1, "enum": ["a"], "title": "t"}
    number = {"type": "number", "exclusiveMinimum": 0, "examples": [1], "default": 1}
    properties = {"a": {"anyOf": [text, number]}, "b": {"type": "array", "items": {"not": {}}, "maxItems": 1}}
    schema = {"type": "object", "properties": properties, "required": ["a"], "additionalProperties": False}
    changes = (changed(schema, path, change) for path in paths(schema) for change in (*CHANGES, ["a", "a"]))

    accepted = list(filter(is_plainly_valid, changes))

    assert len(accepted) > 50
    for dialect in (Draft7Validator, Draft202012Validator):
        assert list(itertools.filterfalse(dialect(dialect.META_SCHEMA).is_valid, accepted)) == []
