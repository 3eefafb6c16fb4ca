"""`assay desktop serve`."""

import json
import signal
import subprocess

import anyio
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from desktops import APPS_TOML, require_desktop
from harness import ASSAY, wait_until


def test_the_official_client_drives_it(project):
    require_desktop()
    project.write("assay.toml", APPS_TOML)
    words = ["desktop", "serve", "--app", "notepad"]
    server = StdioServerParameters(command=ASSAY, args=words, env=project.env, cwd=project.root)

    async def drive():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:

            async def call(tool, **arguments):
                result = await session.call_tool(tool, arguments)
                assert not result.is_error
                return json.loads(result.content[0].text)

            await session.initialize()
            assert len((await session.list_tools()).tools) == 12
            handle = (await call("window_management", action="get_foreground"))["window"]["handle"]
            await call("keyboard_control", action="type", text="Grüße 世界")
            read = await call("ui_automation", action="get_text", windowHandle=handle, controlType="Edit")
            assert read["text"] == "Grüße 世界"
            assert (await call("screenshot_control"))["width"] == 1280
            assert (await call("mouse_control", action="move", x=-1, y=0))["success"] is False

    anyio.run(drive)
    wait_until(lambda: not project.surviving_processes())


def test_it_passes_mcp_check(project):
    require_desktop()
    check = project.assay("mcp", "check", "--timeout=60s", "--call=screenshot_control", "--", ASSAY, "desktop", "serve")
    assert "passed: 0 errors" in check.stdout
    assert project.surviving_processes() == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(project, number):
    require_desktop()
    server = project.start("desktop", "serve", stdin=subprocess.PIPE)
    print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.process.stdin, flush=True)
    assert json.loads(server.process.stdout.readline())["id"] == 1
    (openbox,) = (each for each in project.surviving_processes() if each.name() == "openbox")
    home = project / openbox.environ()["HOME"]
    assert home.exists()

    server.process.send_signal(number)

    wait_until(lambda: not project.surviving_processes())
    assert not home.exists()
    server.finish()


@pytest.mark.parametrize(("flag", "said"), [("--own-screen", "DISPLAY is not set"), ("--app=Paint", "named 'Paint'")])
def test_what_it_cannot_do_is_said_at_once(project, flag, said):
    run = project.assay("desktop", "serve", flag, env={"DISPLAY": ""})
    assert run.exit_code == 2
    assert said in run.stderr
