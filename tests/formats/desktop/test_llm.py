import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from assay.compare import png
from assay.formats.desktop.agent.model import Model
from assay.formats.desktop.agent.providers import ModelFault, ModelTool, PngImage, Turn
from assay.formats.desktop.settings import ModelSettings
from assay.model.secrets import Secrets
from desktops import new_processes
from formats.desktop.scripted_models import (
    APIS,
    CUT_OFF,
    HANG_UP,
    MALFORMED,
    REFUSED,
    Call,
    CutOff,
    Raw,
    Status,
    Text,
    scripted_model,
)
from formats.desktop.test_plans import far
from formats.desktop.test_running import FALSE, FAR, OK, write

KEY = "sk-0123456789-private"
YES = {"holds": True}
VERDICT = {"type": "object", "properties": {"holds": {"type": "boolean"}}, "required": ["holds"]}
TOOLS = [
    ModelTool("press", "Press a key.", {"type": "object", "properties": {"key": {"type": "string"}}}),
    ModelTool("done", "Stop.", {"type": "object", "properties": {}}),
]
PRESS = Call("press", {"key": "a"})
SMALL = png.encode(np.zeros((8, 8, 3), np.uint8))
ASK = [Turn("user", ["Is it so?"])]

for_both = pytest.mark.parametrize("api", APIS)


def model_at(served, **more):
    # What is found out about tool calls is remembered by name, so each test has its own.
    settings = ModelSettings(name=os.environ["PYTEST_CURRENT_TEST"], url=served.url, api=served.api, **more)
    return Model(settings, new_processes(), Secrets([KEY]))


def in_turn(*replies):
    remaining = iter(replies)
    return lambda asked: next(remaining)


@for_both
def test_a_conversation_arrives_whole_and_its_cost_is_counted(api):
    turns = [Turn("user", ["Look.", PngImage(SMALL)]), Turn("assistant", ["Seen."]), Turn("user", ["And?"])]
    with scripted_model(in_turn(YES, PRESS), api) as served:
        model = model_at(served, vision=True)
        assert model.answer("Be strict.", turns, VERDICT) == YES
        assert model.choose("Act.", ASK, TOOLS) == PRESS

    first, second = served.requests
    assert (first.system, first.images, first.schema) == ("Be strict.", [SMALL], VERDICT)
    assert first.turns == [("user", "Look."), ("assistant", "Seen."), ("user", "And?")]
    assert (second.is_native, second.tools) == (True, {tool.name: tool.schema for tool in TOOLS})
    assert (model.usage.calls, model.usage.input_tokens, model.usage.output_tokens) == (2, 200, 20)
    assert model.usage.seconds > 0


@for_both
@pytest.mark.parametrize(
    ("reply", "reason", "requests"),
    [
        (MALFORMED, "malformed", 1),
        (Text("[true]"), "malformed", 1),
        (Text('{"holds": false, "holds": true}'), "malformed", 1),
        ({"holds": "true"}, "does not fit the schema at .*holds", 1),
        ({}, "does not fit the schema", 1),
        (Raw("<html>Sign in</html>"), "malformed.*Sign in", 1),
        (Raw('{"choices": [], "content": null}'), "malformed", 1),
        (CUT_OFF, "cut off", 1),
        (CutOff(YES), "cut off", 1),
        (REFUSED, "refused", 1),
        (Status(429), "HTTP 429 in 3 tries.*scripted fault", 3),
        (Status(500), "HTTP 500 in 3 tries", 3),
        (Status(401, f"{KEY} is wrong"), r"HTTP 401 \(check the key.*\*\*\* is wrong", 1),
        (HANG_UP, "hung up", 3),
    ],
)
def test_an_unusable_answer_is_a_fault_with_its_reason(api, reply, reason, requests):
    with scripted_model(lambda asked: reply, api) as served, pytest.raises(ModelFault, match=reason):
        model_at(served).answer("Judge.", ASK, VERDICT)

    assert len(served.requests) == requests


@for_both
@pytest.mark.parametrize(
    ("reply", "reason"),
    [(MALFORMED, "malformed"), (YES, "not a tool call"), (CutOff(PRESS), "cut off"), (REFUSED, "refused")],
)
def test_an_unusable_call_is_a_fault_with_its_reason(api, reply, reason):
    with scripted_model(lambda asked: reply, api) as served, pytest.raises(ModelFault, match=reason):
        model_at(served).choose("Act.", ASK, TOOLS)


@for_both
def test_a_passing_fault_is_retried(api):
    with scripted_model(in_turn(Status(429), Status(500), YES), api) as served:
        assert model_at(served).answer("Judge.", ASK, VERDICT) == YES


@for_both
@pytest.mark.parametrize("to_tools", [Text("I would press a."), CUT_OFF, Status(400, "this model has no tools")])
def test_where_tools_do_not_work_calls_are_asked_for_as_json_from_then_on(api, to_tools):
    with scripted_model(lambda asked: to_tools if asked.is_native else PRESS, api) as served:
        assert [model_at(served).choose("Act.", ASK, TOOLS) for _ in range(2)] == [PRESS, PRESS]

    assert [asked.is_native for asked in served.requests] == [True, False, False]
    assert "Press a key." in served.requests[-1].system


