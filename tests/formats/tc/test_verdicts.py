"""How a runner is called, and what its answer counts as."""

import json

from harness import ABSENT

# Each scenario's `do` file says how the runner behaves.
SCRIPTED = '. "$TC_DATA_DIR/do"'


def scripted(project, suite, bodies, expected=None):
    project.suite(suite, SCRIPTED, {name: ({}, {} if expected is None else expected) for name in bodies})
    for name, body in bodies.items():
        project.write(f"{suite}/data/{name}/do", body)


def test_the_runner_gets_its_input_twice_in_the_callers_folder(project):
    body = """printf '["%s", %s, "%s", %s, "%s", "%s", "%s", "%s", "%s", "%s"]' \
        "$0" $# "$1" "$(cat)" "$(pwd -P)" "$INHERITED" "$TC_SUITE_PATH" "$TC_SCENARIO" "$TC_DATA_DIR" "$TC_ROOT" """
    suite, name = project / "sub/my suite", "é $(x) 'q'"
    data = f"{suite}/data/{name}"
    told = [f"{suite}/run", 1, f"{data}/input.json", {"n": 1}, str(suite.parent), "yes", str(suite), name, data]
    project.suite("sub/my suite", body, {name: ({"n": 1}, [*told, str(project.root)])})
    project.write("assay.toml", "")

    run = project.assay("run", cwd="sub", env={"INHERITED": "yes"})

    assert (run.exit_code, run.statuses) == (0, {f"sub/my suite/{name}": "pass"})


def test_every_way_that_a_runner_can_end(project):
    endings = {
        "stderr": ("echo noise >&2; echo {}", "pass", ""),
        "bom": (r"printf '\357\273\277{\r\n}\r\n'", "pass", ""),
        "differs": ("echo '{\"a\": 1}'", "fail", "1 place"),
        "two-values": ("echo {} {}", "fail", "differs"),
        "exit-3": ("echo {}; exit 3", "error", "status 3"),
        "exit-3-in-prose": ("echo oops; exit 3", "error", "status 3"),
        "signal": ("echo {}; kill -SEGV $$", "error", "SIGSEGV"),
        "exit-124": ("echo {}; exit 124", "timeout", "124"),
        "silent": ("true", "error", "empty"),
        "prose": ("echo why >&2; echo Hello there", "error", "Hello there"),
        "prose-after": ("echo {}; echo done", "error", "line 2"),
        "nan": ("echo NaN", "error", "NaN"),
        "infinity": ("echo '[Infinity]'", "error", "Infinity"),
        "leading-zero": ("echo 01", "error", "leading zero"),
        "bad-utf8": (r"""printf '"\377"'""", "error", "UTF-8"),
        "rewrites-expected": ('echo 1 | tee "$TC_DATA_DIR/expected.json"', "fail", "differs"),
    }
    scripted(project, "s", {name: body for name, (body, _, _) in endings.items()})

    run = project.assay("run")

    assert run.statuses == {f"s/{name}": status for name, (_, status, _) in endings.items()}
    assert [name for name, (_, _, said) in endings.items() if said not in run.case(f"s/{name}")["reason"]] == []
    assert run.case("s/prose")["stderr"] == "why\n"
    assert (run.exit_code, run.report["run"]["status"]) == (1, "failure")


def test_a_bad_scenario_names_its_file_line_and_cause_and_the_others_run(project):
    deep = b"[" * 513 + b"]" * 513
    faults = {
        "no-input": (ABSENT, {}, "input.json", "is missing"),
        "no-expected": ({}, ABSENT, "expected.json", "is missing"),
        "comma": (b'{\n"a": 1,\n}', {}, "input.json:2", "trailing comma"),
        "quotes": ({}, b"\n\n{'a': 1}", "expected.json:3", "single quotes"),
        "empty": (b"", b"", "input.json:1", "empty"),
        "latin1": (b'\n"caf\xe9"', {}, "input.json:2", "UTF-8"),
        "deep": (deep, deep, "input.json:1", "512"),
        "huge": ({}, {}, "input.json", "256"),
    }
    scenarios = {name: fault[:2] for name, fault in faults.items()}
    project.suite("s", scenarios={**scenarios, "good": (deep[1:-1], deep[1:-1])})
    with open(project / "s/data/huge/input.json", "wb") as file:
        file.truncate(257 << 20)

    run, lint = project.assay("run"), project.assay("lint")

    assert run.statuses == {"s/good": "pass", **{f"s/{name}": "error" for name in faults}}
    assert (run.exit_code, lint.exit_code) == (1, 2)
    for name, (_, _, place, cause) in faults.items():
        assert f"s/data/{name}/{place}" in run.case(f"s/{name}")["reason"]
        assert cause in run.case(f"s/{name}")["reason"]
        assert f"s/data/{name}/{place}" in lint.stderr


