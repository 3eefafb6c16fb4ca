"""Transports, revisions, ports and containers."""

import contextlib
import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from assay.model.problems import AssayError
from assay.process import servers
from assay.protocols.mcp.container import container_obstacle
from assay.protocols.mcp.protocol import REVISIONS
from assay.protocols.mcp.schemas import mismatch, schema_faults
from formats.mcp.planted import ADD, ECHO, FAULTY, planted, run_tests, server, unmet, verdicts
from harness import skip_without, wait_until

TRANSPORTS = ("stdio", "http")
PASS = ("pass", "")


@contextlib.contextmanager
def running_server(fault, env=None):
    with (
        servers.reserve_port() as port,
        subprocess.Popen([sys.executable, FAULTY, fault, "--http", str(port)], env=env) as process,
    ):
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_clean_server_passes_on_each_transport_and_revision(project):
    steps = [
        ECHO,
        ADD | {"expect": {"structured": {"sum": 3}}},
        {"call": "ask", "args": {"method": "roots/list"}, "expect": {"contains": "file:///projects"}},
        {"call": "announce"},
        {"notification": "notifications/message", "params": {"data": "hi"}},
        {"read": "note://first", "expect": {"text": "a note"}},
        {"call": "absent", "expect": {"rpc_error": -32602}},
    ]
    tests = [planted("none", way, steps=steps) for way in TRANSPORTS]

    run = run_tests(project, tests, protocol="all", client={"roots": [{"uri": "file:///projects"}]})

    assert unmet(run, {f"none {way}@{revision}": PASS for way in TRANSPORTS for revision in REVISIONS}) == {}


def test_the_era_is_found_and_a_named_revision_is_held_to(project):
    unspoken = ("fail", "does not speak revision")
    cases = {
        ("stateless_only", None): PASS,
        ("oldest_only", None): PASS,
        ("stateless_only", "2025-06-18"): unspoken,
        ("oldest_only", "2025-06-18"): unspoken,
        ("handshake_only", "2026-07-28"): unspoken,
        ("dies_of_discover", "2026-07-28"): unspoken,
        ("startup_exit", "2026-07-28"): ("error", "start-up failed"),
    }
    tests, expected = [], {}
    for way in TRANSPORTS:
        for (fault, revision), verdict in cases.items():
            name = f"{fault} {way} {revision}"
            tests.append(planted(fault, way, name=name, **({"protocol": revision} if revision else {})))
            expected[name] = verdict

    assert unmet(run_tests(project, tests), expected) == {}


def test_what_the_protocol_allows_passes(project):
    wrapped = {"command": ["sh", "-c", shlex.join([sys.executable, FAULTY, "none", "--http"]) + " ${port}; true"]}
    large = "x" * 300_000
    tests = [
        planted("resumed", "http"),
        planted("pretty", "http"),
        planted("batch", protocol="2025-03-26"),
        planted("none", "http", name="behind a shell", server=wrapped),
        *(
            planted("none", way, steps=[{"call": "echo", "args": {"message": large}, "expect": {"text": large}}])
            for way in TRANSPORTS
        ),
    ]

    assert unmet(run_tests(project, tests), {test["name"]: PASS for test in tests}) == {}


def test_a_session_is_ended_and_no_proxy_is_used(project):
    with servers.reserve_port() as unused:
        proxies = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy"), f"http://127.0.0.1:{unused}")
        tests = [planted("none", "http", steps=[ECHO | {"expect": {"text": "other"}}]), planted("pretty", "http")]

        run = run_tests(project, tests, env=proxies | {"no_proxy": "", "NO_PROXY": ""})

    assert run.status_of("s/pretty http") == "pass"
    assert "ended session-1" in run.output + json.dumps(run.report)