@pytest.mark.parametrize(
    ("budget", "reply"),
    [
        ({"max_calls": 2}, YES),
        ({"max_tokens": 200}, YES),
        ({"max_tokens": 10}, Raw(json.dumps({"choices": [{"message": {"content": json.dumps(YES)}}]}))),
    ],
)
def test_nothing_is_sent_once_a_budget_is_spent(budget, reply):
    with scripted_model(lambda asked: reply) as served:
        model = model_at(served, **budget)
        assert [model.answer("Judge.", ASK, VERDICT) for _ in range(2)] == [YES, YES]
        with pytest.raises(ModelFault, match=f"budget .* is spent .{next(iter(budget))}"):
            model.answer("Judge.", ASK, VERDICT)

    assert len(served.requests) == 2


@for_both
def test_a_silent_server_runs_into_the_timeout(api):
    released = threading.Event()
    with scripted_model(lambda asked: released.wait(60) and YES, api) as served:
        try:
            with pytest.raises(ModelFault, match=r"did not answer within 0\.1 s"):
                model_at(served, timeout_s=0.1).answer("Judge.", ASK, VERDICT)
        finally:
            released.set()


def test_a_model_without_vision_is_not_asked_about_a_picture():
    with scripted_model(lambda asked: YES) as served, pytest.raises(ModelFault, match="vision = true"):
        model_at(served).answer("Judge.", [Turn("user", ["Is it red?", PngImage(b"\x89PNG")])], VERDICT)

    assert served.requests == []


@for_both
def test_a_key_goes_to_another_server_only_if_it_is_named_and_never_in_a_prompt(api, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.delenv("NO_SUCH_KEY", raising=False)
    with scripted_model(lambda asked: YES, api) as served:
        for variable in (None, "OPENAI_API_KEY"):
            model_at(served, key_variable=variable).answer(KEY, [Turn("user", [f"It shows {KEY}"])], VERDICT)
        with pytest.raises(ModelFault, match="set the variable NO_SUCH_KEY"):
            model_at(served, key_variable="NO_SUCH_KEY").answer("Judge.", ASK, VERDICT)

    assert [KEY in str(asked.headers) for asked in served.requests] == [False, True]
    assert KEY not in str([asked.body for asked in served.requests])


@pytest.mark.parametrize(
    ("stored", "flags", "expected"),
    [
        ({}, {"model": "claude-x"}, ("anthropic", "ANTHROPIC_API_KEY")),
        ({}, {"model": "gpt-x"}, ("openai", "OPENAI_API_KEY")),
        ({}, {"model": "claude-x", "model_url": "http://127.0.0.1:1/v1"}, ("openai", None)),
        ({"name": "a", "url": "http://127.0.0.1:1", "key_variable": "K"}, {"model": "b"}, ("openai", "K")),
        (
            {"name": "a", "url": "http://127.0.0.1:1", "key_variable": "K"},
            {"model_url": "http://127.0.0.1:2"},
            ("openai", None),
        ),
        ({"name": "gpt-x", "key_variable": "K"}, {"model_url": "http://127.0.0.1:1"}, ("openai", None)),
        ({"name": "gpt-x", "key_variable": "K"}, {"model": "claude-x"}, ("anthropic", "ANTHROPIC_API_KEY")),
        ({"name": "gpt-x", "key_variable": "K"}, {"model": "gpt-y"}, ("openai", "K")),
        ({"key_variable": "K"}, {"model": "a", "model_url": "http://127.0.0.1:1"}, ("openai", "K")),
    ],
)
def test_the_api_and_the_key_follow_from_the_name_and_the_url(stored, flags, expected):
    settings = ModelSettings(**stored).with_flags(**flags)

    assert (settings.protocol, settings.variable) == expected


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        (f'api_key = "{KEY}"', (), "assay.toml:2: desktop.model.api_key must not be stored"),
        (f'key_variable = "{KEY}"', (), "not the key itself"),
        (f'url = "http://me:{KEY}@127.0.0.1/v1"', (), "without a login"),
        ('api = "other"', (), 'must be "openai" or "anthropic"'),
        ("max_calls = 0", (), "must be above 0"),
        ('nmae = "x"', (), "is not a known key"),
        ("", ("--model-url", "http://127.0.0.1:1/v1"), "add --model NAME"),
        ("", ("--model", "x", "--model-url", "127.0.0.1:8080"), "must be an http(s) URL"),
    ],
)
def test_a_bad_setting_is_refused_without_showing_a_key(project, line, flags, message):
    project.write("assay.toml", f"[desktop.model]\n{line}\n")
    project.suite("any")

    run = project.assay("run", *flags)

    assert run.exit_code != 0
    assert message in run.stderr
    assert KEY not in run.output


def test_the_key_is_hidden_in_what_any_case_prints_and_the_rerun_command_keeps_the_model(project):
    far(project, more='[desktop.model]\nkey_variable = "MY_KEY"\n')
    write(project, 1, OK, criteria=[FALSE])
    project.suite("leaky", run='echo "key=$MY_KEY" >&2; exit 1')
    flags = ("--model", "x", "--model-url", "http://127.0.0.1:1/v1")

    run = project.assay(*FAR, *flags, env={"MY_KEY": KEY})

    assert "key=***" in run.output
    assert " ".join(flags) in run.output
    assert [path for path in project.scratch.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_no_sdk_is_imported_before_the_first_request():
    code = "import sys, assay.formats.desktop.agent.model; print({'openai', 'anthropic'} & sys.modules.keys())"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
