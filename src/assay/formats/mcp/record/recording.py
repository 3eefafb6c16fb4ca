"""From a session's traffic to a test file, which has variables in place of secrets."""

import contextlib
import itertools
import json
import math
import os
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import yaml

from assay import Secrets, secrets_in
from assay.files.variables import mapped
from assay.formats.mcp.outcomes import ExpectationFailed, StepOutcome, objects_in
from assay.formats.mcp.record.changing import ChangingValues
from assay.formats.mcp.record.generalising import Generaliser
from assay.formats.mcp.record.ordering import Exchange, in_groups, replayable
from assay.formats.mcp.record.traffic import Message, Traffic
from assay.protocols.mcp.protocol import LIST_SUBJECTS, QUESTIONS, REVISIONS, STATELESS_REVISIONS
from assay.protocols.mcp.server import STARTUP_TIMEOUT_S, Launch

# By method: the step's verb, and the parameter that is its subject.
_VERBS = {"tools/call": ("call", "name"), "prompts/get": ("prompt", "name"), "resources/read": ("read", "uri")}
_DEFAULT_LIMIT_S, _LONGEST_LIMIT_S = 30, 300
# A test may take this many times as long as the session did.
_SLACK = 3
TEST_NAME = "recorded session"

URL_VARIABLE = "MCP_URL"


