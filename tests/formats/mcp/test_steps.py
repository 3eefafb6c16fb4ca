"""Every step and assertion, once true and once false."""

import base64

from formats.mcp.obliged import check_both_ways, say, write_tests

UUID = "123e4567-e89b-12d3-a456-426614174000"
TOOL_ERROR = {"call": "give", "args": {"content": [{"type": "text", "text": "not found: 7"}], "isError": True}}
RPC_ERROR = {"call": "refuse", "args": {"code": -32602, "message": "bad thing", "data": {"a": 1, "b": 2}}}
STRUCTURED = {"call": "give", "args": {"content": [], "structuredContent": {"a": 1}}}
# Black pictures, three pixels wide and two high.
PICTURES = {
    "png": ("iVBORw0KGgoAAAANSUhEUgAAAAMAAAACAQAAAAC1D1u3AAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC"),
    "gif": (
        "R0lGODdhAwACAIcAAAAAAAEBAQICAgMDAwQEBAUFBQYGBgcHBwgICAkJCQoKCgsLCwwMDA0NDQ4ODg8PDxAQEBERERISEhMTExQUFBUVFRYW"
        "FhcXFxgYGBkZGRoaGhsbGxwcHB0dHR4eHh8fHyAgICEhISIiIiMjIyQkJCUlJSYmJicnJygoKCkpKSoqKisrKywsLC0tLS4uLi8vLzAwMDEx"
        "MTIyMjMzMzQ0NDU1NTY2Njc3Nzg4ODk5OTo6Ojs7Ozw8PD09PT4+Pj8/P0BAQEFBQUJCQkNDQ0REREVFRUZGRkdHR0hISElJSUpKSktLS0xM"
        "TE1NTU5OTk9PT1BQUFFRUVJSUlNTU1RUVFVVVVZWVldXV1hYWFlZWVpaWltbW1xcXF1dXV5eXl9fX2BgYGFhYWJiYmNjY2RkZGVlZWZmZmdn"
        "Z2hoaGlpaWpqamtra2xsbG1tbW5ubm9vb3BwcHFxcXJycnNzc3R0dHV1dXZ2dnd3d3h4eHl5eXp6ent7e3x8fH19fX5+fn9/f4CAgIGBgYKC"
        "goODg4SEhIWFhYaGhoeHh4iIiImJiYqKiouLi4yMjI2NjY6Ojo+Pj5CQkJGRkZKSkpOTk5SUlJWVlZaWlpeXl5iYmJmZmZqampubm5ycnJ2d"
        "nZ6enp+fn6CgoKGhoaKioqOjo6SkpKWlpaampqenp6ioqKmpqaqqqqurq6ysrK2tra6urq+vr7CwsLGxsbKysrOzs7S0tLW1tba2tre3t7i4"
        "uLm5ubq6uru7u7y8vL29vb6+vr+/v8DAwMHBwcLCwsPDw8TExMXFxcbGxsfHx8jIyMnJycrKysvLy8zMzM3Nzc7Ozs/Pz9DQ0NHR0dLS0tPT"
        "09TU1NXV1dbW1tfX19jY2NnZ2dra2tvb29zc3N3d3d7e3t/f3+Dg4OHh4eLi4uPj4+Tk5OXl5ebm5ufn5+jo6Onp6erq6uvr6+zs7O3t7e7u"
        "7u/v7/Dw8PHx8fLy8vPz8/T09PX19fb29vf39/j4+Pn5+fr6+vv7+/z8/P39/f7+/v///ywAAAAAAwACAAAIBgABCBwYEAA7"
    ),
    "jpeg": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5"
        "PTgyPC4zNDL/wAALCAACAAMBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAACP/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AP7//2Q=="
    ),
    "webp": ("UklGRiQAAABXRUJQVlA4IBgAAAAwAQCdASoDAAIAAUAmJaQAA3AA/v02aAA="),
    "webp lossless": ("UklGRhoAAABXRUJQVlA4TA4AAAAvAkAAAAcQEf0PRET/Aw=="),
    "webp alpha": (
        "UklGRkYAAABXRUJQVlA4WAoAAAAQAAAAAgAAAQAAQUxQSAcAAAAAAAAAAAAAAFZQOCAYAAAAMAEAnQEqAwACAAFAJiWkAANwAP79NmgA"
    ),
}