def test_credentials_are_sent_but_never_shown(project):
    with running_server("token", {"AUTHORIZATION": "Bearer right-token"}) as port:
        url = f"http://127.0.0.1:{port}/mcp"
        servers = {
            "right": {"url": url, "headers": {"Authorization": "Bearer ${RIGHT}"}},
            "wrong": {"url": url, "headers": {"Authorization": "Bearer ${WRONG}"}},
            "password": {"url": url.replace("//", "//me:${WRONG}@") + "?key=${WRONG}"},
            "two lines": {"url": url, "headers": {"Authorization": "a\n${WRONG}"}},
        }
        tests = [{"name": name, "server": place, "steps": [ECHO]} for name, place in servers.items()]
        project.write("s.mcp.json", json.dumps({"tests": tests}))

        run = project.assay("run", env={"RIGHT": "right-token", "WRONG": "wrong-token"})

    refused = ("error", "HTTP 401")
    assert (
        unmet(run, {"right": PASS, "wrong": refused, "password": refused, "two lines": ("error", "line break")}) == {}
    )
    stored = b"".join(path.read_bytes() for path in (project / ".assay").rglob("*") if path.is_file())
    shown = run.output + json.dumps(run.report) + stored.decode("latin-1")
    assert "bad credentials: Bearer ***" in shown
    assert [secret for secret in ("right-token", "wrong-token", "bWU6d3Jvbmct") if secret in shown] == []


def test_a_server_that_was_already_on_the_port_is_not_tested_instead(project):
    with running_server("none") as port:
        place = server("startup_hang", url=f"http://127.0.0.1:{port}/mcp")

        run = run_tests(project, [planted("none", server=place)])

    status, reason = verdicts(run)["none stdio"]
    assert status != "pass"
    assert f"port {port} is already taken" in reason


def test_a_reserved_port_is_given_to_nobody_else(monkeypatch):
    with servers.reserve_port() as port:
        monkeypatch.setattr(servers, "_LOWEST", port)
        monkeypatch.setattr(servers, "_HIGHEST", port)
        monkeypatch.setattr(servers, "_ephemeral_range", lambda: (port + 1, 65535))
        with pytest.raises(AssayError, match="no free port"), servers.reserve_port():
            pass
    with servers.reserve_port() as again:
        assert again == port


def test_parallel_tests_each_reach_their_own_server(project):
    tests = [
        {
            "name": f"t{number}",
            "server": server("none", "http", env={"WHO": f"t{number}"}),
            "steps": [{"call": "env", "args": {"name": "WHO"}, "expect": {"text": f"t{number}"}}],
        }
        for number in range(16)
    ]

    assert unmet(run_tests(project, tests), {test["name"]: PASS for test in tests}) == {}


def test_a_container_writes_only_to_tmp_and_is_still_checked(project):
    if container_obstacle():
        skip_without("a working bubblewrap")
    steps = [
        {"call": "write", "args": {"path": "${tmp}/inside"}},
        {"call": "write", "args": {"path": str(project / "outside")}, "expect": {"error": "Read-only"}},
    ]
    tests = [planted("none", way, steps=steps) for way in TRANSPORTS] + [planted("leak", way) for way in TRANSPORTS]

    run = run_tests(project, tests, isolation="container")

    leaked = ("fail", "outlived it: sleep")
    assert unmet(run, {"none stdio": PASS, "none http": PASS, "leak stdio": leaked, "leak http": leaked}) == {}
    assert not (project / "outside").exists()


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"])
def test_without_bubblewrap_a_container_test_is_blocked_not_run_bare(project, bwrap):
    if bwrap:
        project.script("bin/bwrap", bwrap)
    path = f"{project / 'bin'}:{Path(sys.executable).parent}"
    test = planted("none", steps=[{"call": "write", "args": {"path": str(project / "ran")}}])

    run = run_tests(project, [test], env={"PATH": path}, isolation="container")

    assert unmet(run, {"none stdio": ("blocked", "No permissions" if bwrap else "not on PATH")}) == {}
    assert not (project / "ran").exists()


def test_a_schema_never_fetches_a_reference():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        schema = {"properties": {"a": {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/a.json"}}}

        assert schema_faults(schema) == []
        assert "leads nowhere" in mismatch(schema, {"a": 1})
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_schema_may_use_local_references_and_javascript_patterns():
    schema = {"$defs": {"word": {"pattern": "^\\p{L}+$"}}, "properties": {"a": {"$ref": "#/$defs/word"}}}

    assert mismatch(schema, {"a": "été"}) is None
    assert "does not match" in mismatch(schema, {"a": "1"})
