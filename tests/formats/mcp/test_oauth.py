"""Signing in to a server made with the official SDK, over both HTTP transports."""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import wait_until

SERVER = [sys.executable, str(Path(__file__).with_name("oauth_server.py"))]
SECRET = "r0b0t-Xk29vLq81Zp"
ROBOT = {"grant": "client_credentials", "client_id": "robot", "client_secret": SECRET}
REPORTS = ("events", "html", "junit", "markdown")
CODE = {"grant": "authorization_code"}
KNOWN = CODE | {"client_id": "known", "redirect_uri": "http://127.0.0.1:1/back"}


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    ledger = tmp_path_factory.mktemp("vault") / "ledger"
    ledger.touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens():
        with socket.socket() as link:
            return link.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*SERVER, str(port), ledger], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listens)
            yield SimpleNamespace(origin=f"http://127.0.0.1:{port}", ledger=ledger)
        finally:
            process.kill()


def says(tool, text):
    return {"call": tool, "expect": {"text": text}}


def leaks(ledger, project, *runs):
    """The kinds of the server's secrets that are in the output, or in any file."""
    shown = "".join(run.output + json.dumps(run.report) for run in runs)
    files = [path for path in project.root.rglob("*") if path.is_file() and ".mcp.json" not in path.name]
    shown += "".join(path.read_bytes().decode("latin-1") for path in files)
    return {kind for kind, value in map(str.split, ledger.read_text().splitlines()) if value in shown}


def test_each_grant_signs_in_and_each_mistake_is_named(project, vault):
    browser = project.script(
        "../browser", f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])"
    )
    sse = {"url": f"{vault.origin}/sse"}
    by_code, by_secret = says("grant", "authorization_code"), says("grant", "client_credentials")
    renewal = [{"call": "pause", "args": {"seconds": 1.1}}, says("grant", "refresh_token")]
    together = {"parallel": [{"call": "pause", "args": {"seconds": 60}, "cancel": 100}, by_code, by_code]}
    good = {
        "client credentials": ({"oauth": ROBOT}, [by_secret]),
        "named issuer": ({"oauth": ROBOT | {"issuer": vault.origin, "scopes": ["read"]}}, [by_secret]),
        "registers": ({"oauth": CODE}, [by_code]),
        "known client": ({"oauth": KNOWN}, [by_code]),
        "browser": ({"oauth": CODE | {"login": "browser"}}, [by_code]),
        "refreshes": ({"oauth": CODE | {"scopes": "read brief"}}, renewal),
        "sse": (sse | {"type": "sse", "oauth": CODE}, [together, by_code]),
        "sse found": (sse | {"oauth": ROBOT}, [by_secret]),
    }
    bad = {
        "no token": ({"oauth": None}, "HTTP 401"),
        "wrong secret": ({"oauth": ROBOT | {"client_secret": "wr0ng-Hq72mVb19"}}, "invalid_client"),
        "too little scope": ({"oauth": ROBOT | {"scopes": "brief"}}, "HTTP 403"),
        "needs a person": ({"oauth": KNOWN | {"client_id": "asks"}}, "login: browser"),
        "two credentials": ({"oauth": ROBOT, "headers": {"Authorization": "Bearer x"}}, "keep one"),
        "not streamable": (sse | {"type": "http", "oauth": ROBOT}, "HTTP 405"),
    }
    tests = [{"name": name, "server": server, "steps": steps} for name, (server, steps) in good.items()]
    tests += [{"name": name, "server": server, "steps": [by_secret]} for name, (server, _) in bad.items()]
    challenge = {"status": 401, "headers": {"WWW-Authenticate": ["Bearer", "resource_metadata="]}}
    tests.append({"name": "challenge", "expect": {"http": challenge}})
    tests.append({"name": "stateless", "protocol": "2026-07-28", "server": {"oauth": ROBOT}, "steps": [by_secret]})
    project.write("t.mcp.json", json.dumps({"server": {"url": f"{vault.origin}/mcp"}, "tests": tests}))

    run = project.assay("run", "-j1", env={"BROWSER": str(browser)})

    expected = dict.fromkeys([*good, "challenge", "stateless"], "pass") | dict.fromkeys(bad, "error")
    assert run.statuses == {f"t/{name}": status for name, status in expected.items()}
    for name, (_, words) in bad.items():
        assert words in run.case(f"t/{name}")["reason"]
    assert leaks(vault.ledger, project, run) == set()


