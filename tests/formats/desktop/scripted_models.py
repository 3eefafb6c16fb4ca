"""A model server on loopback that speaks both APIs, and says what a test's function tells it to.

The function takes an `Asked`, and gives a dict (an answer), a `Call`, a `Text`, a `Status`, a `Raw`, or one of
MALFORMED, CUT_OFF, REFUSED and HANG_UP.
"""

import base64
import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

APIS = ("openai", "anthropic")
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


class Asked(NamedTuple):
    system: str
    turns: list
    """(role, text) pairs."""
    images: list
    tools: dict
    """Each name with its schema, whether offered natively or as JSON. Empty if an answer is wanted."""
    schema: dict | None
    is_native: bool
    headers: dict
    body: dict

    @property
    def text(self):
        return "\n".join(text for _, text in self.turns)

    @property
    def last(self):
        return self.turns[-1][1]


class Call(NamedTuple):
    tool: str
    arguments: dict


class Text(NamedTuple):
    text: str
    ending: str = "whole"


class Status(NamedTuple):
    code: int
    message: str = "scripted fault"


class Raw(NamedTuple):
    body: str


class CutOff(NamedTuple):
    """An answer or a call that looks whole, though the server says that it ran out of tokens."""

    reply: object


MALFORMED = Text('Certainly! {"holds": tru')
CUT_OFF = Text('{"holds": true, "rea', "cut off")
REFUSED = Text("I cannot help with that.", "refused")
HANG_UP = object()


@dataclass
class Served:
    api: str
    url: str
    requests: list = field(default_factory=list)

    def toml(self, **more):
        """The table for assay.toml."""
        keys = {"name": "scripted", "url": self.url, "api": self.api} | more
        return "\n[desktop.model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


@contextlib.contextmanager
def scripted_model(script, api="openai", native=True):
    """Gives a `Served`. Without `native` it ignores tools as small models do, and the script is not asked then."""
    errors = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path != {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}[api]:
                return self.send(404, "no such path")
            asked = _read(body, {name.lower(): value for name, value in self.headers.items()})
            served.requests.append(asked)
            try:
                reply = Text("I would click on it.") if asked.is_native and not native else script(asked)
            except Exception as error:
                errors.append(error)
                reply = Status(418, repr(error))
            if isinstance(reply, Status):
                return self.send(reply.code, json.dumps({"error": {"type": "error", "message": reply.message}}))
            if reply is not HANG_UP:
                self.send(200, reply.body if isinstance(reply, Raw) else json.dumps(_written(api, asked, reply)))
            return None

        def send(self, code, text):
            with contextlib.suppress(ConnectionError):
                self.send_response(code)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(text.encode())))
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        served = Served(api, f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield served
        finally:
            server.shutdown()
    if errors:
        raise errors[0]


def _read(body, headers):
    turns, images = [], []
    for message in body["messages"]:
        content = message["content"]
        parts = [{"text": content}] if isinstance(content, str) else content
        turns.append((message["role"], "\n\n".join(part["text"] for part in parts if "text" in part)))
        images += [part["source"]["data"] for part in parts if "source" in part]
        images += [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part]
    if "system" in body:
        system, tools = body["system"], {tool["name"]: tool["input_schema"] for tool in body["tools"]}
        schema = tools.pop("answer") if list(tools) == ["answer"] else None
    else:
        system = turns.pop(0)[1]
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())}
        schema = body["response_format"]["json_schema"]["schema"] if "response_format" in body else None
    is_native = bool(tools)
    if schema and list(schema.get("properties", ())) == ["call"]:
        calls = [call["properties"] for call in schema["properties"]["call"]["anyOf"]]
        tools, schema = {call["tool"]["enum"][0]: call["arguments"] for call in calls}, None
    return Asked(system, turns, list(map(base64.b64decode, images)), tools, schema, is_native, headers, body)


def _written(api, asked, reply):
    ending = reply.ending if isinstance(reply, Text) else "whole"
    if isinstance(reply, CutOff):
        reply, ending = reply.reply, "cut off"
    if isinstance(reply, Call) and not asked.is_native:
        reply = {"call": reply._asdict()}
    if isinstance(reply, dict):
        reply = Call("answer", reply) if api == "anthropic" and not asked.is_native else Text(json.dumps(reply))
    return (_as_anthropic if api == "anthropic" else _as_openai)(reply, ending)


def _as_openai(reply, ending):
    if isinstance(reply, Call):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        message, reason = {"tool_calls": [{"id": "1", "type": "function", "function": function}]}, "tool_calls"
    else:
        message, reason = {"refusal" if ending == "refused" else "content": reply.text}, "stop"
    message = {"role": "assistant", "content": None} | message
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if ending == "cut off" else reason}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }


def _as_anthropic(reply, ending):
    if isinstance(reply, Call):
        block, reason = {"type": "tool_use", "id": "1", "name": reply.tool, "input": reply.arguments}, "tool_use"
    else:
        block, reason = {"type": "text", "text": reply.text}, "end_turn"
    return {
        "type": "message",
        "role": "assistant",
        "content": [block],
        "stop_reason": {"cut off": "max_tokens", "refused": "refusal"}.get(ending, reason),
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }
