"""`assay mcp list` and `assay mcp diff`."""

import json
import random
import shlex
import sys
from pathlib import Path

import jsonschema
import pytest

from assay.formats.mcp.diff.narrowing import Kind, narrowings

NOTES = [sys.executable, str(Path(__file__).parent / "notes_server.py")]
TEXT, INTEGER, NUMBER, NULL = ({"type": kind} for kind in ("string", "integer", "number", "null"))


def holding(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def tree(leaf):
    return {"$defs": {"n": holding(leaf=leaf, more={"type": "array", "items": {"$ref": "#/$defs/n"}})}}


def shape(tag, **properties):
    return holding(["kind"], kind={"const": tag}, **properties)


def sections(output):
    blocks = [block.splitlines() for block in output.split("\n\n")[:-1]]
    return {heading: [line.strip() for line in lines] for heading, *lines in blocks}


def diff(project, old, new):
    project.write("old.json", json.dumps(old))
    project.write("new.json", json.dumps(new))
    return project.assay("mcp", "diff", "old.json", "new.json")


# The schema of an argument before and after, and what breaks.
ARGUMENTS = [
    (NUMBER, INTEGER, "x no longer accepts a fraction"),
    (INTEGER, NUMBER, None),
    ({"anyOf": [TEXT, NULL]}, TEXT, "x no longer accepts null"),
    ({"anyOf": [TEXT, NULL]}, {"type": ["null", "string"]}, None),
    (TEXT, TEXT | {"enum": ["a"]}, 'x no longer accepts text other than "a"'),
    ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}, 'x no longer accepts "b"'),
    ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}, None),
    ({"enum": ["a", "bb"]}, TEXT | {"maxLength": 1}, 'x no longer accepts "bb"'),
    (TEXT, TEXT | {"minLength": 2}, "x no longer accepts fewer characters than 2"),
    (TEXT, TEXT | {"pattern": "^a"}, 'x no longer accepts text that fails {"pattern":"^a"}'),
    (NUMBER | {"maximum": 5}, NUMBER | {"exclusiveMaximum": 5}, "x no longer accepts a number at or above 5"),
    (INTEGER | {"exclusiveMinimum": 0}, INTEGER | {"minimum": 1, "maximum": 2**53 - 1}, None),
    ({"items": NUMBER}, {"items": INTEGER}, "x[] no longer accepts a fraction"),
    ({"items": [TEXT]}, {"prefixItems": [TEXT]}, None),
    (holding(a=TEXT), holding(["a"], a=TEXT), "x.a is now required"),
    (holding(a=TEXT), holding(["b"], a=TEXT, b=TEXT), "x.b is now required"),
    (holding(a=TEXT), holding(a=TEXT, b=TEXT), None),
    (holding(a=TEXT, b=TEXT), holding(a=TEXT), "x.b is gone"),
    (holding(), holding() | {"additionalProperties": False}, "x no longer accepts other properties"),
    (holding(a=TEXT, b=TEXT), {"allOf": [holding(a=TEXT), holding(b=TEXT)]}, None),
    ({"oneOf": [shape("a")]}, {"oneOf": [shape("b", n=TEXT), shape("a")]}, None),
    (TEXT | {"default": "a"}, TEXT | {"default": "b", "description": "new"}, None),
]


def test_each_change_of_an_argument_is_judged(project):
    old, new = (
        {"tools": [{"name": f"t{at}", "inputSchema": holding(x=row[side])} for at, row in enumerate(ARGUMENTS)]}
        for side in (0, 1)
    )
    new["tools"].reverse()

    run = diff(project, old, new)

    wanted = [f"tool t{at}: arguments.{row[2]}" for at, row in enumerate(ARGUMENTS) if row[2]]
    assert (run.exit_code, sections(run.stdout)["Breaks clients"]) == (1, wanted)
    assert 'tool t21: arguments.x changed its default from "a" to "b"' in sections(run.stdout)["Other changes"]


def test_results_prompts_resources_and_capabilities_are_judged(project):
    root = {"$ref": "#/$defs/n"}
    old = {
        "capabilities": {"resources": {"subscribe": True}},
        "tools": [
            {"name": "out", "outputSchema": holding(["a", "b"], a=TEXT, b=TEXT, c=NUMBER, d=TEXT)},
            {"name": "tree", "inputSchema": tree(NUMBER) | root},
            {"name": "bare", "outputSchema": holding(), "description": "a"},
            {"name": "red\x1b[31m"},
        ],
        "prompts": [{"name": "p", "arguments": [{"name": "a"}]}],
        "resources": [{"uri": "a://1", "mimeType": "text/plain"}, {"uri": "a://2"}],
    }
    new = {
        "capabilities": {"resources": {"subscribe": False}, "logging": {}},
        "tools": [
            {"name": "out", "outputSchema": holding(["a"], a={"anyOf": [TEXT, NULL]}, b=TEXT, c=INTEGER, e=TEXT)},
            {"name": "tree", "inputSchema": tree(INTEGER) | root},
            {"name": "bare", "description": "b", "execution": {"taskSupport": "required"}},
        ],
        "prompts": [{"name": "p", "arguments": [{"name": "a", "required": True}]}, {"name": "q"}],
        "resources": [{"uri": "a://1", "mimeType": "text/html"}],
    }

    run = diff(project, old, new)

    assert sections(run.stdout) == {
        "Breaks clients": [
            "capability resources.subscribe: is gone",
            "tool out: result.d is gone",
            "tool out: result.a may now give null",
            "tool out: result.b may now be missing",
            "tool tree: arguments.leaf no longer accepts a fraction",
            "tool tree: arguments.more[].leaf no longer accepts a fraction",
            "tool bare: no longer has an outputSchema",
            "tool bare: changed its taskSupport from forbidden to required",
            "tool red\\x1b[31m: is gone",
            'resource a://1: changed its mimeType from "text/plain" to "text/html"',
            "resource a://2: is gone",
            "prompt p: arguments.a is now required",
        ],
        "Added": ["capability logging: is new", "tool out: result.e is new", "prompt q: is new"],
        "Other changes": ["tool out: result.c no longer gives a fraction", "tool bare: changed its description"],
    }
    assert "not compared, since OLD does not list them: templates" in run.stdout