class Recording:
    """A session as a test. `document` is the test file's content, if there are any `steps`."""

    def __init__(self, traffic: Traffic, launch: Launch, given_variables: Iterable[str], folder: str) -> None:
        self.warnings = list(traffic.warnings)
        variables = secret_variables(traffic, launch, given_variables)
        self._generaliser = Generaliser(variables, ChangingValues(traffic.started, time.time()))
        self._generaliser.variables_needed.update(given_variables)
        exchanges = replayable(traffic.calls, self.warnings.append)
        groups = in_groups(exchanges)
        self._generaliser.note_request(_answers(traffic))
        # Calls that run together cannot use each other's replies, but each saves its own.
        number = 0
        for group in groups:
            for call, _ in group:
                self._generaliser.note_request(call.params)
            for call, outcome in group:
                number += 1
                commits = "commit" in str(call.params.get("name")).lower()
                self._generaliser.note_reply(number, _views(outcome), commits=commits)
        self.steps = self._steps(groups, traffic)
        test: Message = {"name": TEST_NAME}
        if limit := _longer_limit(sum(call.ended - call.sent for call, _ in exchanges), _DEFAULT_LIMIT_S):
            test["timeout"] = limit
        if traffic.outlived_input:
            test["checks"] = {"eof": False}
            self.warnings.append("the server did not exit on end of input, so the test has `checks: {eof: false}`")
        if client := self._client(traffic):
            test["client"] = client
        self.document: Message = {"server": self._server(launch, folder)}
        if limit := _longer_limit(traffic.startup_s, STARTUP_TIMEOUT_S):
            self.document["server"]["startup_timeout"] = limit
        if traffic.revision in REVISIONS:
            self.document["protocol"] = traffic.revision
        self.document["tests"] = [test | {"steps": self.steps}]
        self._mask(Secrets(variables))
        self.variables_needed = sorted(self._generaliser.variables_needed)

    def text(self, *, as_json: bool) -> str:
        document = self.document
        if self.variables_needed:
            document = {"description": f"Set {', '.join(self.variables_needed)} to run it.", **document}
        if as_json:
            return json.dumps(document, indent=2) + "\n"
        return as_yaml(document)

    def _mask(self, secrets: Secrets) -> None:
        """Hide each secret that no variable can stand for, because the server encoded it."""
        masked = mapped(self.document, secrets.hide_whole, secrets.hide_whole)
        if masked != mapped(self.document, str, str):
            self.document = masked
            self.warnings.append("a secret in an encoded form was written as ***; edit that step")

    def _steps(self, groups: list[list[Exchange]], traffic: Traffic) -> list[Message]:
        numbers = itertools.count(1)
        steps = []
        for group in groups:
            together = [self._step(next(numbers), exchange) for exchange in group]
            steps.append({"parallel": together} if together[1:] else together[0])
        # A server asks for roots in its own time, and what follows may depend on the answer.
        asked = _first_request_for_roots(traffic)
        if steps and asked:
            earlier = [place for place, group in enumerate(groups, 1) if group[0].call.sent < asked]
            steps.insert(max(earlier, default=0), {"asked": "roots"})
        return steps

    def _step(self, number: int, exchange: Exchange) -> Message:
        call, outcome = exchange
        generaliser, params = self._generaliser, self._generaliser.sent(call.params, number)
        if outcome and outcome.items is not None:
            return {
                "list": LIST_SUBJECTS[call.method],
                "expect": {"names": generaliser.expected(outcome.names(), number)},
            }
        if call.is_task:
            params.pop("task", None)
        verb, subject = _VERBS.get(call.method, ("", ""))
        arguments = params.get("arguments") or {}
        is_usual = params.keys() <= {subject, "arguments"} and isinstance(arguments, dict)
        if verb and is_usual and params.get(subject) and isinstance(params[subject], str):
            step = {verb: params[subject], "args": arguments, "task": call.is_task}
        else:
            step = {"request": call.method, "params": params}
        if outcome is None:
            # After any delay, a quicker run might have its reply already.
            step["cancel"] = True
        else:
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
        expect = {key: generaliser.expected(view, number) for key, view in views.items()}
        # This still checks the words around a part that changes, where `<string>` does not.
        regex = None if "json" in views else generaliser.regex(outcome.message, number)
        if regex and expect.get("text") not in ("<uuid>", "<timestamp>"):
            expect.pop("text", None)
            expect = {"matches": regex} | expect
        if "result" in expect:
            # Each revision adds fields of its own to a raw result.
            expect["subset"] = True
        return expect

    def _client(self, traffic: Traffic) -> Message:
        script: Message = {
            kind: given for kind, given in _answers(traffic).items() if given or kind in traffic.capabilities
        }
        if script.get("roots"):
            if any(answer != script["roots"][-1] for answer in script["roots"]):
                self.warnings.append("the client's roots changed, and only the last are kept")
            roots = objects_in(script["roots"][-1].get("roots"))
            script["roots"] = [{key: root[key] for key in ("uri", "name") if root.get(key)} for root in roots]
        # What the scripted answers declare by themselves need not be written.
        implied: Message = {kind: {} for kind in script}
        if "roots" in implied and traffic.revision not in STATELESS_REVISIONS:
            implied["roots"] = {"listChanged": True}
        declared = {name: value for name, value in traffic.capabilities.items() if implied.get(name) != value}
        if declared:
            script["capabilities"] = declared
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


def _answers(traffic: Traffic) -> dict[str, list[Message]]:
    return {kind: traffic.answers(kind) for kind in QUESTIONS.values()}


def _first_request_for_roots(traffic: Traffic) -> float | None:
    """When it came, if a test can count on it."""
    if traffic.revision in STATELESS_REVISIONS:
        return None
    for question in traffic.questions:
        is_answered = question.kind == "roots" and "roots" in (question.answer or {})
        if is_answered and (not question.during or any(call.reply for call in question.during)):
            return question.asked
    return None


def _longer_limit(took_s: float, default_s: float) -> str | None:
    limit_s = math.ceil(_SLACK * took_s)
    return f"{min(limit_s, _LONGEST_LIMIT_S)}s" if limit_s > default_s else None


def _views(outcome: StepOutcome | None) -> Message:
    """The plainest keys of `expect` that together hold all that the server said."""
    if outcome is None or outcome.failed or outcome.items is not None:
        return {}
    blocks = outcome.blocks()
    if not (len(blocks) == len(outcome.texts()) == 1):
        result = {key: value for key, value in outcome.result.items() if key != "_meta"}
        return {"result": result} if result else {}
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


def as_yaml(document: Message) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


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
    found = secrets_in(_answers(traffic))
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
