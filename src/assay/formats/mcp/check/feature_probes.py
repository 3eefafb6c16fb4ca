"""Probes that an ordinary client can send. The watcher judges the shape of what comes back."""

import itertools
import json
import re
from collections.abc import Iterator

from assay.formats.mcp.check.conversation import LISTINGS, TEMPLATES, Conversation, refusal_in
from assay.formats.mcp.check.replies import (
    INVALID_PARAMS,
    UNKNOWN_METHOD,
    UNKNOWN_NAME,
    UNKNOWN_URI,
    code_of,
    describe,
    unless_error,
    unless_result,
)
from assay.formats.mcp.check.survey import OFFERS_SOMETHING, Probes, Trials
from assay.formats.mcp.outcomes import StepOutcome, objects_in
from assay.protocols.mcp.client import Reply
from assay.protocols.mcp.protocol import LIST_KEYS, META_PREFIX, METHOD_NOT_FOUND, Json
from assay.protocols.mcp.schemas import mismatch, schema_faults

# Of resources, and of prompts. A server may list thousands.
MOST_READ = 50
LARGEST_READ_BYTES = 8 << 20
MOST_INVALID_CALLS = 6

_RESOURCE_NOT_FOUND = -32002
_NEEDS_CAPABILITY = -32021
_NEEDS_A_VISIT = -32042
_REFUSAL_IN_WORDS = re.compile(r'^\s*(error|invalid)\b|"success":\s*false|"error":\s*("[^"]|\{\s*")', re.IGNORECASE)


def _offers_something(server: Conversation) -> Trials:
    has_some = any(server.declares(capability) for capability, _ in LISTINGS.values())
    yield None if has_some else "it declares no tools, resources or prompts, so hosts will ask for none"


def _ping(server: Conversation) -> Trials:
    reply = server.ask("ping")
    is_empty = reply.result is not None and reply.result.keys() <= {"_meta"}
    yield None if is_empty else f"ping should get an empty result, and got {describe(reply)}"


def _unknown_method(server: Conversation) -> Trials:
    yield unless_error("an unknown method", server.ask(UNKNOWN_METHOD))


def _unknown_method_code(server: Conversation) -> Trials:
    reply = server.ask(UNKNOWN_METHOD)
    if reply.error is not None:
        yield unless_error("an unknown method", reply, METHOD_NOT_FOUND)


def _invalid_cursor(server: Conversation) -> Trials:
    # One listing is enough: a server's listings share their paging, and each would repeat the warning.
    for method in server.paged or list(server.listings)[:1]:
        reply = server.ask(method, {"cursor": "assay: no such cursor"})
        if reply.result is not None:
            yield f"{method} with a made-up cursor should get the error {INVALID_PARAMS}, and got a page"
        else:
            yield unless_error(f"{method} with a made-up cursor", reply, INVALID_PARAMS)


def _stable_cursors(server: Conversation) -> Trials:
    def second_page(method: str, cursor: object) -> list[object] | None:
        result = server.ask(method, {"cursor": cursor}).result
        return None if result is None else [item.get("name") for item in objects_in(result.get(LIST_KEYS[method]))]

    for method in server.paged:
        cursor = (server.ask(method).result or {}).get("nextCursor")
        if cursor:
            is_stable = second_page(method, cursor) == second_page(method, cursor)
            yield None if is_stable else f"a cursor of {method} gave another answer when it was used again"


def _stable_order(server: Conversation) -> Trials:
    before = list(server.listed("tools/list", "name"))
    if len(before) < 2:
        return
    for _ in range(2):
        again = [tool.get("name") for tool in server.client.list_all("tools/list", timeout_s=server.timeout_s)]
        if sorted(map(str, again)) == sorted(before):
            yield None if again == before else "the same tools were listed again in another order"


def _unless_served(what: str, reply: Reply) -> Trials:
    """A request that needs a person, or more of a client than the check offers, proves nothing."""
    if code_of(reply) not in (_NEEDS_CAPABILITY, _NEEDS_A_VISIT):
        yield unless_result(what, reply)


def _is_worth_reading(uri: str, resource: Json) -> bool:
    """A client may be meant to fetch a web address by itself."""
    size = resource.get("size")
    return not uri.startswith(("http://", "https://")) and not (isinstance(size, int) and size > LARGEST_READ_BYTES)


