"""An MCP test file, in YAML or JSON."""

import json
import pickle

from assay.files.json_text import dump_json
from assay.files.text import read_text
from assay.formats.mcp.reading import SuiteReader
from assay.formats.mcp.source import McpFile
from fuzz.scratch import collection, leads_outside, source_of
from fuzz.verdicts import refusal

PARSER = [
    "formats/mcp/grammar.py",
    "files/located.py",
    "files/yaml_text.py",
    "formats/mcp/reading.py",
    "formats/mcp/settings.py",
]
EXAMPLES = "mcp/*.mcp.yaml"
RUNS = 5_000
SEEDS = [
    b"""server: &s {command: "a 'b c'", env: {A: 1}, startup_timeout: 2s}
protocol: all
files: {a.txt: {$file: "shared.yaml#list.1"}}
client: {elicitation: [accept, {a: 0x1f}], roots: [{uri: r}]}
tests:
  - name: one
    server: {<<: *s, cwd: d}
    timeout: 1.5e3
    steps:
      - call: t
        args: {a: "${tmp}"}
        save: {v: "json.a[0]"}
        expect: {matches: "a+(b)", json: [1, ~], tolerance: 0.1, image: {file: common.txt}}
      - asked: elicitation
""",
    b"""server: {url: "http://localhost:${port}/mcp", headers: {A: b}}
reuse: true
tests:
  - {name: a, tags: [t], steps: [{list: tools, expect: {names: [a], snapshot: true}}]}
  - {name: b, skip: true}
""",
    b"""server: a
tests:
  - {name: a, fixture: shared.json}
  - {name: b, config_file: shared.json, expectedBehavior: error, errorPattern: x}
  - {name: c, server: shared.yaml#server, config_text: "{", expect: {startup_error: bad, exit_code: 1}}
""",
    b'{"server": {"command": ["a", 1]}, "tests": [{"name": "a\\u00e9", "steps": [{"call": "t", "args": {"n":-1.5}}]}]}',
]


def check(data):
    if leads_outside(data):
        return
    is_json = data.startswith(b"{")
    source = source_of(McpFile, "a.mcp.json" if is_json else "a.mcp.yaml", data)
    specs, problem = refusal(source.collect, collection())
    if problem:
        return
    assert specs, "it has no case, and no error"
    pickle.dumps(specs)
    if is_json and b"file" not in data:
        plain = json.loads(read_text(source.file, source.path))
        assert json.loads(dump_json(SuiteReader(source.root).read(source.file))) == plain, "it is another value as JSON"
