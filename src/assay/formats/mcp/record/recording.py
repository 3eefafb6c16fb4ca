"""From a session's traffic to a test file, which has variables in place of secrets."""

import contextlib
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import yaml

from assay import Secrets, secrets_in
from assay.files.variables import mapped
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome, objects_in
from assay.formats.mcp.record.generalising import Generaliser
from assay.formats.mcp.record.traffic import Message, RecordedCall, Traffic
from assay.protocols.mcp.client import without_era_fields
from assay.protocols.mcp.protocol import LIST_KEYS, LIST_SUBJECTS, REVISIONS
from assay.protocols.mcp.server import Launch

# By method: the step's verb, and the parameter that is its subject.
_VERBS = {"tools/call": ("call", "name"), "prompts/get": ("prompt", "name"), "resources/read": ("read", "uri")}
_DEFAULT_LIMIT_S, _LONGEST_LIMIT_S = 30, 300
TEST_NAME = "recorded session"

URL_VARIABLE = "MCP_URL"


class Recording:
    """A session as a test. `document` is the test file's content, if there are any `steps`."""

    def __init__(self, traffic: Traffic, launch: Launch, given_variables: Iterable[str], folder: str) -> None:
        self.warnings = list(traffic.warnings)
        variables = secret_variables(traffic, launch, given_variables)
        self._generaliser = Generaliser(variables)
        self._generaliser.variables_needed.update(given_variables)
        calls = self._answered(traffic.calls)
        self._generaliser.note_request(traffic.answers)
        for number, (call, outcome) in enumerate(calls, 1):
            self._generaliser.note_request(call.params)
            self._generaliser.note_reply(number, _views(outcome))
        self.steps = [self._step(number, *pair) for number, pair in enumerate(calls, 1)]
        test: Message = {"name": TEST_NAME}
        limit_s = math.ceil(3 * sum(call.seconds for call, _ in calls))
        if limit_s > _DEFAULT_LIMIT_S:
            test["timeout"] = f"{min(limit_s, _LONGEST_LIMIT_S)}s"
        if client := self._client(traffic):
            test["client"] = client
        self.document: Message = {"server": self._server(launch, folder)}
        if traffic.revision in REVISIONS:
            self.document["protocol"] = traffic.revision
        self.document["tests"] = [test | {"steps": self.steps}]
        self._mask(Secrets(variables))
        if count := len(self._generaliser.unsaveable):
            self.warnings.append(
                f"{count} of the ids sent came from inside a text, where `save` cannot reach; edit them"
            )
        self.variables_needed = sorted(self._generaliser.variables_needed)

    def text(self, *, as_json: bool) -> str:
        document = self.document
        if self.variables_needed:
            document = {"description": f"Set {', '.join(self.variables_needed)} to run it.", **document}
        if as_json:
            return json.dumps(document, indent=2) + "\n"
        return yaml.dump(
            document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
        )

    def _mask(self, secrets: Secrets) -> None:
        """Hide each secret that no variable can stand for, because the server encoded it."""
        masked = mapped(self.document, secrets.hide_whole, secrets.hide_whole)
        if masked != mapped(self.document, str, str):
            self.document = masked
            self.warnings.append("a secret in an encoded form was written as ***; edit that step")

    def _answered(self, calls: Sequence[RecordedCall]) -> list[tuple[RecordedCall, StepOutcome]]:
        """The calls that become steps. A listing's pages are one, if the client read them to the end."""
        answered = []
        pages: dict[tuple[str, str], list[Message]] = {}
        for call in calls:
            if call.reply is None:
                self.warnings.append(f"a {call.method} request got no reply, and is left out")
                continue
            result = call.reply.get("result")
            result = without_era_fields(result) if isinstance(result, dict) else None
            outcome = StepOutcome(result, call.reply.get("error"))
            if call.method in LIST_KEYS and not outcome.failed:
                cursor = call.params.get("cursor")
                items = pages.pop((call.method, repr(cursor)), None) if cursor else []
                if items is None:
                    continue
                items += objects_in(outcome.result.get(LIST_KEYS[call.method]))
                if following := outcome.result.get("nextCursor"):
                    pages[call.method, repr(following)] = items
                    continue
                call, outcome = RecordedCall(call.method, {}, call.sent, call.seconds), StepOutcome({}, items=items)
            answered.append((call, outcome))
        return answered

    def _step(self, number: int, call: RecordedCall, outcome: StepOutcome) -> Message:
        generaliser, params = self._generaliser, self._generaliser.sent(call.params, number)
        if outcome.items is not None:
            return {
                "list": LIST_SUBJECTS[call.method],
                "expect": {"names": generaliser.expected(outcome.names(), number)},
            }
        verb, subject = _VERBS.get(call.method, ("", ""))
        arguments = params.get("arguments") or {}
        is_usual = params.keys() <= {subject, "arguments"} and isinstance(arguments, dict)
        if verb and is_usual and params.get(subject) and isinstance(params[subject], str):
            step = {verb: params[subject], "args": arguments}
        else:
            step = {"request": call.method, "params": params}
        step |= {"expect": self._expectation(number, outcome), "save": generaliser.saves(number)}
        return {key: value for key, value in step.items() if value}

    def _expectation(self, number: int, outcome: StepOutcome) -> Message:
        generaliser, views = self._generaliser, _views(outcome)
        if outcome.failed:
            message = generaliser.steady_part(outcome.message, number)
            if outcome.error is None:
                return {"tool_error": message or True}
            error = {"code": outcome.error.get("code")}
            if message:
                error["message"] = message
            return {"rpc_error": error}
        regex = generaliser.regex(views["text"], number) if "text" in views else None
        if regex and not _is_one_word(views["text"]):
            del views["text"]
            return {"matches": regex} | {key: generaliser.expected(view, number) for key, view in views.items()}
        expect = {key: generaliser.expected(view, number) for key, view in views.items()}
        if "result" in expect:
            # Each revision adds fields of its own to a raw result.
            expect["subset"] = True
        return expect

    def _client(self, traffic: Traffic) -> Message:
        script: Message = {kind: given for kind, given in traffic.answers.items() if given or kind in traffic.declared}
        if script.get("roots"):
            roots = objects_in(script["roots"][-1].get("roots"))
            script["roots"] = [{key: root[key] for key in ("uri", "name") if root.get(key)} for root in roots]
        written: Message = self._generaliser.sent(script, 0)
        return written

    def _server(self, launch: Launch, folder: str) -> Message:
        if launch.url is None:
            server: Message = {"command": [self._generaliser.text(word) for word in launch.command]}
            cwd = os.path.relpath(os.getcwd(), folder)
            if cwd != ".":
                server["cwd"] = self._generaliser.text(cwd)
            return server
        if url_is_private(launch.url):
            self._generaliser.variables_needed.add(URL_VARIABLE)
            server = {"url": f"${{{URL_VARIABLE}}}"}
        else:
            server = {"url": self._generaliser.text(launch.url)}
        for name, value in launch.headers.items():
            scheme, _, variable = header_parts(name, value)
            server.setdefault("headers", {})[name] = f"{scheme}${{{variable}}}"
            self._generaliser.variables_needed.add(variable)
        return server


