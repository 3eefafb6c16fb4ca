"""The client is the official SDK's, except where the test is of how the recorder is ended."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
import yaml
from mcp import types

from assay.process.servers import reserve_port
from harness import ASSAY, wait_until

HERE = Path(__file__).parent
NOTES = ("--", sys.executable, str(HERE / "notes_server.py"))
LIBRARY = (sys.executable, str(HERE / "sdk_server.py"))
TOKEN = "open-sesame-4711"


def record(project, session, *arguments, **options):
    words = ["mcp", "record", *arguments]
    proxy = mcp.StdioServerParameters(command=ASSAY, args=words, env=project.env, cwd=project.root)

    async def connected():
        async with mcp.Client(proxy, cache=None, read_timeout_seconds=30, **options) as client:
            await session(client)

    asyncio.run(connected())
    wait_until(lambda: not project.surviving_processes(), 10)


async def text_of(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def take_notes(client):
    await client.list_tools()
    first = json.loads(await text_of(client, "create", title="a"))
    await text_of(client, "create", title="b")
    assert json.loads(await text_of(client, "get", id=first["id"])) == first
    assert await text_of(client, "get", id="nope") == "not found"
    assert await text_of(client, "redeem", **json.loads(await text_of(client, "ticket"))) == "redeemed"
    await text_of(client, "sentence")
    await text_of(
        client, "echo", link=f"notes://{first['id']}", **{"${key}": json.loads(await text_of(client, "awkward"))}
    )


@pytest.mark.parametrize("name", ["notes.mcp.yaml", "deep/notes.mcp.json"])
def test_a_recording_passes_and_fails_once_the_server_changes(project, name):
    (project / "deep").mkdir()

    record(project, take_notes, "-o", name, *NOTES, **CALLBACKS)

    steps = yaml.safe_load((project / name).read_text())["tests"][0]["steps"]
    assert steps[1] == {
        "call": "create",
        "args": {"title": "a"},
        "expect": {"json": {"id": "<uuid>", "made": "<timestamp>", "clock": "<number>", "title": "a"}},
        "save": {"id": "json.id"},
    }
    assert steps[3]["args"] == {"id": "${id}"}
    assert project.assay("run").exit_code == 0
    assert not (project / "deep/calls").exists()
    for change in ("wrong note", "sentence", "literal", "crash"):
        assert list(project.assay("run", env={"NOTES_CHANGE": change}).statuses.values()) == ["fail"]


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "${reader}"})


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(type="text", text="short"))


async def list_roots(context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///shelf")])


CALLBACKS = {"elicitation_callback": elicit, "sampling_callback": sample, "list_roots_callback": list_roots}


async def visit_library(client):
    page = await client.list_tools()
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
    assert await text_of(client, "register") == "welcome, ${reader}"
    assert await text_of(client, "summarise", title="Emma") == "Emma: short"
    assert await text_of(client, "shelves") == "file:///shelf"
    await asyncio.gather(text_of(client, "borrow", title="Emma"), client.call_tool("cover", {}))
    with pytest.raises(mcp.MCPError):
        await client.call_tool("refuse", {})
    await client.list_resources()
    await client.read_resource("library://hours")
    await client.get_prompt("review", {"title": "Emma"})


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_clients_answers_are_scripted_in_either_era(project, mode, revision):
    record(project, visit_library, "-o", "library.mcp.yaml", "--", *LIBRARY, mode=mode, **CALLBACKS)

    written = yaml.safe_load((project / "library.mcp.yaml").read_text())
    (test,) = written["tests"]
    assert written["protocol"] == revision
    assert test["client"]["elicitation"] == [{"action": "accept", "content": {"name": "$${reader}"}}]
    assert len(test["steps"][0]["expect"]["names"]) == 9
    assert project.assay("run").exit_code == 0


@pytest.fixture(scope="module")
def library_url():
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        reserve_port() as port,
        subprocess.Popen([*LIBRARY, "--port", str(port)], env={"LIBRARY_TOKEN": TOKEN}) as server,
    ):
        try:
            wait_until(listens)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_url_is_recorded_without_its_token(project, library_url, mode):
    async def session(client):
        await visit_library(client)
        await text_of(client, "echo", message=TOKEN)

    header = ("--header", f"Authorization: Bearer {TOKEN}")
    record(project, session, "-o", "a.mcp.yaml", *header, library_url, mode=mode, **CALLBACKS)

    assert TOKEN not in (project / "a.mcp.yaml").read_text()
    assert project.assay("run", env={"MCP_AUTHORIZATION": TOKEN}).exit_code == 0
    assert project.assay("run", env={"MCP_AUTHORIZATION": "another"}).exit_code == 1


def test_a_url_is_checked_with_its_token(project, library_url):
    run = project.assay("mcp", "check", library_url, "--header", f"Authorization: Bearer {TOKEN}")
    refused = project.assay("mcp", "check", library_url)

    assert run.exit_code == 0
    assert "9 tools, 1 resource, 1 resource template, 1 prompt" in run.stdout
    assert "(needs a command)" in run.stdout
    assert (refused.exit_code, "401" in refused.stdout) == (1, True)


def test_the_environment_is_not_written_even_if_the_server_repeats_it(project):
    record(
        project, lambda client: text_of(client, "token"), "-o", "a.mcp.yaml", "--env", f"NOTES_LOGIN={TOKEN}", *NOTES
    )

    written = (project / "a.mcp.yaml").read_text()
    assert (TOKEN in written, "Set NOTES_LOGIN" in written) == (False, True)
    assert project.assay("run", env={"NOTES_LOGIN": "another"}).exit_code == 0


def start_recorder(project, *options):
    started = project.start("mcp", "record", "-o", "a.mcp.yaml", *options, *NOTES, stdin=subprocess.PIPE)
    send(started, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}})
    assert "serverInfo" in started.process.stdout.readline()
    return started


def send(started, method, params):
    request = {"jsonrpc": "2.0", "id": params.get("name", 0), "method": method, "params": params}
    print(json.dumps(request), file=started.process.stdin, flush=True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_the_file_is_written_and_nothing_survives_a_signal(project, number):
    started = start_recorder(project)
    send(started, "tools/call", {"name": "echo"})
    assert "content" in started.process.stdout.readline()
    send(started, "tools/call", {"name": "hang"})
    wait_until((project / "hanging").exists)

    started.process.send_signal(number)
    wait_until(lambda: not project.surviving_processes(), 10)

    assert "got no reply, and is left out" in started.finish().stderr
    assert project.assay("run").statuses == {"a/recorded session": "pass"}


def test_a_crash_ends_the_recording_and_is_passed_on(project):
    started = start_recorder(project)
    send(started, "tools/call", {"name": "crash"})

    assert started.process.wait(30) == 1
    stderr = started.finish().stderr
    assert ("the shelf collapsed" in stderr, "exited with status 7" in stderr) == (True, True)
    assert not (project / "a.mcp.yaml").exists()


def test_force_replaces_only_a_recording_that_nobody_saved_meanwhile(project):
    started = start_recorder(project)
    project.write("a.mcp.yaml", "mine")
    send(started, "tools/list", {})
    assert "recorded 1 step in a-2.mcp.yaml" in started.finish().stderr

    refused = project.assay("mcp", "record", "-o", "a.mcp.yaml", *NOTES)
    assert (refused.exit_code, "--force" in refused.stderr) == (2, True)
    forced = project.assay("mcp", "record", "--force", "-o", "a.mcp.yaml", *NOTES)
    assert (forced.exit_code, "is not a recording" in forced.stderr) == (2, True)
    assert project.lines("a.mcp.yaml") == ["mine"]

    earlier = (project / "a-2.mcp.yaml").read_text() + "# earlier\n"
    project.write("a.mcp.yaml", earlier)
    started = start_recorder(project, "--force")
    send(started, "tools/list", {})
    project.write("a.mcp.yaml", earlier + "# edited\n")
    assert "in a-3.mcp.yaml" in started.finish().stderr
    assert project.lines("a.mcp.yaml")[-1] == "# edited"

    started = start_recorder(project, "--force")
    send(started, "tools/list", {})
    assert started.finish().exit_code == 0
    assert project.lines("a.mcp.yaml") == project.lines("a-2.mcp.yaml")


def test_a_secret_in_the_command_or_an_argument_becomes_a_variable(project):
    async def log_in(client):
        await text_of(client, "echo", password="Zx81Qp7Lm3Vb9")

    record(project, log_in, "-o", "a.mcp.yaml", "--", "env", "API_KEY=Kq3v8Wm2Rt", *NOTES[1:])

    text = (project / "a.mcp.yaml").read_text()
    assert ("Zx81Qp7Lm3Vb9" in text, "Kq3v8Wm2Rt" in text) == (False, False)
    assert project.assay("run", env={"MCP_PASSWORD": "Other9password", "MCP_API_KEY": "x"}).exit_code == 0
