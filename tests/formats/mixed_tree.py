"""One tree with the same three cases in every format.

`good` is tagged smoke, and passes unless a target spoils it. `bad` expects an answer that is out of date, which
`--update` can mend wherever the format records one. `flaky` fails on its first attempt ever.
"""

import json
import re
import uuid

from PIL import Image

from ctest_trees import add, write_tree
from desktops import require_desktop
from formats.mcp.obliged import COMMAND, say, write_tests
from pyt_files import pyt

QUICK = ("tc", "pyt", "vvt", "ctest", "docdb", "mcp", "cram")
ALL = (*QUICK, "desktop")

UNSPOILT = 'test -z "$SPOILT"'


def second_time(form):
    mark = f'"$PROJECT/../tried-{form}"'
    return f"test -e {mark} || {{ touch {mark}; false; }}"


def _tc(project):
    project.suite("tc/good", f"{UNSPOILT} && echo {{}}", ["it"])
    project.write("tc/good/README.md", "**tags**: `smoke`\n")
    project.suite("tc/bad", scenarios={"it": ("new", "old")})
    project.suite("tc/flaky", f"{second_time('tc')} && echo {{}}", ["it"])


def _pyt(project):
    pyt(project, "pyt/good", "d.keywords('smoke')", "sys.exit('SPOILT' in os.environ)")
    compares = "Path('out').write_text('new'); sys.exit(Path('gold').read_text() != 'new')"
    pyt(project, "pyt/bad", "d.link('gold'); d.baseline(src='out', dst='gold')", compares)
    project.write("pyt/gold", "old")
    pyt(project, "pyt/flaky", "", f"sys.exit(bool(os.system({second_time('pyt')!r})))")


def _vvt(project):
    def write(name, header, command):
        project.write(f"vvt/{name}.vvt", f"{header}\nimport os, sys\nsys.exit(bool(os.system({command!r})))\n")

    write("good", "#VVT: keywords : smoke", UNSPOILT)
    write("bad", "#VVT: link : gold\n#VVT: baseline : out,gold", "printf new > out; cmp out gold")
    project.write("vvt/gold", "old")
    write("flaky", "", second_time("vvt"))


def _ctest(project):
    tests = add("good", UNSPOILT, LABELS="smoke"), add("bad", "false"), add("flaky", second_time("ctest"))
    write_tree(project, *tests, folder="ctest")


def _docdb(project):
    def write(name, request, response, **more):
        case = {**more, "request": request, "response": {**response, "ok": 1.0}}
        project.write(f"docdb/{name}.json", json.dumps({"it": case}))

    project.write("docdb/items.fixture.json", '[{"_id": 1}]')
    count = {"count": "items", "$db": "{{.Database}}"}
    write("good", count, {"n": 1}, tags=["smoke"])
    write("bad", count, {"n": 0}, tags=["kept"])
    # A database of its own outlasts the attempt, so only the first one inserts.
    upsert = {"update": "marks", "updates": [{"q": {"_id": 1}, "u": {}, "upsert": True}], "$db": uuid.uuid4().hex}
    write("flaky", upsert, {"n": 1, "nModified": 0})


def _mcp(project):
    def guarded(condition):
        return {"command": ["sh", "-c", f'{condition} && exec "$@"', "sh", *COMMAND]}

    write_tests(project, {"it": say("a", text="a")}, "mcp/good", tags=["smoke"], server=guarded(UNSPOILT))
    write_tests(project, {"it": say("a", snapshot=True)}, "mcp/bad")
    old = {"call say": {"content": [{"type": "text", "text": "old"}]}}
    project.write("mcp/bad.mcp.snap.json", json.dumps({"version": 1, "tests": {"it": old}}))
    write_tests(project, {"it": say("a", text="a")}, "mcp/flaky", server=guarded(second_time("mcp")))


def _cram(project):
    # A cram file has no tags.
    project.write("cram/good.t", f"  $ {UNSPOILT}\n".encode())
    project.write("cram/bad.t", b"  $ echo new\n  old\n")
    project.write("cram/flaky.t", f"  $ {second_time('cram')}\n".encode())


def _desktop(project):
    def write(name, number, command, criterion="At least 1 monitor is available", tags="None"):
        project.write(
            f"desktop/{name}/TC-VISUAL-00{number}.md",
            f"# TC-VISUAL-00{number}\n## Metadata\n- Priority: P1\n- Timeout: 300\n- Tags: {tags}\n"
            f"## Objective\nA test.\n## Steps\n### Step 1: Act\n```sh\n{command}\n```\n"
            f"## Expected Result\nAs below.\n## Pass Criteria\n- [ ] {criterion}\n",
        )

    require_desktop()
    project.write("assay.toml", "[desktop]\nwait = 0.2\nallow_commands = true\n")
    write("good", 1, UNSPOILT, tags="smoke")
    write("bad", 2, "true", 'The region (0, 0, 8, 8) matches the baseline "corner.png"')
    baseline = project.write("desktop/bad/baselines/TC-VISUAL-002/corner.png", b"")
    Image.new("RGB", (8, 8), "red").save(baseline)
    write("flaky", 3, second_time("desktop"))


_WRITERS = {
    "tc": _tc,
    "pyt": _pyt,
    "vvt": _vvt,
    "ctest": _ctest,
    "docdb": _docdb,
    "mcp": _mcp,
    "cram": _cram,
    "desktop": _desktop,
}


def write_mixed_tree(project, formats):
    project.write("assay.toml", "")
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")
    for form in formats:
        _WRITERS[form](project)


def short(name):
    """`tc/good/it` is `tc/good`."""
    return re.search(r"\w+/(good|bad|flaky)", name)[0]


def outcomes(cases):
    """Whether each case was good. Formats differ in their words for a bad one."""
    found = {short(case["name"]): case["status"] == "pass" for case in cases}
    assert len(found) == len(cases)
    return found