def test_servers_saved_listings_and_snapshots_are_compared(project):
    whole, without_get = shlex.join(NOTES), shlex.join(["env", "NOTES_CHANGE=get", *NOTES])
    project.write("saved.json", project.assay("mcp", "list", "--", *NOTES).stdout)
    snapshot = {"list tools": {"tools": json.loads((project / "saved.json").read_text())["tools"]}}
    project.write("a.mcp.snap.json", json.dumps({"version": 1, "tests": {"a": snapshot, "b": {"x": {"tools": []}}}}))

    broken = project.assay("mcp", "diff", "saved.json", without_get)
    grown = project.assay("mcp", "diff", without_get, whole)
    same = project.assay("mcp", "diff", "a.mcp.snap.json#a", "saved.json")

    assert (broken.exit_code, sections(broken.stdout)) == (1, {"Breaks clients": ["tool get: is gone"]})
    assert (grown.exit_code, sections(grown.stdout)) == (0, {"Added": ["tool get: is new"]})
    assert (same.exit_code, same.stdout.splitlines()[-1]) == (0, "0 breaking, 0 added, 0 other")
    assert not (project / "calls").exists()


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"tools": []}, "OLD has prompts, and NEW does not say"),
        ({"prompts": [{"name": "p"}], "nextCursor": "2"}, "only one page"),
        ({"prompts": [{"name": "p"}, {"name": "p"}]}, "a name of its own"),
        ({"tests": {"a": {"x": {"prompts": []}}, "b": {"x": {"prompts": [{"name": "p"}]}}}}, "new.json#TEST"),
        ({"mcpServers": {}}, "lists no tools"),
    ],
)
def test_what_cannot_be_compared_is_no_pass(project, new, words):
    run = diff(project, {"prompts": [{"name": "p"}]}, new)

    assert (run.exit_code, words in run.stderr) == (2, True)


def test_a_server_that_does_not_start_is_no_pass(project):
    run = project.assay("mcp", "diff", "sh -c 'echo no licence >&2; exit 3'", "absent.json")

    assert (run.exit_code, "OLD" in run.stderr, "no licence" in run.stderr) == (2, True, True)


def random_schema(rng, depth):
    def inner():
        return random_schema(rng, depth - 1)

    plain = [
        {"type": rng.choice(["string", "number", "integer", "null", "object", "array", ["string", "boolean"]])},
        {"enum": rng.sample([1, 2.5, "a", "abc", None, True], 2)},
        {rng.choice(["minimum", "maximum", "exclusiveMinimum", "minLength", "maxItems"]): rng.randrange(3)},
        {"required": ["a"]},
        {"additionalProperties": False},
    ]
    schema = {}
    for _ in range(rng.randrange(3)):
        keyword = rng.choice(["anyOf", "oneOf", "allOf", "not", "items", "additionalProperties", "prefixItems"])
        if depth and rng.random() < 0.5:
            schema[keyword] = [inner(), inner()] if keyword.endswith(("Of", "Items")) else inner()
        else:
            schema |= rng.choice(plain)
    return schema


def test_no_narrowing_that_a_validator_sees_is_missed():
    rng = random.Random(20)
    scalars = [None, True, 0, 1, 2, 2.5, -1, "", "a", "abc"]
    values = [*scalars, [], {}, [1, "a", None], *([value] for value in scalars), *({"a": value} for value in scalars)]
    judged_safe = 0
    for _ in range(1500):
        old = random_schema(rng, 2)
        new = rng.choice([{}, old]) | random_schema(rng, 2)
        if all(found.kind is Kind.DEFAULT for found in narrowings(old, new)):
            judged_safe += 1
            before, after = map(jsonschema.Draft202012Validator, (old, new))
            assert [value for value in values if before.is_valid(value) and not after.is_valid(value)] == [], (old, new)
    assert judged_safe > 300


def test_an_old_listing_with_nothing_to_compare_is_refused(project):
    project.write("old.json", '{"prompts": []}')

    run = project.assay("mcp", "diff", "old.json", shlex.join(NOTES))

    assert (run.exit_code, "OLD lists nothing to compare with" in run.stderr) == (2, True)
