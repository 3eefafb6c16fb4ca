"""Expecting HTTP statuses, the client's duties in 2026-07-28, and HTTP+SSE streams that go wrong."""

import json
import sys
from pathlib import Path

COMMAND = [sys.executable, "-S", str(Path(__file__).with_name("wire_server.py")), "${port}"]
READER = {"headers": {"Authorization": "Bearer reader"}}


def at(path):
    return {"url": f"http://127.0.0.1:${{port}}/{path}"}


def run_tests(project, tests, server, **settings):
    """Each test has the status that it must get, and words of the reason."""
    written = [{"name": name, **test} for name, (test, _, _) in tests.items()]
    project.write("t.mcp.json", json.dumps({"server": {"command": COMMAND, **server}, **settings, "tests": written}))

    run = project.assay("run")

    assert run.statuses == {f"t/{name}": status for name, (_, status, _) in tests.items()}
    for name, (_, _, words) in tests.items():
        assert words in run.case(f"t/{name}")["reason"], name


def calling(tool, **expect):
    return {"server": READER, "steps": [{"call": tool, "expect": expect}]}


def test_a_status_and_its_headers_can_be_expected_and_a_refusal_is_not_just_any_error(project):
    def challenged(**headers):
        return {"expect": {"http": {"status": 401, "headers": headers}}}

    listing = {"steps": [{"list": "tools", "expect": {"error": True}}]}
    scope = {"status": 403, "headers": {"www-authenticate": 'scope="write"'}}
    tests = {
        "challenge": (challenged(**{"WWW-Authenticate": "resource_metadata=", "Location": None}), "pass", ""),
        "other challenge": (challenged(**{"WWW-Authenticate": "scope="}), "fail", "does not contain"),
        "no such header": (challenged(Location=True), "fail", "no header Location"),
        "other status": ({"expect": {"http": 403}}, "fail", "expected HTTP 403, but got HTTP 401"),
        "let in": ({"server": READER, "expect": {"http": 401}}, "fail", "expected HTTP 401, but got HTTP 200"),
        "start-up": ({"expect": {"startup_error": "401"}}, "pass", ""),
        "other start-up": ({"expect": {"startup_error": "who is there"}}, "error", "HTTP 401"),
        "listing": (listing, "pass", ""),
        "never called": ({"steps": [{"call": "fine", "expect": {"error": True}}]}, "error", "HTTP 401"),
        "scope": (calling("delete", http=scope, rpc_error=403), "pass", ""),
        "forbidden": (calling("delete", error="needs write"), "pass", ""),
        "expired": (calling("expired", http=401, error="expired"), "pass", ""),
        "expired is no error": (calling("expired", error=True), "fail", "HTTP 401"),
        "no reply": (calling("expired", http=401, rpc_error=True), "fail", "came without one"),
        "not refused": (calling("fine", http=403), "fail", "but got HTTP 200"),
        "success": (calling("fine", http={"status": 200, "headers": {"Cache-Control": "no-store"}}), "pass", ""),
    }

    run_tests(project, tests, at("locked"))


def test_the_client_does_its_duties_in_the_stateless_revision(project):
    arguments = {"region": "Zürich", "deep": {"count": 42.0}, "dry": True, "absent": None}
    mirrored = {"Mcp-Param-Region": "=?base64?WsO8cmljaA==?=", "Mcp-Param-Count": "42", "Mcp-Param-Dry": "true"}
    tests = {
        "mirrors": ({"steps": [{"call": "route", "args": arguments, "expect": {"json": mirrored}}]}, "pass", ""),
        "lists again": ({"steps": [{"call": "moved", "args": {"region": "eu"}}]}, "pass", ""),
        "cancels": ({"steps": [{"call": "stall", "cancel": 300}, {"call": "fine"}]}, "pass", ""),
        "does not resume": ({"steps": [{"call": "drop"}]}, "fail", "without a reply"),
    }

    run_tests(project, tests, {}, protocol="2026-07-28")

    methods = ("server/discover", "tools/list", "tools/call")
    assert set(project.lines("heard")) == {"hung up", *(f"POST /mcp {method}" for method in methods)}


def test_a_broken_event_stream_is_named(project):
    def listing(server):
        return {"server": server, "steps": [{"list": "tools"}]}

    tests = {
        "closes": (listing({"type": "sse"}), "error", "closed its event stream"),
        "foreign": (listing(at("foreign")), "error", "not the origin of its stream"),
        "nameless": (listing(at("nameless")), "error", "no `endpoint` event"),
        "streamable": (listing(at("mcp")), "error", "HTTP 405"),
    }

    run_tests(project, tests, {"type": "sse"})
