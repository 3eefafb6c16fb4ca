"""The real SDKs, against servers on loopback that keep to each service's documented rules."""

import contextlib
import io
import json
import math
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from assay.formats.desktop.agent import executor
from assay.formats.desktop.agent.model import Model
from assay.formats.desktop.agent.providers import ModelFault, ModelTool, PngImage, Turn, object_schema
from assay.formats.desktop.agent.scaling import PictureScale
from assay.formats.desktop.frames import Box
from assay.formats.desktop.settings import ModelSettings
from assay.formats.desktop.tool_schemas import TOOL_SCHEMAS
from assay.model.secrets import Secrets
from desktops import new_processes
from formats.desktop.scripted_models import APIS, Call, Raw, Status, scripted_model
from formats.desktop.test_llm import ASK, KEY, PRESS, SMALL, TOOLS, VERDICT, YES, model_at

DESKTOP_TOOLS = [
    ModelTool(name, about["description"], executor._closed(about["inputSchema"]))
    for name, about in TOOL_SCHEMAS.items()
]
STRICT_KEYWORDS = {"type", "description", "enum", "anyOf", "items", "properties", "required", "additionalProperties"}


def named(name, url, **more):
    return Model(ModelSettings(name=name, url=url, **more), new_processes(), Secrets())


@contextlib.contextmanager
def web_server(answer):
    """`answer(path, body)` gives a status, a text and more headers. Gives the URL and the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
            requests.append((self.path, body, str(self.headers)))
            status, text, headers = answer(self.path, body)
            self.send_response(status)
            for header in {"content-length": len(text), "content-type": "application/json", **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@pytest.mark.parametrize("api", APIS)
def test_a_model_that_cannot_be_forced_to_call_refuses_only_once(api):
    def script(asked):
        if "tool_choice" in asked.body:
            return Status(400, 'tool_choice: type "tool" and "any" are not supported for this model.')
        return PRESS

    with scripted_model(script, api) as served:
        assert [model_at(served).choose("Act.", ASK, TOOLS) for _ in range(3)] == [PRESS] * 3

    assert ["tool_choice" in asked.body for asked in served.requests] == [True, False, False, False]
    assert all(asked.is_native for asked in served.requests)


def assert_strict(schema):
    assert schema.keys() <= STRICT_KEYWORDS
    assert schema.keys() & {"type", "anyOf"}
    if schema.get("type") == "object":
        assert (schema["additionalProperties"], schema["required"]) == (False, list(schema["properties"]))
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for each in [*inner, schema["items"]] if schema.get("type") == "array" else inner:
        assert_strict(each)


def reasoning_model(asked):
    body = asked.body
    if "max_tokens" in body:
        return Status(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    assert body["max_completion_tokens"] == 4096
    assert "temperature" not in body
    forms = [tool["function"] for tool in body.get("tools", ())] or [body["response_format"]["json_schema"]]
    for form in forms:
        schema = form.get("parameters") or form["schema"]
        assert (form["strict"], schema["type"], "anyOf" in schema) == (True, "object", False)
        assert_strict(schema)
    if asked.schema:
        return {"words": ["a"], "more": {"count": None}}
    unset = dict.fromkeys(asked.tools["keyboard_control"]["properties"])
    return Call("keyboard_control", unset | {"action": "press", "key": "a"})


@pytest.mark.parametrize(
    ("name", "tool_calls", "refusals"),
    [("o3", "auto", 0), ("openai/gpt-5.2", "json", 0), ("our-deployment", "auto", 1)],
)
def test_a_reasoning_model_gets_its_parameters_and_strict_schemas_behind_any_url(name, tool_calls, refusals):
    words = {"type": "array", "items": {"type": "string", "maxLength": 9}, "maxItems": 2}
    schema = object_schema(words=words, more={"type": "object", "properties": {"count": {"type": "integer"}}})
    with scripted_model(reasoning_model) as served:
        model = named(name, served.url, tool_calls=tool_calls)
        assert model.choose("Act.", ASK, DESKTOP_TOOLS) == ("keyboard_control", {"action": "press", "key": "a"})
        assert model.answer("Say.", ASK, schema) == {"words": ["a"], "more": {}}

    assert len(served.requests) == 2 + refusals


def test_a_schema_that_cannot_be_strict_is_sent_whole_and_other_models_keep_their_parameters():
    free = ModelTool("press", "Any keys.", object_schema(keys={"type": "object"}))
    with scripted_model(lambda asked: PRESS) as served:
        named("gpt-5", served.url).choose("Act.", ASK, [free])
        named("gpt-oss:20b", served.url).choose("Act.", ASK, TOOLS)

    first, second = (asked.body for asked in served.requests)
    assert (first["tools"][0]["function"]["strict"], served.requests[0].tools) == (False, {"press": free.schema})
    assert (second["max_tokens"], second["temperature"], "strict" in str(second)) == (4096, 0, False)


@pytest.mark.parametrize("api", APIS)
def test_a_picture_is_as_large_as_its_service_takes_and_no_larger(api):
    sizes = [(2560, 800), (1920, 1080), (1080, 1920), (2000, 2000), (1024, 700)]
    pictures = [io.BytesIO() for _ in sizes]
    for size, stream in zip(sizes, pictures, strict=True):
        Image.new("RGB", size).save(stream, "PNG", compress_level=1)
    with scripted_model(lambda asked: YES, api) as served:
        turn = Turn("user", [PngImage(stream.getvalue()) for stream in pictures])
        model_at(served, vision=True).answer("Judge.", [turn], VERDICT)

    sent = [Image.open(io.BytesIO(data)).size for data in served.requests[0].images]
    for (width, height), size in zip(sent, sizes, strict=True):
        assert width / height == pytest.approx(size[0] / size[1], rel=0.005)
        if api == "anthropic":
            assert max(width, height) <= 1568
            assert width * height <= 1_150_000
        else:
            assert min(width, height) <= 768
            assert math.ceil(width / 32) * math.ceil(height / 32) <= 1536
    assert (sent[0], sent[-1]) == ({"anthropic": (1568, 490), "openai": (2048, 640)}[api], (1024, 700))


def test_coordinates_come_back_exactly_from_a_desktop_that_begins_left_of_the_origin():
    scale = PictureScale(Box(-1000, -20, 3000, 900), (1000, 300), "Make it 640 wide")
    bounds = {"x": -998, "y": 101, "width": 302, "height": 200}

    (shown,) = scale.to_picture({"windows": [{"bounds": bounds, "state": 2}]})["windows"]

    assert shown == {"bounds": {"x": 1, "y": 40, "width": 101, "height": 67}, "state": 2}
    assert scale.to_desktop(shown["bounds"]) == bounds
    assert scale.to_desktop({"endX": 500, "width": 640, "amount": 3}) == {"endX": 500, "width": 640, "amount": 3}
    assert scale.to_desktop({"endX": 100, "endY": 100}) == {"endX": -700, "endY": 280}


def ollama(version):
    """It has room for 500 characters, and agrees to whatever it has cut."""

    def answer(path, body):
        if body is None:
            return 200, {"/": "Ollama is running", "/api/version": json.dumps({"version": version})}[path], {}
        assert (path, body["stream"], body["shift"]) == ("/api/chat", False, False)
        if len(str(body["messages"])) > 500 and body.get("truncate") is False:
            return 400, json.dumps({"error": "the input length exceeds the context length"}), {}
        message = {"content": json.dumps(YES)}
        if "tools" in body:
            message = {"content": "", "tool_calls": [{"function": {"name": "press", "arguments": {"key": "a"}}}]}
        return 200, json.dumps({"message": message, "done_reason": "stop", "prompt_eval_count": 7, "eval_count": 3}), {}

    return web_server(answer)


@pytest.mark.parametrize("api", APIS)
def test_ollama_is_told_not_to_cut_a_prompt(api):
    with ollama("0.12.10") as (url, requests):
        model = named("llava", f"{url}/v1", api=api, vision=True)
        assert model.answer("Judge.", [Turn("user", ["Now:", PngImage(SMALL), "Is it?"])], VERDICT) == YES
        assert model.choose("Act.", ASK, TOOLS) == PRESS
        with pytest.raises(ModelFault, match="OLLAMA_CONTEXT_LENGTH"):
            model.answer("Judge.", [Turn("user", ["long " * 200])], VERDICT)

    asked = requests[2][1]
    assert [(each["content"], "images" in each) for each in asked["messages"][1:]] == [
        ("Now:", True),
        ("Is it?", False),
    ]
    assert (asked["format"], len(requests), model.usage.input_tokens) == (VERDICT, 5, 14)


def test_an_ollama_that_cannot_be_told_is_not_believed():
    with ollama("0.12.5") as (url, _), pytest.raises(ModelFault, match=r"use version 0\.12\.6"):
        named("llama", f"{url}/v1").answer("Judge.", ASK, VERDICT)

    reply = Raw(json.dumps({"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": json.dumps(YES)}}]}))
    with scripted_model(lambda asked: reply) as gateway, pytest.raises(ModelFault, match="Ollama's own URL"):
        model_at(gateway).answer("Judge.", ASK, VERDICT)


@pytest.fixture
def credentials(monkeypatch, tmp_path):
    """All that the SDKs read, each with the word `private` in it."""
    names = ["X-Gateway", "Authorization", "X-Api-Key", "Cookie", "User-Agent", "Accept", "Host"]
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "\n".join(f"{name}: private" for name in names))
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "ORGANIZATION_ID", "WORKSPACE_ID"):
            monkeypatch.setenv(f"{maker}_{name}", f"private-{name}")
    (tmp_path / ".netrc").write_text("default login private password private\n")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("variable", [None, "ITS_KEY"])
def test_another_server_gets_no_credential_but_its_own(api, variable, credentials, monkeypatch):
    monkeypatch.setenv("ITS_KEY", "its-own")
    with web_server(lambda path, body: (404, "", {})) as (url, requests), pytest.raises(ModelFault, match="404"):
        named("x", f"{url}/v1", api=api, key_variable=variable).answer("Judge.", ASK, VERDICT)

    assert len(requests) == 2
    assert "private" not in str(requests)
    assert f"authorization: Bearer {'its-own' if variable else 'none'}\n" in requests[-1][2]


@pytest.mark.parametrize("api", APIS)
def test_the_makers_own_variables_still_go_together(api, monkeypatch):
    with scripted_model(lambda asked: YES, api) as served:
        url = served.url if api == "openai" else served.url.removesuffix("/v1")
        for name, value in {"BASE_URL": url, "API_KEY": KEY, "CUSTOM_HEADERS": "X-Team: blue"}.items():
            monkeypatch.setenv(f"{api.upper()}_{name}", value)
        assert named(os.environ["PYTEST_CURRENT_TEST"], None, api=api).answer("Judge.", ASK, VERDICT) == YES

    headers = served.requests[0].headers
    assert (headers["x-team"], KEY in str(headers)) == ("blue", True)


@pytest.mark.parametrize("api", APIS)
def test_neither_a_redirect_nor_a_proxy_takes_a_local_request_elsewhere(api, monkeypatch):
    with web_server(lambda path, body: (200, "{}", {})) as (elsewhere, arrived):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", elsewhere)
        with (
            web_server(lambda path, body: (307, "", {"location": elsewhere + path})) as (url, _),
            pytest.raises(ModelFault, match=r"HTTP 307 \(no redirect is followed"),
        ):
            named("x", f"{url}/v1", api=api).answer("Judge.", ASK, VERDICT)

    assert arrived == []