def test_files_saved_on_windows_read_like_clean_ones(project):
    text = '{\r\n"a": "é"\r\n}\r\n'
    encodings = ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")
    body = 'd=$(dirname "$1"); cat "$d/beside" "$d/../common" "$d/../../top" && cmp "$1" clean >&2 && cmp - clean'
    project.suite("s", body, {name: (text.encode(name), '1 2\r\n"é"'.encode(name)) for name in encodings})
    project.write("clean", text.replace("\r", "").encode())
    for name in encodings:
        project.write(f"s/data/{name}/beside", "1\n")
    project.write("s/data/common", "2\n")
    project.write("s/top", '"é"')

    assert project.assay("run").statuses == {f"s/{name}": "pass" for name in encodings}
    assert (project / "s/data/utf-16/input.json").read_bytes() == text.encode("utf-16")


def test_semantic_json_and_its_patterns(project):
    uuid = "550e8400-e29b-11d4-a716-446655440000"
    alike = [
        (b'{"b": 1, "a": "\\u0041"}', {"a": "A", "b": 1}),
        (b"[1.0, 1e2, -0, 0.10]", [1, 100, 0, 0.1]),
        (b"1 2", b'1\n"<number>"'),
        (uuid, "<uuid>"),
        (["2026-99-01T00:00:00 and on"], ["<timestamp>"]),
        ([1.5, "", False, None, None, {}], ["<number>", "<string>", "<boolean>", "<null>", "<any>", "<any>"]),
        (["<b>x</b>", "<nope>", 1], ["<b>x</b>", "<nope>", "<any>"]),
        (["at 10.0.0.1:80", "abc"], ["<ipv4>", "<word>"]),
    ]
    unlike = [
        ({"a": 1, "b": 1}, {"a": 1}),
        ({}, {"a": None}),
        ({}, {"a": "<any>"}),
        ([1, 2], [2, 1]),
        ([1, 1], [1]),
        (True, 1),
        ("1", 1),
        ("e\u0301", "\u00e9"),
        (9007199254740993, 9007199254740992),
        (0.30000000000000004, 0.3),
        (b"1 2", b'"<number>" 3'),
        (b"1 2", [1, 2]),
        (uuid.upper(), "<uuid>"),
        ("2026-01-01 00:00:00", "<timestamp>"),
        ("2026-01-01", "<timestamp>"),
        (True, "<number>"),
        ("id 1", "id <number>"),
        ({"k": 1}, {"<string>": 1}),
        ("x", "<nope>"),
        ("ab1", "<word>"),
        (1, "<digit>"),
        ("x", "<uuid>"),
    ]
    project.suite("pass", scenarios={str(n): pair for n, pair in enumerate(alike)})
    project.suite("fail", scenarios={str(n): pair for n, pair in enumerate(unlike)})
    patterns = "ipv4:(\\d+\\.){3}\\d+:80\nword:^[[:alpha:]]+$\ndigit:[0-9]"

    run = project.assay("run", "--env", f"TC_CUSTOM_PATTERNS={patterns}")

    assert len(run.statuses) == len(alike) + len(unlike)
    assert {name: status for name, status in run.statuses.items() if not name.startswith(status)} == {}


