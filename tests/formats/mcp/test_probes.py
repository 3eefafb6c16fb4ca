"""Each probed rule, against a server that breaks just that one. Each server is a target of one run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from assay.protocols.mcp.rules.probed import RULES

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("probed_server.py"))]
TOKEN = "4f9aK2m7Qx81LbZ0"
CALL = ("--call", 'weather={"city": "Oslo"}')
LEVELS = {rule.id: rule.level for rule in RULES}
REVISIONS = ("2025-11-25", "2026-07-28", "2025-03-26")
# These servers list no tool, or are compared only if none is called.
WITHOUT_CALLS = ("capabilities/offers-something", "capabilities/same-on-each-connection")
BATCHES = "jsonrpc/receives-batches"


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([*SERVER, "--http"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        server.kill()


def check(project, url, targets, *options):
    """`targets` gives each one's transport, by the rule that it breaks. Gives the results by that rule."""
    names = {rule.replace("/", "_"): rule for rule in targets}
    tables = []
    for name, rule in names.items():
        server = [f"{url}/{rule}"] if targets[rule] == "http" else [*SERVER, rule]
        tables.append(f"[targets.{name}]\nserver = {json.dumps(server)}\n")
    project.write("assay.toml", "".join(tables))
    options = ("--target=all", "--report=json=r.json", f"--header=Authorization: Bearer {TOKEN}", *options)
    run = project.assay("mcp", "check", *options)
    text = (project / "r.json").read_text()
    assert TOKEN not in text + run.output
    results = {rule: [] for rule in targets}
    for result in json.loads(text)["cases"]:
        results[names[result["target"]]].append(result)
    return results


def findings(results):
    """The status of each case that is bad or has a warning."""
    return {
        result["name"]: "warning" if result.get("warnings") else result["status"]
        for result in results
        if result["status"] not in ("pass", "skip") or result.get("warnings")
    }


@pytest.mark.parametrize(("revision", "calls"), [*((revision, CALL) for revision in REVISIONS), ("2026-07-28", ())])
def test_each_rule_catches_the_server_that_breaks_it_and_no_other(project, url, revision, calls):
    targets = {
        rule.id: "http" if rule.id == BATCHES else rule.transports[0]
        for rule in RULES
        if (rule.id in WITHOUT_CALLS) != bool(calls)
        and (not calls or revision == next(each for each in REVISIONS if each in rule.revisions))
    }

    results = check(project, url, targets, "--protocol", revision, *calls)

    expected = {rule: {rule: "fail" if LEVELS[rule] == "must" else "warning"} for rule in targets}
    if "lifecycle/responds" in targets:
        expected["lifecycle/responds"]["resources/readable"] = "blocked"
    assert {rule: findings(results[rule]) for rule in targets} == expected


def test_a_sound_server_passes_every_probed_rule_in_each_revision_that_it_speaks(project, url):
    results = check(
        project, url, {"sound/stdio": "stdio", "sound/http": "http", "sound/new-only": "http"}, *CALL, "--protocol=all"
    )
    everything = [result for own in results.values() for result in own]

    assert findings(everything) == {}
    passed = {result["name"].partition("@")[0] for result in everything if result["status"] == "pass"}
    # The one is tried only without calls, and the other only if something is not declared.
    assert LEVELS.keys() - passed == {"capabilities/same-on-each-connection", "capabilities/listings-declared"}
    assert {result["status"] for result in everything if result["name"].endswith("@2024-11-05")} == {"skip"}


def test_neither_a_rate_limit_nor_a_single_session_hides_a_rule(project, url):
    targets = dict.fromkeys(("limited/probes", "limited/all", "one-session/any-origin"), "http")

    results = check(project, url, targets, "--protocol=2025-06-18")

    assert findings(results["limited/probes"]) == dict.fromkeys(
        ("http/origin", "ping/answered", "jsonrpc/any-id"), "blocked"
    )
    assert {result["status"] for result in results["limited/all"]} == {"blocked", "skip"}
    assert findings(results["one-session/any-origin"]) == {"http/second-session": "warning", "http/origin": "fail"}
    reasons = {result["name"]: result["reason"] for result in results["one-session/any-origin"]}
    assert reasons["http/session-ended"] == "needs a second session"
    run = project.assay("mcp", "check", f"--header=Authorization: Bearer {TOKEN}", f"{url}/limited/probes")
    assert (run.exit_code, "HTTP 429; lift its rate limit" in run.stdout) == (1, True)


def test_a_crash_on_a_valid_message_is_an_error_though_its_rule_is_a_should(project):
    run = project.assay("mcp", "check", "--", *SERVER, "dies/on-cancel")

    assert run.exit_code == 1
    assert "after the cancellation of an unknown request, the server exited with status 3 [lifecycle/r" in run.stdout


def test_diff_reaches_a_server_as_check_does(project, url):
    header = f"Authorization: Bearer {TOKEN}"
    servers = {"a": {"command": SERVER[0], "args": [*SERVER[1:], "sound"]}}
    servers["b"] = {"command": SERVER[0], "args": [*SERVER[1:], "capabilities/offers-something"]}
    project.write("host.json", json.dumps({"mcpServers": servers}))

    assert project.assay("mcp", "diff", f"{url}/sound", f"{url}/sound").exit_code == 2
    assert project.assay("mcp", "diff", "--header", header, f"{url}/sound", f"{url}/sound").exit_code == 0
    named = project.assay("mcp", "diff", "--host-config=host.json", "a", "b")
    assert (named.exit_code, "tool weather: is gone" in named.stdout) == (1, True)


def test_a_revision_that_is_insisted_on_or_a_server_that_speaks_none_fails(project):
    assert project.assay("mcp", "check", "--protocol=2024-11-05", "--", *SERVER, "sound").exit_code == 1
    assert project.assay("mcp", "check", "--protocol=all", "--", "false").exit_code == 1


def test_a_known_failure_is_excused_and_lowers_the_score(project):
    project.write("known.txt", "ping/answered\nlifecycle/responds\n")
    table = '[targets.{}]\nserver = {}\nknown_failures = "known.txt"\n'
    project.write(
        "assay.toml", table.format("a", json.dumps([*SERVER, "ping/answered"])) + table.format("b", '["false"]')
    )

    stale = project.assay("mcp", "check", "--target=a")
    never_started = project.assay("mcp", "check", "--target=b")
    project.write("known.txt", "ping/answered\n")
    known = project.assay("mcp", "check", "--target=a", "--report=junit=-")

    assert (stale.exit_code, "known.txt" in stale.stdout) == (1, True)
    assert never_started.exit_code == 1
    assert (known.exit_code, "known: ping should get an empty result" in known.stderr) == (0, True)
    assert "score 9" in known.stderr
    assert known.stdout.startswith("<?xml")
    assert not (project / ".assay").exists()


def test_a_pass_says_what_was_left_out_and_a_report_how_to_run_it_again(project):
    server = ("--", *SERVER, "ping/answered")

    assert project.assay("mcp", "check", "--report=markdown=r.md", *server).exit_code == 1
    assert "assay mcp check" in (project / "r.md").read_text()
    assert "assay run" not in (project / "r.md").read_text()
    for option in ("--skip=ping/*", "--no-probes"):
        run = project.assay("mcp", "check", option, *server)
        assert (run.exit_code, "(switched off)" in run.stdout) == (0, True)