def _readable(server: Conversation) -> Trials:
    uris = [uri for uri, item in server.listed("resources/list", "uri").items() if _is_worth_reading(uri, item)]
    for uri in uris[:MOST_READ]:
        yield from _unless_served(f"reading the listed resource {uri!r}", server.ask("resources/read", {"uri": uri}))


def _unknown_resource(server: Conversation) -> Trials:
    takes_any_scheme = any(template.startswith("{") for template in server.listed(TEMPLATES, "uriTemplate"))
    if server.declares("resources") and not takes_any_scheme:
        codes = [INVALID_PARAMS] if server.is_stateless else [_RESOURCE_NOT_FOUND, INVALID_PARAMS]
        yield unless_error("an unknown resource", server.ask("resources/read", {"uri": UNKNOWN_URI}), *codes)


def _unless_known(capability: str, method: str, reply: Reply) -> str | None:
    return f"it declares {capability}, but does not know {method}" if code_of(reply) == METHOD_NOT_FOUND else None


def _subscribable(server: Conversation) -> Trials:
    uris = list(server.listed("resources/list", "uri"))
    if uris and server.declares("resources", "subscribe"):
        for method in ("resources/subscribe", "resources/unsubscribe"):
            yield _unless_known("resources.subscribe", method, server.ask(method, {"uri": uris[0]}))


def _required_arguments(prompt: Json) -> list[str]:
    return [str(each.get("name")) for each in objects_in(prompt.get("arguments")) if each.get("required") is True]


def _gettable(server: Conversation) -> Trials:
    for name, prompt in itertools.islice(server.listed("prompts/list", "name").items(), MOST_READ):
        arguments = dict.fromkeys(_required_arguments(prompt), "1")
        reply = server.ask("prompts/get", {"name": name, "arguments": arguments})
        # Made-up arguments may be refused. If they are not, the watcher has seen the messages.
        if not arguments:
            yield from _unless_served(f"getting the listed prompt {name!r}", reply)


def _unknown_prompt(server: Conversation) -> Trials:
    if server.declares("prompts"):
        yield unless_error("an unknown prompt", server.ask("prompts/get", {"name": UNKNOWN_NAME}), INVALID_PARAMS)


def _missing_prompt_arguments(server: Conversation) -> Trials:
    names = [name for name, prompt in server.listed("prompts/list", "name").items() if _required_arguments(prompt)]
    for name in names[:MOST_READ]:
        reply = server.ask("prompts/get", {"name": name, "arguments": {}})
        yield unless_error(f"the prompt {name!r} without its required arguments", reply, INVALID_PARAMS)


def _complete(server: Conversation, prompt: str, argument: object) -> Reply:
    params = {"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": argument, "value": ""}}
    return server.ask("completion/complete", params)


def _completion(server: Conversation) -> Trials:
    if not server.declares("completions"):
        return
    for name, prompt in server.listed("prompts/list", "name").items():
        for argument in objects_in(prompt.get("arguments")):
            yield _unless_known("completions", "completion/complete", _complete(server, name, argument.get("name")))
            return


def _completion_of_unknown_prompt(server: Conversation) -> Trials:
    if server.declares("completions") and server.declares("prompts"):
        reply = _complete(server, UNKNOWN_NAME, "a")
        if code_of(reply) != METHOD_NOT_FOUND:
            yield unless_error("completing for an unknown prompt", reply, INVALID_PARAMS)


def _set_level(server: Conversation) -> Trials:
    if server.declares("logging"):
        reply = server.ask("logging/setLevel", {"level": "debug"})
        yield unless_result("it declares logging, but logging/setLevel", reply)


def _invalid_level(server: Conversation) -> Trials:
    if not server.declares("logging"):
        return
    if server.is_stateless:
        reply = server.ask(next(iter(server.listings), "server/discover"), {"_meta": {f"{META_PREFIX}logLevel": "x"}})
    else:
        reply = server.ask("logging/setLevel", {"level": "x"})
    if code_of(reply) != METHOD_NOT_FOUND:
        yield unless_error("an unknown log level", reply, INVALID_PARAMS)


def _unknown_task(server: Conversation) -> Trials:
    if server.declares("tasks", "requests"):
        yield unless_error("an unknown task", server.ask("tasks/get", {"taskId": UNKNOWN_NAME}), INVALID_PARAMS)