def test_other_modes_and_opt_ins(project):
    prose, wrapped = "the quick brown fox jumps over the lazy dog", {"status": "pass", "output": {"a": 1}}
    settings = {
        "comparison=whitespace_norm": (
            [(b' {"a":\n\t"x  y"}\n', b'{"a": "x y"}')],
            [(b'{"a":1}', b'{"a": 1}'), (b'{"a":1,"b":1}', b'{"b":1,"a":1}'), (1, "<number>")],
        ),
        "comparison=fuzzy": ([(prose + "s", prose), ([prose, "ab"], ["<string>", "ac"])], [("fox", prose)]),
        "comparison=fuzzy\nfuzzy_threshold=0.75": ([("ab", "ac")], [("a", "b")]),
        "float_tolerance=0.1": ([(1.1, 1)], [(1.11, 1)]),
        "relative_tolerance=0.01": ([(1009, 1000)], [(1011, 1000)]),
        "unordered_arrays=true": ([(["a", "b"], ["<string>", "a"])], [([1, 1], [1, 2])]),
        "subset=true": ([({"a": 1, "b": 1}, {"a": 1})], [({}, {"a": 1})]),
        "unwrap=true": ([(wrapped, {"a": 1})], [(wrapped, wrapped), ({**wrapped, "status": "fail"}, {"a": 1})]),
        "unwrap=false": ([(wrapped, wrapped)], [(wrapped, {"a": 1})]),
    }
    wanted = {}
    for number, (config, sides) in enumerate(settings.items()):
        for status, pairs in zip(("pass", "fail"), sides, strict=True):
            project.suite(f"s{number}", scenarios={f"{status}{n}": p for n, p in enumerate(pairs)}, config=config)
            wanted |= {f"s{number}/{status}{n}": status for n in range(len(pairs))}
    project.suite("prose", "echo words", config="comparison=whitespace_norm")

    assert project.assay("run").statuses == {**wanted, "prose/one": "error"}
    records = [json.loads(line) for line in project.lines("s2/.tc-result")]
    assert [(r["comparison_mode"], round(r["fuzzy_score"], 2)) for r in records] == [("fuzzy", 0.67), ("fuzzy", 0.75)]


def test_update_keeps_what_holds_and_creates_what_is_missing(project):
    old = '{\r\n\t"z": "<number>",\r\n\t"id": "<uuid>",\r\n\t"a": 1.50\r\n}\r\n'
    given = {"a": 1.5, "id": 7, "new": True, "z": 3}
    scenarios = {"changed": (given, old.encode("utf-16")), "missing": ([1], ABSENT), "blank": (2, b"\n")}
    project.suite("s", scenarios={**scenarios, "same": ({"a": 1}, b'{ "a" :1}')})
    project.suite("text", scenarios={"one": (b"[1,  2]", [1])}, config="comparison=whitespace_norm")
    changed, same = project / "s/data/changed/expected.json", project / "s/data/same/expected.json"
    changed.chmod(0o640)
    inodes = changed.stat().st_ino, same.stat().st_ino

    assert project.assay("run", "--update").exit_code == 0

    new = '{\r\n\t"z": "<number>",\r\n\t"id": 7,\r\n\t"a": 1.50,\r\n\t"new": true\r\n}\r\n'
    assert changed.read_bytes() == new.encode("utf-16")
    assert changed.stat().st_mode & 0o777 == 0o640
    assert (changed.stat().st_ino == inodes[0], same.stat().st_ino == inodes[1]) == (False, True)
    assert project.lines("s/data/missing/expected.json") == ["[", "  1", "]"]
    assert project.assay("run").exit_code == 0


def test_update_never_records_a_crash(project):
    bodies = {"exit": "echo 1; exit 1", "signal": "echo 1; kill -9 $$", "prose": "echo hi", "silent": "true"}
    bodies |= {"124": "echo 1; exit 124"}
    scripted(project, "old", bodies)
    scripted(project, "new", {name: bodies[name] for name in ("signal", "silent", "124")}, ABSENT)
    project.suite("slow", "trap 'exit 0' TERM; echo 1; sleep 60 & wait", config="timeout=1")
    project.suite("objects", scenarios={"one": ({"status": "fail", "output": 1}, {})}, config="unwrap=true")
    project.suite("broken", scenarios={"one": (1, b"{mine")})
    before = {path: path.read_bytes() for path in project.root.rglob("expected.json")}

    run = project.assay("run", "--update")

    assert set(run.statuses.values()) == {"error", "timeout", "fail"}
    assert {path: path.read_bytes() for path in project.root.rglob("expected.json")} == before


def test_a_time_in_another_notation_is_told_the_right_one(project):
    project.write("t/data/x.cases.jsonl", '{"name": "a", "input": "2026-01-01 00:00:00", "expected": "<timestamp>"}')
    project.script("t/run", "cat")

    assert "begins like 2026-01-31T09:30:00" in project.assay("run").stdout