def test_a_server_cannot_choose_another_origin_to_get_the_clients_secret(project, vault):
    class Elsewhere(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"resource": url, "authorization_servers": [vault.origin]}).encode())

    secret = "n3ver-Sent48Kd72"
    with HTTPServer(("127.0.0.1", 0), Elsewhere) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        flags = [f"--oauth={key}={value}" for key, value in (ROBOT | {"client_secret": secret}).items()]
        run = project.assay("mcp", "list", *flags, url)
        server.shutdown()

    assert f"sent to {vault.origin}; to agree, name it as `issuer`" in run.stderr
    assert secret not in vault.ledger.read_text()


def test_the_sdk_is_imported_only_to_sign_in():
    script = "import sys, assay.formats.mcp.policy, assay.formats.mcp.commands; sys.exit('mcp' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_no_token_reaches_a_report_a_log_a_snapshot_or_the_workspace(project):
    ledger = project.scratch / "ledger"
    server = {"command": [*SERVER, "${port}", str(ledger)], "oauth": CODE | {"scopes": "read brief"}}
    tests = [
        {"name": "snapshot", "steps": [{"call": "token", "expect": {"snapshot": True}}]},
        {"name": "renewed", "steps": [{"call": "pause", "args": {"seconds": 1.1}}, says("token", "another")]},
    ]
    project.write("t.mcp.json", json.dumps({"server": server, "reuse": True, "tests": tests}))
    reports = [f"--report={kind}=out/{kind}.txt" for kind in REPORTS]

    run = project.assay("run", "--update", "-v", *reports)

    assert "holds a secret" in run.case("t/snapshot")["reason"]
    assert run.status_of("t/renewed") == "fail"
    assert "refresh_token ***" in run.output
    assert {"code", "code_verifier", "authorization_code", "refresh", "refresh_token"} <= set(
        ledger.read_text().split()
    )
    assert len(list((project / "out").iterdir())) == len(REPORTS)
    assert leaks(ledger, project, run) == set()


ROBOT_FLAGS = [f"--oauth={key}={value}" for key, value in ROBOT.items()]


@pytest.mark.parametrize("path", ["mcp", "sse"])
def test_a_recording_signs_in_again_and_holds_no_token(project, vault, path):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}}
    said = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "grant", "arguments": {}}},
        {"id": 3, "method": "tools/call", "params": {"name": "token", "arguments": {}}},
    ]
    script = project.write("../said", "".join(json.dumps({"jsonrpc": "2.0", **one}) + "\n" for one in said))
    project.write("host.json", json.dumps({"mcpServers": {"vault": {"url": f"{vault.origin}/{path}"}}}))
    server = ["--host-config", "host.json", "vault"] if path == "sse" else [f"{vault.origin}/{path}"]

    with script.open() as stdin:
        recorded = project.assay("mcp", "record", "-o", "r.mcp.yaml", *ROBOT_FLAGS, *server, stdin=stdin)

    assert recorded.exit_code == 0
    assert "set MCP_ACCESS_TOKEN, MCP_CLIENT_SECRET to run it" in recorded.stderr
    # Its stdout is the client's, which is told the token because it asked.
    recorded.output = recorded.stderr
    assert leaks(vault.ledger, project, recorded) == set()
    replay = project.assay("run", env={"MCP_CLIENT_SECRET": SECRET, "MCP_ACCESS_TOKEN": "an-old-one"})
    assert "call token: text differs" in replay.case("r/recorded session")["reason"]
    assert leaks(vault.ledger, project, replay) == set()


@pytest.mark.parametrize("path", ["mcp", pytest.param("sse", marks=pytest.mark.long)])
def test_check_signs_in_and_shows_no_token(project, vault, path):
    reports = [f"--report={kind}={kind}.txt" for kind in ("json", *REPORTS)]

    run = project.assay("mcp", "check", "-v", "--call=blurt", *reports, *ROBOT_FLAGS, f"{vault.origin}/{path}")

    assert "no use for ***" in run.stdout
    assert "failed: 1 error" in run.stdout
    assert leaks(vault.ledger, project, run) == set()