def _listen(server: Conversation) -> Trials:
    kinds = [kind for kind in ("tools", "prompts", "resources") if server.declares(kind, "listChanged")]
    if not kinds:
        return
    seen = len(server.client.notifications)
    reply = server.ask("subscriptions/listen", {"notifications": {f"{kind}ListChanged": True for kind in kinds}})
    if reply.result is not None:
        methods = [message["method"] for message in server.client.notifications[seen:]]
        is_acknowledged = "notifications/subscriptions/acknowledged" in methods
        yield None if is_acknowledged else "subscriptions/listen ended without having been acknowledged"


def _spoilt(arguments: Json, schema: Json) -> Iterator[tuple[str, Json]]:
    """The arguments with one thing wrong, each with its description."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    for name in dict.fromkeys([*arguments, *properties]):
        declared = properties.get(name)
        has_default = isinstance(declared, dict) and "default" in declared
        if name in required and not has_default:
            yield f"without its required {name!r}", {key: value for key, value in arguments.items() if key != name}
        # Neither is a value that a lenient server could fairly convert, as it might "1" to 1.
        for wrong in ({"assay": ["invalid"]}, [[{"assay": "invalid"}]]):
            changed = {**arguments, name: wrong}
            if mismatch(schema, changed):
                yield f"with {json.dumps(wrong)} as its {name!r}", changed
                break


def _invalid_calls(server: Conversation) -> list[tuple[str, str, Reply]]:
    """Each tool, what was wrong with the call, and the reply. Two rules judge them, and they are made once."""
    if server.invalid_calls is None:
        server.invalid_calls = []
        tools = server.listed("tools/list", "name")
        for name, arguments in dict(server.calls).items():
            schema = tools.get(name, {}).get("inputSchema")
            if not isinstance(schema, dict) or schema_faults(schema):
                continue
            for how, invalid in itertools.islice(_spoilt(arguments, schema), MOST_INVALID_CALLS):
                server.invalid_calls.append((name, how, server.call(name, invalid)))
    return server.invalid_calls


def _refuses_in_words(reply: Reply) -> bool:
    if StepOutcome(*reply).admits_failure:
        return True
    blocks = objects_in((reply.result or {}).get("content"))
    return any(_REFUSAL_IN_WORDS.search(str(block.get("text", ""))) for block in blocks)


def _validates_arguments(server: Conversation) -> Trials:
    for name, how, reply in _invalid_calls(server):
        is_refused = refusal_in(reply) is not None or _refuses_in_words(reply)
        yield None if is_refused else f"tool {name!r} reported success when it was called {how}"


def _flags_refusals(server: Conversation) -> Trials:
    for name, _, reply in server.invalid_calls or ():
        if refusal_in(reply) is not None:
            yield None
        elif _refuses_in_words(reply):
            yield f"tool {name!r} refuses invalid arguments in its text, but without isError, so hosts see a success"


# The log level is set first, so that the others' log messages are watched.
PROBES: Probes[Conversation] = {
    OFFERS_SOMETHING: _offers_something,
    "logging/invalid-level": _invalid_level,
    "logging/set-level": _set_level,
    "ping/answered": _ping,
    "jsonrpc/unknown-method": _unknown_method,
    "jsonrpc/unknown-method-code": _unknown_method_code,
    "tools/stable-order": _stable_order,
    "pagination/stable-cursors": _stable_cursors,
    "pagination/invalid-cursor": _invalid_cursor,
    "resources/readable": _readable,
    "resources/not-found": _unknown_resource,
    "resources/not-found-code": _unknown_resource,
    "resources/subscribable": _subscribable,
    "prompts/gettable": _gettable,
    "prompts/not-found": _unknown_prompt,
    "prompts/missing-arguments": _missing_prompt_arguments,
    "completion/answered": _completion,
    "completion/unknown-prompt": _completion_of_unknown_prompt,
    "tasks/not-found": _unknown_task,
}
# These follow the calls that the user asked for.
LATE_PROBES: Probes[Conversation] = {
    "tools/validates-arguments": _validates_arguments,
    "tools/flags-refusals": _flags_refusals,
    "subscriptions/listen-answered": _listen,
}