def both(step, true, false, words):
    return {**step, "expect": true}, {**step, "expect": false}, words


def picture(kind, claimed=None):
    block = {"type": "image", "data": PICTURES[kind], "mimeType": f"image/{claimed or kind.split()[0]}"}
    return {"call": "give", "args": {"content": [block]}}


def test_assertions_on_a_result(project):
    project.write("same.png", base64.b64decode(PICTURES["png"]))
    project.write("other.png", b"x")
    hello, data = say("hello"), say({"id": UUID, "n": [1, 2.5]})
    pairs = {
        "success": (hello, TOOL_ERROR, "expected success, but got a tool error"),
        "rpc success": (hello, RPC_ERROR, "expected success, but got the JSON-RPC error -32602"),
        "text": both(hello, {"text": "hello"}, {"text": "hell"}, "text differs"),
        "pattern": (say(UUID, text="<uuid>"), say("x", text="<uuid>"), "text differs"),
        "no text": (say("", text=""), {**STRUCTURED, "expect": {"text": "<any>"}}, "has no text"),
        "contains": both(hello, {"contains": ["he", "lo"]}, {"contains": ["he", "x"]}, 'does not contain "x"'),
        "not_contains": both(hello, {"not_contains": "x"}, {"not_contains": ["x", "he"]}, "must not contain"),
        "matches": both(hello, {"matches": "l+o$"}, {"matches": "^l"}, "does not match"),
        "json": both(data, {"json": {"id": "<uuid>", "n": [1, 2.5]}}, {"json": {"id": "<uuid>"}}, "json differs"),
        "not json": (say("null", json=None), say("hello", json="<any>"), "is not JSON"),
        "subset": both(data, *({"json": {"n": n}, "subset": True} for n in ([1, 2.5], [1])), "json differs"),
        "unordered": (say([1, 2], json=[2, 1], unordered=True), say([1, 2], json=[2, 1]), "in 2 places"),
        "tolerance": (say(1.05, json=1, tolerance=0.1), say(1.2, json=1, tolerance=0.1), "json differs"),
        "structured": both(STRUCTURED, {"structured": {"a": 1}}, {"structured": {"a": True}}, "structured differs"),
        "unstructured": (hello, say("x", structured=None), "no structuredContent"),
        "result": both(STRUCTURED, {"result": STRUCTURED["args"]}, {"result": {"content": []}}, "result differs"),
        "keys": both(data, {"keys": ["id", "n"]}, {"keys": ["id", "m"]}, 'the key "m"'),
        "count": (say([1, 2], count=2), say([1, 2], count=1), "count differs"),
        "image": ({**picture("png"), "expect": {"image": True}}, say("x", image=True), "has no image"),
        "forged": (hello, {**picture("png", "gif"), "expect": {"image": True}}, "claims to be image/gif"),
        "file": both(picture("png"), *({"image": {"file": f}} for f in ("same.png", "other.png")), "not the same"),
    }
    for kind in PICTURES:
        facts = {"mimeType": f"image/{kind.split()[0]}", "width": 3, "height": 2}
        pairs[kind] = both(picture(kind), {"image": facts}, {"image": {"width": 2}}, "image differs")

    run = check_both_ways(project, pairs, reuse=True)

    assert [found["path"] for found in run.case("t/subset false")["differences"]] == ["json.n[1]"]
    assert run.case("t/contains true")["measurements"] == {"assertions": 2}
    assert run.case("t/success true")["measurements"] == {"assertions": 1}


def test_assertions_on_errors(project):
    def fields(code, message, a):
        return {"rpc_error": {"code": code, "message": message, "data": {"a": a}}}

    pairs = {
        "any": ({**RPC_ERROR, "expect": {"error": True}}, say("error", error=True), "expected an error"),
        "words": both(TOOL_ERROR, {"error": "not found"}, {"error": "denied"}, "does not contain"),
        "tool": both(TOOL_ERROR, {"tool_error": "found"}, {"rpc_error": True}, "expected a JSON-RPC error"),
        "rpc": both(RPC_ERROR, {"rpc_error": "bad"}, {"tool_error": True}, "expected a tool error"),
        "code": both(RPC_ERROR, {"rpc_error": -32602}, {"rpc_error": -32601}, "rpc_error differs"),
        "message": both(RPC_ERROR, fields(-32602, "bad", 1), fields(-32602, "good", 1), "does not contain"),
        "data": both(RPC_ERROR, fields(-32602, "bad", 1), fields(-32602, "bad", 2), "rpc_error differs"),
        "pattern": both(TOOL_ERROR, {"errorPattern": r"d: \d"}, {"errorPattern": r"^\d"}, "does not match"),
        "pattern alone": (say("x"), say("x", errorPattern="x"), "expected an error"),
        "context": both(TOOL_ERROR, *({"error_context": {"name": n}} for n in "78"), 'does not contain "8"'),
    }
    check_both_ways(project, pairs, reuse=True)


