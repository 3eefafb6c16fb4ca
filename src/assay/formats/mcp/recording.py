"""From an exchange to a test file."""

import contextlib
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import yaml

from assay import Secrets
from assay.files.variables import mapped
from assay.formats.mcp.exchange import Call, Exchange, Message
from assay.formats.mcp.generalising import Generaliser
from assay.formats.mcp.outcomes import Outcome, Unmet, objects_in
from assay.formats.mcp.secret_variables import URL_VARIABLE, header_parts, secret_variables, url_is_private
from assay.protocols.mcp.client import without_era_fields
from assay.protocols.mcp.protocol import LIST_KEYS, LIST_SUBJECTS, REVISIONS
from assay.protocols.mcp.server import Launch

# By method: the step's verb, and the parameter that is its subject.
_VERBS = {"tools/call": ("call", "name"), "prompts/get": ("prompt", "name"), "resources/read": ("read", "uri")}
_DEFAULT_LIMIT_S, _LONGEST_LIMIT_S = 30, 300
TEST_NAME = "recorded session"


class Recording:
    """`document` is the test file's content, if there are any `steps`."""

    def __init__(self, exchange: Exchange, launch: Launch, given_variables: Iterable[str], folder: str) -> None:
        self.warnings = list(exchange.warnings)
        variables = secret_variables(exchange, launch, given_variables)
        self._words = Generaliser(variables)
        self._words.variables_needed.update(given_variables)
        calls = self._answered(exchange.calls)
        self._words.note_request(exchange.answers)
        for number, (call, outcome) in enumerate(calls, 1):
            self._words.note_request(call.params)
            self._words.note_reply(number, _views(outcome))
        self.steps = [self._step(number, *pair) for number, pair in enumerate(calls, 1)]
        test: Message = {"name": TEST_NAME}
        if (limit_s := math.ceil(3 * sum(call.seconds for call, _ in calls))) > _DEFAULT_LIMIT_S:
            test["timeout"] = f"{min(limit_s, _LONGEST_LIMIT_S)}s"
        if client := self._client(exchange):
            test["client"] = client
        self.document: Message = {"server": self._server(launch, folder)}
        if exchange.revision in REVISIONS:
            self.document["protocol"] = exchange.revision
        self.document["tests"] = [test | {"steps": self.steps}]
        self._mask(Secrets(variables))
        if count := len(self._words.unsaveable):
            self.warnings.append(
                f"{count} of the ids sent came from inside a text, where `save` cannot reach; edit them"
            )
        self.variables_needed = sorted(self._words.variables_needed)

    def text(self, *, as_json: bool) -> str:
        needs = f"Set {', '.join(self.variables_needed)} to run it." if self.variables_needed else None
        document = {"description": needs, **self.document} if needs else self.document
        if as_json:
            return json.dumps(document, indent=2) + "\n"
        return yaml.dump(
            document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
        )

    def _mask(self, secrets: Secrets) -> None:
        """A variable cannot stand for a secret that the server spelled in another way, such as percent-encoded."""
        masked = mapped(self.document, secrets.hide_whole, secrets.hide_whole)
        if masked != mapped(self.document, str, str):
            self.document = masked
            self.warnings.append("a secret in an encoded form was written as ***; edit that step")

    def _answered(self, calls: Sequence[Call]) -> list[tuple[Call, Outcome]]:
        """A listing's pages become one step. One that the client did not read to its end is left out."""
        answered = []
        pages: dict[tuple[str, str], list[Message]] = {}
        for call in calls:
            if call.reply is None:
                self.warnings.append(f"a {call.method} request got no reply, and is left out")
                continue
            result = call.reply.get("result")
            outcome = Outcome(without_era_fields(result) if isinstance(result, dict) else None, call.reply.get("error"))
            if call.method in LIST_KEYS and not outcome.failed:
                cursor = call.params.get("cursor")
                items = pages.pop((call.method, repr(cursor)), None) if cursor else []
                if items is None:
                    continue
                items += objects_in(outcome.result.get(LIST_KEYS[call.method]))
                if following := outcome.result.get("nextCursor"):
                    pages[call.method, repr(following)] = items
                    continue
                call, outcome = Call(call.method, {}, call.sent, call.seconds), Outcome({}, items=items)
            answered.append((call, outcome))
        return answered

    def _step(self, number: int, call: Call, outcome: Outcome) -> Message:
        words, params = self._words, self._words.sent(call.params, number)
        if outcome.items is not None:
            return {"list": LIST_SUBJECTS[call.method], "expect": {"names": words.expected(outcome.names(), number)}}
        verb, subject = _VERBS.get(call.method, ("", ""))
        arguments = params.get("arguments") or {}
        is_usual = params.keys() <= {subject, "arguments"} and isinstance(arguments, dict)
        if verb and is_usual and params.get(subject) and isinstance(params[subject], str):
            step = {verb: params[subject], "args": arguments}
        else:
            step = {"request": call.method, "params": params}
        step |= {"expect": self._expectation(number, outcome), "save": words.saves(number)}
        return {key: value for key, value in step.items() if value}

    def _expectation(self, number: int, outcome: Outcome) -> Message:
        words, views = self._words, _views(outcome)
        if outcome.failed:
            message = words.steady_part(outcome.message, number)
            if outcome.error is None:
                return {"tool_error": message or True}
            return {"rpc_error": {"code": outcome.error.get("code")} | ({"message": message} if message else {})}
        if "text" in views and (regex := words.regex(views["text"], number)) and not _is_one_word(views["text"]):
            del views["text"]
            return {"matches": regex} | {key: words.expected(view, number) for key, view in views.items()}
        expect = {key: words.expected(view, number) for key, view in views.items()}
        # Each revision adds fields of its own to a raw result.
        return expect | {"subset": True} if "result" in expect else expect

    def _client(self, exchange: Exchange) -> Message:
        script: Message = {
            kind: given for kind, given in exchange.answers.items() if given or kind in exchange.declared
        }
        if script.get("roots"):
            roots = objects_in(script["roots"][-1].get("roots"))
            script["roots"] = [{key: root[key] for key in ("uri", "name") if root.get(key)} for root in roots]
        written: Message = self._words.sent(script, 0)
        return written

    def _server(self, launch: Launch, folder: str) -> Message:
        if launch.url is None:
            server: Message = {"command": [self._words.text(word) for word in launch.command]}
            return (
                server
                if (cwd := os.path.relpath(os.getcwd(), folder)) == "."
                else server | {"cwd": self._words.text(cwd)}
            )
        if url_is_private(launch.url):
            self._words.variables_needed.add(URL_VARIABLE)
        server = {"url": f"${{{URL_VARIABLE}}}" if url_is_private(launch.url) else self._words.text(launch.url)}
        for name, value in launch.headers.items():
            scheme, _, variable = header_parts(name, value)
            server.setdefault("headers", {})[name] = f"{scheme}${{{variable}}}"
            self._words.variables_needed.add(variable)
        return server


def _is_one_word(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fTZ:.+-]+", text) is not None


def _views(outcome: Outcome) -> Message:
    """The plainest keys of `expect` that together hold all that the server said."""
    if outcome.failed or outcome.items is not None:
        return {}
    blocks = outcome.blocks()
    if not (len(blocks) == len(outcome.texts()) == 1):
        return {"result": {key: value for key, value in outcome.result.items() if key != "_meta"}}
    views: Message = {"text": outcome.text()}
    with contextlib.suppress(Unmet):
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
        style = (
            None if re.fullmatch(r"[A-Za-z_/][\w ./-]*", text) else "'" if "\\" in text and text.isprintable() else '"'
        )
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper._text)