def _is_one_word(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fTZ:.+-]+", text) is not None


def _views(outcome: StepOutcome) -> Message:
    """The plainest keys of `expect` that together hold all that the server said."""
    if outcome.failed or outcome.items is not None:
        return {}
    blocks = outcome.blocks()
    if not (len(blocks) == len(outcome.texts()) == 1):
        return {"result": {key: value for key, value in outcome.result.items() if key != "_meta"}}
    views: Message = {"text": outcome.text()}
    with contextlib.suppress(ExpectationFailed):
        if isinstance(outcome.json(), (dict, list)):
            views = {"json": json.loads(outcome.text())}
    if outcome.result.get("structuredContent") is not None:
        views["structured"] = outcome.structured()
    return views


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def _text(self, text: str) -> yaml.ScalarNode:
        # Versions of YAML disagree on which bare words are numbers.
        if re.fullmatch(r"[A-Za-z_/][\w ./-]*", text):
            style = None
        elif "\\" in text and text.isprintable():
            style = "'"
        else:
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper._text)


def header_parts(name: str, value: str) -> tuple[str, str, str]:
    """The scheme with its space, as in `Bearer `; the rest; and the variable that stands for the rest."""
    match = re.match(r"(?i)(?:Bearer|Basic|Token) +", value)
    scheme = match[0] if match else ""
    return scheme, value[len(scheme) :], _variable_for(name)


def url_is_private(url: str) -> bool:
    return "@" in url or "?" in url


def secret_variables(traffic: Traffic, launch: Launch, given_variables: Iterable[str]) -> dict[str, str]:
    """Each secret, with the variable that stands for it."""
    env = {**os.environ, **launch.env}
    found = secrets_in(env) | launch.secrets() | _sent_secrets(traffic)
    for name in given_variables:
        found |= dict.fromkeys(secrets_in({"secret": env[name]}), name)
    variables = {value: name for value, name in _named_already(launch) if value in found}
    if launch.url and url_is_private(launch.url):
        variables[launch.url] = URL_VARIABLE
    for value, name in found.items():
        if value in variables:
            continue
        if env.get(name) == value and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            variables[value] = name
        else:
            variables[value] = _unused(_variable_for(name), set(variables.values()))
    return variables


def _named_already(launch: Launch) -> Iterator[tuple[str, str]]:
    """Values that take the name of their header, or of their part of the URL."""
    url = urlsplit(launch.url or "")
    yield url.password or "", "MCP_PASSWORD"
    for name, value in parse_qsl(url.query):
        yield value, _variable_for(name)
    for name, value in launch.headers.items():
        yield header_parts(name, value)[1:]


def _sent_secrets(traffic: Traffic) -> dict[str, str]:
    """The secrets that the client sent, without those that the server handed out, which a test saves from the reply."""
    found = secrets_in(traffic.answers)
    for index, call in enumerate(traffic.calls):
        for value, name in secrets_in(call.params).items():
            spelled = json.dumps(value)[1:-1]
            if not any(spelled in json.dumps(earlier.reply) for earlier in traffic.calls[:index]):
                found.setdefault(value, name)
    return found


def _variable_for(name: str) -> str:
    return "MCP_" + re.sub(r"\W", "_", name or "secret", flags=re.ASCII).upper()


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name
