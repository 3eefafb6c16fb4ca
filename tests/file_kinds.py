"""Every kind of file that a search finds, each in a small test that holds only if that file is read rightly."""

import json
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from formats.mcp.obliged import COMMAND as MCP_SERVER

DESKTOP_TOOLS = [sys.executable, str(Path(__file__).with_name("formats") / "desktop/scripted_tools.py")]

# What stands for @WORD@ and @COUNT@ in the file under test. The other files expect the good values.
VALUES = {"good": {"@WORD@": "café", "@COUNT@": "2"}, "bad": {"@WORD@": "cafè", "@COUNT@": "3"}}


class Kind(NamedTuple):
    name: str
    text: str
    others: dict = {}  # noqa: RUF012

    def text_of(self, way):
        text = textwrap.dedent(self.text).lstrip("\n")
        for mark, value in VALUES[way].items():
            text = text.replace(mark, value)
        return text

    def write(self, project, folder, data, name=None):
        """`data` is the file under test as it was saved."""
        for other, text in self.others.items():
            if other != self.name:
                project.write(f"{folder}/{other}", text, executable=True)
        project.write(f"{folder}/{name or self.name}", data, executable=True)


_JSON = '{\n  "word": "@WORD@"\n}\n'
_TC = {
    "run": '#!/bin/sh\ncat "$1"\n',
    "data/one/input.json": '{"word": "café"}',
    "data/one/expected.json": '{"word": "café"}',
}
_TABLE = '{"name": "thé", "input": 1, "expected": 1}\n{"name": "word", "input": "@WORD@", "expected": "caf\\u00e9"}\n'
_TC_VARIABLE = _TC | {"run": '#!/bin/sh\necho "{\\"word\\": \\"$WORD\\"}"\n'}
_EXPORTING = "#!/bin/sh\necho export WORD=@WORD@ > tc-env\n"

_PYT = """
    import canary
    canary.directives.parameterize("word", ["@WORD@"])
    if __name__ == "__main__":
        assert canary.get_instance().parameters.word == "caf\\xe9"
"""
_CANARYCONF = """
    def canary_setup(case):
        assert "@WORD@" == "caf\\xe9"
"""
_VVT_BODY = 'import vvtest_util\nassert vvtest_util.word == "caf\\xe9"\n'
_CTEST = """
    add_test(word sh -c "test $WORD = café")
    set_tests_properties(word PROPERTIES ENVIRONMENT "WORD=@WORD@")
"""

_DOCDB = """
    {
      "found": {
        "request": {"count": "words", "query": {"_id": "@WORD@"}, "$db": "{{.Database}}"},
        "response": {"n": 1, "ok": 1.0}
      }
    }
"""

_MCP = f"""
    server:
      command: {json.dumps(MCP_SERVER)}
      env: {{WORD: café}}
    tests:
      - name: says café
        steps:
          - call: say
            args: {{text: café}}
            expect:
              %s
"""
_SAY = {"call": "say", "args": {"text": "café"}, "expect": {"text": "@WORD@"}}
_MCP_JSON = {"server": {"command": MCP_SERVER}, "tests": [{"name": "says", "steps": [_SAY]}]}
_SNAPSHOT = {"version": 1, "tests": {"says café": {"call say": {"content": [{"type": "text", "text": "@WORD@"}]}}}}

_SCENARIO = """
    # Test Case: TC-WINDOW-001

    ## Metadata

    | Field | Value |
    |---|---|
    | **ID** | TC-WINDOW-001 |
    | **Priority** | P1 |
    | **Timeout** | 120 seconds |

    ## Objective

    Find the café's windows.

    ## Steps

    ### Step 1: Look

    **MCP Tool**: `window_management`
    **Action**: `find`
    **Parameters**:
    - `title`: `"Twin"`

    ## Expected Result

    There are two.

    ## Pass Criteria

    - [ ] %s
"""
_COUNTED = "Step 1 returns `count` equal to @COUNT@"
_PLAN = f"""
    version: 1
    steps:
      1: Look
    lessons:
      - for: criterion
        text: The count of twins in the café is 2
        checks:
          - {_COUNTED}
        written_by: a test
"""


def _laid_out(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


KINDS = {
    "input": Kind("data/one/input.json", _JSON, _TC),
    "expected": Kind("data/one/expected.json", _JSON, _TC),
    "table": Kind("data/t.cases.jsonl", _TABLE, {"run": _TC["run"]}),
    "tc-config": Kind(".tc-config", "timeout = 120\nenv.WORD = @WORD@\n", _TC_VARIABLE),
    "config.sh": Kind("config.sh", "TC_DEFAULT_TIMEOUT=120\nexport WORD=@WORD@\n", _TC_VARIABLE),
    "tc-env": Kind("tc-env", "# Mine.\nexport WORD=@WORD@\n", _TC_VARIABLE | {"before_each.sh": "#!/bin/sh\n"}),
    "run": Kind("run", """#!/bin/sh\necho '{"word": "@WORD@"}'\n""", _TC),
    "hook": Kind("setup.sh", _EXPORTING, _TC_VARIABLE),
    "global-hook": Kind(".tc/hooks/global_setup.sh", _EXPORTING, _TC_VARIABLE),
    "pyt": Kind("word.pyt", _PYT),
    "canaryconf": Kind("canaryconf.py", _CANARYCONF, {"word.pyt": "import canary\nprint()\n"}),
    "vvt": Kind("word.vvt", f"#VVT: parameterize : word = @WORD@\n{_VVT_BODY}"),
    "vvt-include": Kind(
        "wörds.txt", "#VVT: parameterize : word = @WORD@\n", {"word.vvt": f"#VVT: include : wörds.txt\n{_VVT_BODY}"}
    ),
    "ctest": Kind("CTestTestfile.cmake", _CTEST),
    "cram": Kind("word.t", "A word.\n\n  $ echo @WORD@ | grep -q café\n"),
    "docdb": Kind("word.json", _DOCDB, {"words.fixture.json": '[{"_id": "café"}]'}),
    "docdb-fixture": Kind(
        "words.fixture.json", _laid_out([{"_id": "@WORD@"}]), {"word.json": _DOCDB.replace("@WORD@", "café")}
    ),
    "mcp-yaml": Kind("word.mcp.yaml", _MCP % "text: @WORD@"),
    "mcp-json": Kind("word.mcp.json", _laid_out(_MCP_JSON)),
    "mcp-shared": Kind("wörds.yaml", "first:\n  text: @WORD@\n", {"word.mcp.yaml": _MCP % "$file: wörds.yaml#first"}),
    "mcp-snapshot": Kind("word.mcp.snap.json", _laid_out(_SNAPSHOT), {"word.mcp.yaml": _MCP % "snapshot: true"}),
    "scenario": Kind("TC-WINDOW-001.md", _SCENARIO % _COUNTED),
    "plan": Kind(
        "TC-WINDOW-001.plan.yaml", _PLAN, {"TC-WINDOW-001.md": _SCENARIO % "The count of twins in the café is 2"}
    ),
}


def target_for_all(uri):
    """The text of an assay.toml, whose target `all-kinds` can run any of them."""
    return f"[targets.all-kinds]\nuri = {json.dumps(uri)}\ndesktop_tools = {json.dumps(DESKTOP_TOOLS)}\n"
