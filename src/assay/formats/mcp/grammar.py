"""What a test file may hold. The loader checks files against this table, and the JSON Schema is made from it."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

from assay import REGEX_ERRORS
from assay.files.durations import parse_duration
from assay.files.located import Map
from assay.files.validation import (
    ANY,
    COUNT,
    FLAG,
    INTEGER,
    MAPPING,
    NULL,
    NUMBER,
    NUMBERS,
    SOME_TEXT,
    TEXT,
    Choice,
    Either,
    Limited,
    ListOf,
    MapOf,
    Record,
    Shape,
    Step,
    ValidationError,
)
from assay.protocols.mcp.oauth import GRANTS, LOGINS
from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.rules.catalogue import SWITCHABLE

MAX_TIMEOUT_MS = 300_000
CONFIG_KEYS = ("config", "config_file", "config_text")


def seconds(duration: str | float) -> float:
    """A duration in seconds. A bare number is milliseconds, in quotes too."""
    try:
        return float(duration) / 1000
    except ValueError:
        return parse_duration(str(duration))


def _is_a_limit(duration: str | float) -> bool:
    try:
        return 0 < seconds(duration) * 1000 <= MAX_TIMEOUT_MS
    except (ValueError, OverflowError):
        return False


def expects_http_refusal(expect: Mapping[str, Any]) -> bool:
    written = expect.get("http", 200)
    status: int = written["status"] if isinstance(written, Mapping) else written
    return status >= 300


def _compiles(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except REGEX_ERRORS as error:
        remedy = "a backslash makes a special character literal"
        raise ValidationError(f"is not a valid regular expression: {error}", remedy) from None
    return bool(pattern)


def _text_like(noun: str, pattern: str) -> Shape:
    return Limited(noun, [str], lambda text: re.fullmatch(pattern, text), pattern=f"^(?:{pattern})$")


def _one_or_more(shape: Shape, *, or_none: bool = False) -> Shape:
    return Either(shape, ListOf(shape, may_be_empty=or_none))


WORD = Shape("text", str, bool, *NUMBERS)
TRUE = Limited("true", [bool], bool, const=True)
# Every text contains the empty one, and every mapping the empty one, so those would check nothing.
SOME_MAPPING = Limited("a mapping", [Map], bool, minProperties=1)
REGEX = Limited("a regular expression", [str], _compiles, minLength=1)
TEXTS = _one_or_more(SOME_TEXT)
NAME = _text_like("one line of text, without a space at either end", r"[^\x00-\x20](?:[^\x00-\x1f]*[^\x00-\x20])?")
DURATION = Limited(
    f"milliseconds above 0 and up to {MAX_TIMEOUT_MS}, or a duration such as 30s",
    [*NUMBERS, str],
    _is_a_limit,
    exclusiveMinimum=0,
    maximum=MAX_TIMEOUT_MS,
    pattern=r"^ *[0-9.]",
)

_HEADER_NAME = _text_like("a header's name", r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# As hosts spell them, each with our name.
SERVER_TYPES = {
    "stdio": "stdio",
    "sse": "sse",
    **dict.fromkeys(("http", "streamable-http", "streamable_http", "streamableHttp"), "http"),
}
OAUTH = Record(
    "`oauth`",
    {
        "grant": Choice(*GRANTS),
        **dict.fromkeys(("client_id", "client_secret", "issuer", "redirect_uri"), SOME_TEXT),
        "scopes": Either(SOME_TEXT, ListOf(SOME_TEXT, may_be_empty=True)),
        "login": Choice(*LOGINS),
    },
    required=["grant"],
    needs={"client_secret": ("client_id",)},
    hints={"token": "a token that you have already goes in `headers`"},
)
SERVER = Record(
    "`server`",
    {
        "host_config": SOME_TEXT,
        "name": SOME_TEXT,
        "type": Choice(*SERVER_TYPES),
        "command": Either(SOME_TEXT, ListOf(WORD)),
        "args": ListOf(WORD, may_be_empty=True),
        "url": _text_like("a URL that starts with http:// or https://", r"(?:https?://|\$\{).+"),
        "env": MapOf(_text_like("a variable's name", r"[^=\x00]+"), WORD),
        "cwd": SOME_TEXT,
        "headers": MapOf(_HEADER_NAME, WORD),
        "oauth": Either(OAUTH, NULL),
        "startup_timeout": DURATION,
        "exit_timeout": DURATION,
    },
    needs={"host_config": ("name",), "name": ("host_config",)},
    hints={
        "port": "a free port is chosen at run time: write ${port} where the server needs it",
        **dict.fromkeys(
            ("mcpServers", "servers", "disabled", "autoApprove", "alwaysAllow"),
            "to take a server from a host's config, write {host_config: FILE, name: NAME}",
        ),
    },
)
ROOT = Record("a root", {"uri": SOME_TEXT, "name": TEXT}, required=["uri"])
CLIENT = Record(
    "`client`",
    {
        "elicitation": _one_or_more(Either(Choice("accept", "decline", "cancel"), MAPPING), or_none=True),
        "sampling": _one_or_more(Either(TEXT, MAPPING), or_none=True),
        "roots": ListOf(Either(SOME_TEXT, ROOT), may_be_empty=True),
        "capabilities": MapOf(SOME_TEXT, MAPPING),
    },
)
_CHECKS = ("stdout", "eof", "leaks", "output_schema", "pagination", "replies")
_FILE_NAME = _text_like("a relative path without . or .. in it", r"(?!(?:.*/)?\.\.?(?:/|$))[^/\x00]+(?:/[^/\x00]+)*")
_SETTINGS = {
    "description": TEXT,
    "tags": Either(NAME, ListOf(NAME, may_be_empty=True)),
    "server": Either(SERVER, SOME_TEXT),
    "protocol": Either(Choice(*REVISIONS, "all"), ListOf(Choice(*REVISIONS))),
    "timeout": DURATION,
    "isolation": Choice("port", "container"),
    "checks": Record("`checks`", dict.fromkeys((*_CHECKS, *SWITCHABLE), FLAG)),
    "files": MapOf(_FILE_NAME, ANY),
    "client": CLIENT,
}

_IDENTIFIER = dict.fromkeys(("toolbox", "server", "name"), SOME_TEXT)
IDENTIFIER = Record("a tool identifier", _IDENTIFIER, required=[*_IDENTIFIER], hints={"tool": "did you mean 'name'?"})
EXPECTED_SCHEMA = Record(
    "`expected_schema`",
    {**_IDENTIFIER, "inputSchema": MAPPING, "annotations": Either(MAPPING, NULL)},
    required=[*_IDENTIFIER, "inputSchema"],
)

_OF_TEXT = {"text": WORD, "contains": TEXTS, "not_contains": TEXTS, "matches": REGEX}
_OF_DATA = {"json": ANY, "result": MAPPING, "keys": ListOf(SOME_TEXT), "count": COUNT, "snapshot": TRUE}
_OF_NAMES = {"names": ListOf(SOME_TEXT, may_be_empty=True), "includes": TEXTS}
_IMAGE = Record("`image`", {"mimeType": SOME_TEXT, "width": COUNT, "height": COUNT, "file": SOME_TEXT})
_OF_IMAGES = {"image": Either(TRUE, _IMAGE)}
_RPC_ERROR = Record("`rpc_error`", {"code": INTEGER, "message": SOME_TEXT, "data": ANY})
_OF_ERRORS = {
    "error": Either(TRUE, SOME_TEXT),
    "rpc_error": Either(TRUE, INTEGER, SOME_TEXT, _RPC_ERROR),
    "errorPattern": REGEX,
}
_OF_TOOL_ERRORS = {"tool_error": Either(TRUE, SOME_TEXT), "error_context": Record("`error_context`", _IDENTIFIER)}
_LOOSENESS = {
    "subset": FLAG,
    "unordered": FLAG,
    "tolerance": Limited("a number from 0 up", NUMBERS, lambda amount: 0 <= amount < 1e308, minimum=0),
}
_STATUS = Limited("an HTTP status", [int], lambda status: 200 <= status < 600, minimum=200, maximum=599)
_HEADERS = MapOf(_HEADER_NAME, Either(SOME_TEXT, ListOf(SOME_TEXT), TRUE, NULL))
_OF_HTTP = {"http": Either(_STATUS, Record("`http`", {"status": _STATUS, "headers": _HEADERS}, required=["status"]))}
_OF_TIME = {"within": DURATION}
_OF_PROGRESS = {"progress": Either(TRUE, ListOf(Either(NUMBER, SOME_MAPPING), may_be_empty=True))}
_OF_A_REPLY = {**_OF_TEXT, **_OF_DATA, **_OF_ERRORS, **_LOOSENESS, **_OF_TIME}
_OF_A_CALL = {**_OF_A_REPLY, "structured": ANY, **_OF_IMAGES, **_OF_TOOL_ERRORS}
_OF_A_LIST = {key: shape for key, shape in (_OF_A_REPLY | _OF_NAMES).items() if key not in ("text", "keys")}
_OF_A_MESSAGE = {**_OF_TEXT, **_OF_DATA, **_LOOSENESS}
_OF_A_DEFINITION = {
    **dict.fromkeys(("inputSchema", "outputSchema", "annotations"), Either(MAPPING, NULL)),
    **dict.fromkeys(("description", "title"), TEXT),
}
_EXPECTATIONS = {*_OF_A_CALL, *_OF_NAMES, *_OF_A_DEFINITION, *_OF_PROGRESS}
_PATH = _text_like(
    "text, or a path such as json.items[0].id, structured.id or result.content",
    r"text|(?:json|structured|result)(?:\.[^.\[\]]+|\[-?[0-9]+\]|\[\x22[^\x22]*\x22\])*",
)
_SAVE = MapOf(
    _text_like(
        "a variable's name other than tmp, port, config and dir", r"(?!(?:tmp|port|config|dir)$)[A-Za-z_][A-Za-z0-9_]*"
    ),
    Either(_PATH, Record("a part of a text", {"matches": REGEX, "from": _PATH}, required=["matches"])),
)
_POLL = Either(TRUE, DURATION)
_CANCEL = Either(
    TRUE,
    Limited(
        "progress, milliseconds, or a duration such as 2s",
        [*NUMBERS, str],
        lambda moment: moment == "progress" or _is_a_limit(moment),
        exclusiveMinimum=0,
        maximum=MAX_TIMEOUT_MS,
        pattern=r"^(?: *[0-9.]|progress$)",
    ),
)
_TASK = Either(TRUE, Record("`task`", {"ttl": COUNT}))
_ROW_KEYS = ("name", "args", "params", "expect", "save")


def _expect(verb: str, fields: Mapping[str, Shape]) -> Record:
    elsewhere = f"it says nothing about a `{verb}` step, whose keys are {', '.join(fields)}"
    return Record(
        f"the `expect` of `{verb}`",
        fields,
        apart={
            "error": ("tool_error", "rpc_error"),
            "answered": (*_OF_ERRORS, *_OF_TOOL_ERRORS),
            "rpc_error": ("tool_error", "text", "json", "structured", "result", "keys", "count", "image", *_OF_NAMES),
            **dict.fromkeys(_OF_NAMES, ("error", "tool_error", "errorPattern", "error_context")),
        },
        needs=dict.fromkeys(_LOOSENESS, ("json", "structured", "result", "snapshot")),
        hints={
            **dict.fromkeys(_EXPECTATIONS, elsewhere),
            "isError": "write `tool_error: true`; a step without an error key must succeed",
            "structuredContent": "did you mean 'structured'?",
            "save": "put it beside `expect`, not in it",
        },
    )


def _step(
    verb: str, subject: Shape, expect: Mapping[str, Shape] = {}, *, has_table: bool = False, **more: Shape
) -> tuple[str, Record]:
    fields = {verb: subject, **more, "name": TEXT, "timeout": DURATION}
    hints = dict.fromkeys(expect, "put it under `expect`") | {"expect": f"a `{verb}` step takes no `expect`"}
    for key in more.keys() & {"args", "params"}:
        hints |= dict.fromkeys(("arguments", "args", "params"), f"did you mean {key!r}?")
    if expect:
        fields["expect"] = _expect(verb, expect)
    if has_table:
        row = {key: fields[key] for key in _ROW_KEYS if key in fields}
        row_hints = {key: hint for key, hint in hints.items() if key not in fields}
        fields["each"] = ListOf(Record(f"a row of `{verb}`", row, hints=row_hints))
    apart = {"cancel": ("expect", "save", "poll")}
    return verb, Record(f"a `{verb}` step", fields, required=[verb], apart=apart, hints=hints)


_ARGUMENTS = Either(MAPPING, _text_like("a saved mapping, as ${name}", r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"))
_WITH_A_REPLY: dict[str, Any] = {"save": _SAVE, "poll": _POLL}
_AS_ONE_CALL: dict[str, Any] = {**_WITH_A_REPLY, "cancel": _CANCEL}
_OF_A_TOOL = {**_OF_A_CALL, **_OF_HTTP, **_OF_PROGRESS, "task": SOME_MAPPING, "answered": TRUE}
_OF_CONTENT = {**_OF_A_REPLY, **_OF_HTTP, **_OF_IMAGES, **_OF_PROGRESS}
# The steps that are one call each, and so can be cancelled or made together.
CALLS = dict(
    [
        _step("call", SOME_TEXT, _OF_A_TOOL, has_table=True, args=_ARGUMENTS, task=_TASK, **_AS_ONE_CALL),
        _step("read", SOME_TEXT, _OF_CONTENT, **_AS_ONE_CALL),
        _step("prompt", SOME_TEXT, _OF_CONTENT, has_table=True, args=_ARGUMENTS, **_AS_ONE_CALL),
        _step(
            "request",
            SOME_TEXT,
            _OF_A_CALL | _OF_PROGRESS | _OF_HTTP,
            has_table=True,
            params=_ARGUMENTS,
            **_AS_ONE_CALL,
        ),
    ]
)
VERBS = CALLS | dict(
    [
        _step("parallel", ListOf(Step(CALLS)), _OF_TIME),
        _step("list", Choice("tools", "resources", "templates", "prompts"), _OF_A_LIST | _OF_HTTP, **_WITH_A_REPLY),
        _step("notify", SOME_TEXT, params=_ARGUMENTS),
        _step("notification", SOME_TEXT, _OF_A_MESSAGE, params=MAPPING, save=_SAVE),
        _step("asked", Choice("elicitation", "sampling", "roots"), _OF_A_MESSAGE, params=MAPPING, save=_SAVE),
        _step("tool", SOME_TEXT, _OF_A_DEFINITION),
        _step("open_toolbox", TEXT, _OF_A_REPLY | _OF_NAMES | _OF_TOOL_ERRORS, save=_SAVE),
        _step("use_tool", IDENTIFIER, _OF_A_CALL, has_table=True, args=_ARGUMENTS, **_WITH_A_REPLY),
        _step("tool_exists", IDENTIFIER),
        _step("expected_schema", EXPECTED_SCHEMA),
    ]
)
_STEPS = ListOf(Step(VERBS))
_AROUND_STEPS = {"setup": _STEPS, "teardown": _STEPS}

_CONFIG_FORMS = {"config": MAPPING, "config_file": SOME_TEXT, "config_text": TEXT}
_CONFIG = {
    **_CONFIG_FORMS,
    "expectedBehavior": Choice("success", "error"),
    "errorPattern": Either(REGEX, NULL),
}
_ONE_CONFIG: dict[str, Any] = {"config": CONFIG_KEYS[1:], "config_file": CONFIG_KEYS[2:]}
FIXTURE = Record(
    "a fixture",
    {"name": NAME, "description": TEXT, **_CONFIG},
    apart=_ONE_CONFIG,
    hints={"toolboxes": "this is a bare config: name it with `config_file`, or put it under `config`"},
)
_OF_A_RUNNING_SERVER = {
    "instructions": TEXTS,
    "server_info": SOME_MAPPING,
    "capabilities": SOME_MAPPING,
    "toolboxes": ListOf(SOME_TEXT),
}
_OF_A_SERVER = Record(
    "the `expect` of a test",
    {"startup_error": SOME_TEXT, "exit_code": INTEGER, "stderr": TEXTS, **_OF_HTTP, **_OF_A_RUNNING_SERVER},
    apart={"startup_error": ["http", *_OF_A_RUNNING_SERVER]},
    hints=dict.fromkeys(_EXPECTATIONS, "this `expect` is about the server: indent it under the step that it is for"),
)
TEST = Record(
    "a test",
    {
        "name": NAME,
        "skip": Either(SOME_TEXT, FLAG),
        **_SETTINGS,
        **_CONFIG,
        "fixture": Either(FIXTURE, SOME_TEXT),
        "expect": _OF_A_SERVER,
        "steps": _STEPS,
        **_AROUND_STEPS,
    },
    required=["name"],
    apart={**_ONE_CONFIG, "fixture": CONFIG_KEYS},
    hints={
        **dict.fromkeys(VERBS, "a step goes in the list under `steps`"),
        "testName": "did you mean 'name'?",
        "workbenchConfig": "did you mean 'config'?",
        "port": "a free port is chosen at run time: write ${port} where the server needs it",
        "reuse": "set it at the top, for the whole file",
    },
)
_OF_THE_FILE = {**_SETTINGS, **_CONFIG_FORMS, **_AROUND_STEPS, "reuse": FLAG}
FILE = Record(
    "a test file",
    {"$schema": TEXT, **_OF_THE_FILE, "settings_from": SOME_TEXT, "tests": ListOf(TEST)},
    required=["tests"],
    apart={**_ONE_CONFIG, "settings_from": [key for key in _OF_THE_FILE if key not in ("description", "tags")]},
    hints={"fixture": "a fixture belongs to one test; the whole file may have a `config`"},
)


def json_schema() -> dict[str, Any]:
    """The JSON Schema of test files, for editors."""
    definitions: dict[str, Any] = {}
    top = FILE.own_schema(definitions)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "An assay test file for an MCP server",
        **top,
        "$defs": dict(sorted(definitions.items())),
    }