def test_every_kind_of_step(project):
    def tell(level):
        return {"call": "tell", "args": {"method": "notifications/message", "params": {"level": level, "data": 1}}}

    def heard(method, /, **params):
        return {"notification": f"notifications/{method}", "params": params, "timeout": 200}

    pairs = {
        "read": both({"read": "note://a"}, {"text": "read note://a"}, {"text": "read"}, "read note://a: text"),
        "prompt": both({"prompt": "p", "args": {"who": "you"}}, {"text": "Hi you"}, {"text": "Hi"}, "text differs"),
        "names": both({"list": "tools"}, {"names": ["give", "say"]}, {"names": ["say"]}, "names differs"),
        "includes": both({"list": "resources"}, {"includes": "note"}, {"includes": "not"}, "is not among"),
        "count": both({"list": "templates"}, {"count": 1}, {"count": 0}, "count differs"),
        "unlisted": both({"list": "prompts"}, {"rpc_error": -32601}, {"rpc_error": 1}, "rpc_error differs"),
        "request": ({"request": "ping", "expect": {"result": {}}}, {"request": "nope"}, "Method not found"),
        "tool": ({"tool": "say"}, {"tool": "sing"}, "no such tool"),
        "title": both({"tool": "say"}, {"title": "Say"}, {"description": "<any>"}, "has no description"),
        "schema": both({"tool": "say"}, *({"inputSchema": {"type": t}} for t in ("object", "array")), "differs"),
        "annotations": both(
            {"tool": "give"}, {"annotations": {"readOnlyHint": True}}, {"annotations": None}, "differs"
        ),
        "notify": ([{"notify": "a/b"}, heard("heard", method="a/b")], [heard("heard", method="a/b")], "sent no"),
        "params": (*([tell("info"), heard("message", level=level)] for level in ("info", "debug")), "other params"),
        "once": (
            [tell("info"), tell("info"), *[heard("message")] * 2],
            [tell("info"), *[heard("message")] * 2],
            "sent no",
        ),
        "stale": ([tell("info")], [heard("message")], "sent no"),
    }
    for key, true, false in (
        ("instructions", ["Toolboxes", "good"], "bad"),
        ("toolboxes", ["good-one"], ["good"]),
        ("server_info", {"name": "obliging"}, {"name": "other"}),
        ("capabilities", {"tools": {}}, {"completions": {}}),
    ):
        pairs[key] = both({}, {key: true}, {key: false}, "toolbox" if key == "toolboxes" else key)
    logging = {"steps": [{"call": "log", "args": {"text": "hark"}}], "expect": {"stderr": "hark"}}
    pairs["stderr"] = logging, {"expect": {"stderr": "hark"}}, "stderr does not contain"

    check_both_ways(project, pairs, reuse=True)


def test_saved_values_keep_their_type_and_are_never_patterns(project):
    def saving(value):
        return {**say({"v": [value]}), "save": {"v": "json.v[0]"}}

    pairs = {
        "typed": ([saving(7), say([7], json=["${v}"])], [say(["7"], json=["${v}"])], "json differs"),
        "in text": ([say("${v}.", text="7."), say("7", text="${v}")], [say("8", text="${v}")], "text differs"),
        "literal": ([saving("<any>"), say("<any>", text="${v}")], [say("x", text="${v}")], "text differs"),
        "nested": ([saving(["<any>"]), say(["<any>"], json="${v}")], [say([1], json="${v}")], "json differs"),
        "regex": ([saving("a.c"), say("a.c", matches="^${v}")], [say("abc", matches="^${v}")], "does not match"),
        "absent": (saving(1), {**say({"a": 1}), "save": {"v": "json.b"}}, "cannot save json.b"),
        "default": (say("${NO_SUCH:-d}", text="d"), say("$${v}", text="${v}"), "text differs"),
    }
    check_both_ways(project, pairs, reuse=True)


