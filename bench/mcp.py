"""2,000 echo calls to server-everything, as 2,000 tests on one server, beside mcp-aegis."""

import json
import shutil
from pathlib import Path

import yaml

from bench.measuring import ASSAY, Command, goal, measure, program
from tests.peers import npm_peer

TESTS = 2000


def write_ours(folder: Path, server: Path) -> None:
    tests = [
        {
            "name": f"echo {n}",
            "steps": [{"call": "echo", "args": {"message": f"m{n}"}, "expect": {"text": f"Echo: m{n}"}}],
        }
        for n in range(TESTS)
    ]
    suite = {"server": {"command": [str(server), "stdio"]}, "reuse": True, "tests": tests}
    folder.mkdir()
    (folder / "echo.mcp.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))


def write_aegis(folder: Path, server: Path) -> None:
    tests = []
    for n in range(TESTS):
        envelope = {"jsonrpc": "2.0", "id": f"echo-{n}"}
        request = {"method": "tools/call", "params": {"name": "echo", "arguments": {"message": f"m{n}"}}}
        response = {"result": {"content": [{"type": "text", "text": f"Echo: m{n}"}]}}
        tests.append({"it": f"echo {n}", "request": envelope | request, "expect": {"response": envelope | response}})
    folder.mkdir()
    (folder / "echo.test.mcp.yml").write_text(yaml.safe_dump({"description": "echo", "tests": tests}, sort_keys=False))
    config = {"name": "everything", "command": str(server), "args": ["stdio"]}
    (folder / "aegis.config.json").write_text(json.dumps(config))


def run(scratch: Path) -> list[bool]:
    program("node")
    program("npm")
    server = npm_peer("mcp-servers") / "mcp-server-everything"
    ours, theirs = scratch / "assay", scratch / "aegis"
    write_ours(ours, server)
    write_aegis(theirs, server)
    aegis = [str(npm_peer("mcp-aegis") / "aegis"), "echo.test.mcp.yml"]
    passed = f"{TESTS} passed"
    times = measure(
        f"{TESTS:,} echo calls to server-everything, as tests on one server",
        {
            "assay, first run": Command(
                [ASSAY, "run"], ours, passed, before=lambda: shutil.rmtree(ours / ".assay", ignore_errors=True)
            ),
            "assay, with history": Command([ASSAY, "run"], ours, passed),
            "mcp-aegis": Command(aegis, theirs, passed),
        },
        rounds=15,
    )
    slower = max(times[name].over(times["mcp-aegis"]) for name in ("assay, first run", "assay, with history"))
    return [goal("assay (the slower) / mcp-aegis", slower, at_most=1.15)]
