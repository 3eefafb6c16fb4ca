"""A desktop scenario, and the phrasebook that `lint` reads its sentences with."""

import json

from assay.formats.desktop.lint import lint_scenario
from assay.formats.desktop.parse.document import read_scenario
from assay.formats.desktop.scenario import Scenario
from fuzz.scratch import collection, saved
from fuzz.verdicts import refusal

PARSER = ["formats/desktop/parse/*.py"]
EXAMPLES = "desktop/*/TC-*.md"
RUNS = 1_000
SEEDS = [
    b"""# TC-MOUSE-001: A
## Metadata
| Field | Value |
|---|---|
| **Priority** | P1 |
| Timeout | 30 seconds (about) |
| Dependencies | [TC-MOUSE-002](a.md) and a mouse |
## Steps
### Step 1: Go (optional)
**MCP Tool**: `ui_automation`
**Action**: `find` (first)
**Parameters**:
- `name`: `"OK"` (the button)
- x = {a.x} + 5

**Alternative**: `automationId` contains "ok"
**Record**: `a`, `b`
**Save As**: `a.png`
If not found, then:

Call `mouse_control` with `action="move"`, x=1 and y=[1, "a"]. Verify: it moved.
### Step 2: More <!-- c -->
Tool: `t`

Call `keyboard_control` with:
```json
{"action": "type", "text": "a"}
```
**Expected Error**: an error says "no"
## Cleanup
- Close the window.
## Pass Criteria
- [ ] No errors
""",
    b'## Steps\n1. Click "OK". Verify: the title is "a"\n2. Wait 2 seconds\n## Pass Criteria\n- [x] No errors\n',
]


def check(data):
    name, context = "TC-MOUSE-001.md", collection()
    read, problem = refusal(read_scenario, saved(name, data), name, context.warn)
    if not problem:
        assert Scenario.from_data(json.loads(json.dumps(read.as_data()))) == read, "storing it changes it"
        for found in lint_scenario(read, name, context):
            assert found.line, "an error of lint has no line"