def test_a_variable_that_is_unset_or_empty_is_an_error_with_its_line(project):
    write_tests(project, {"unset": say("${NO_SUCH}"), "empty": say("x", contains="${EMPTY}")}, reuse=True)

    run = project.assay("run", env={"EMPTY": ""})

    assert run.statuses == {"t/unset": "error", "t/empty": "error"}
    line = next(n for n, text in enumerate(project.lines("t.mcp.json"), 1) if '"call"' in text) - 1
    assert run.case("t/unset")["reason"].startswith(f"t.mcp.json:{line}: call say: ${{NO_SUCH}} is not set")


def test_scripted_answers(project):
    def ask(method, **expect):
        form = {"message": "name?", "requestedSchema": {"type": "object", "properties": {}}}
        step = {"call": "ask", "args": {"method": method, "params": form | {"messages": [], "maxTokens": 1}}}
        return step | ({"expect": {"json": expect, "subset": True}} if expect else {})

    def scripted(*steps, **client):
        return {"client": client, "steps": steps}

    def asked(message):
        return {"asked": "elicitation", "params": {"message": message}, "timeout": 100}

    elicit, sample, decline = "elicitation/create", "sampling/createMessage", {"action": "decline"}
    pairs = {
        "in order": (
            scripted(
                ask(elicit, action="accept", content={"a": 1}), ask(elicit, **decline), elicitation=[{"a": 1}, decline]
            ),
            scripted(ask(elicit), ask(elicit), elicitation=decline),
            "request number 2 has no scripted answer",
        ),
        "left over": (
            scripted(ask(sample, content={"text": "yes"}), sampling="yes"),
            scripted(ask(sample), sampling=["yes", "no"]),
            "only 1 of the 2 scripted sampling answers",
        ),
        "unscripted": (
            scripted(ask("roots/list", roots=[{"uri": (project / "a b").as_uri()}]), roots=["a b"]),
            ask("roots/list"),
            "did not declare (a test declares it with `client.roots`)",
        ),
        "asked": (*(scripted(ask(elicit), asked(m), elicitation=decline) for m in ("name?", "age?")), "other params"),
    }
    check_both_ways(project, pairs, client={"sampling": "for any test that wants it"})


def test_workbench_steps_and_configs(project):
    def configured(*steps, broken=False, **more):
        toolboxes = {"t": {"x": "${PASSES_THROUGH}"}} | ({"u": {}} if broken else {})
        return {"config": {"toolboxes": toolboxes}, **more} | ({"steps": steps} if steps else {})

    def tool(**other):
        return {"toolbox": "t", "server": "s", "name": "say", **other}

    def raw(pattern, **more):
        return {"config_text": "{", "errorPattern": pattern, **more}

    use = {"use_tool": tool(), "args": {"text": "plain"}, "expect": {"text": "plain"}}
    pairs = {
        "opens all": (configured(), configured(broken=True), "open_toolbox u: expected success"),
        "on open": (*(configured(broken=True, errorPattern=p) for p in ("conn.ct", "^conn")), "does not match"),
        "no error": (raw("Invalid J"), configured(errorPattern="."), "no toolbox failed to open"),
        "on start": (raw("JSON in c.nfig"), raw("must have"), "stderr does not match"),
        "steps lost": (raw("JSON", steps=[{"open_toolbox": "t"}]), raw("JSON", steps=[use]), "could not be checked"),
        "startup": (
            *({"config_text": text, "expect": {"startup_error": "Invalid"}} for text in ("{", '{"toolboxes": {}}')),
            "but the server started",
        ),
        "exit code": (*(raw("JSON", expect={"exit_code": code}) for code in (1, 2)), "exit_code differs"),
        "use": (
            configured({"open_toolbox": "t", "expect": {"count": 2}}, use),
            configured({"use_tool": tool(name="x")}),
            "no tool",
        ),
        "exists": (*(configured({"tool_exists": tool(server=server)}) for server in "sz"), "no such tool"),
        "schema": (
            *(
                configured({"expected_schema": tool(inputSchema={"type": t}, annotations=None)})
                for t in ("object", "x")
            ),
            "inputSchema differs",
        ),
    }
    check_both_ways(project, pairs)
