import json
import os
import pickle
import stat
import subprocess
import sys

import pytest
from hypothesis import given, settings, strategies as st

from assay.files.json_text import MAX_DEPTH, Number, dump_json, parse_json
from assay.files.text import decode, encode_like, read_bytes, read_text
from assay.files.validation import read_document
from assay.files.writing import write_atomically
from assay.model.problems import AssayError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def problem_of(function, *arguments):
    with pytest.raises(AssayError) as caught:
        function(*arguments)
    assert caught.value.problem.path == "shown"
    assert caught.value.problem.help
    return caught.value.problem


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "missing"),
        (lambda path: path.with_name("Input.JSON").touch(), "'Input.JSON'"),
        (lambda path: path.with_name("input.json.txt").touch(), "'input.json.txt'"),
        (lambda path: path.symlink_to("gone"), "points to 'gone'"),
        (lambda path: path.symlink_to(path.name), "leads to no file"),
        (lambda path: path.mkdir(), "a folder"),
        (os.mkfifo, "FIFO"),
        (lambda path: path.symlink_to("/dev/zero"), "a device"),
        (lambda path: path.write_bytes(b"x" * 11), "limit of 10 bytes"),
    ],
)
def test_a_file_that_cannot_be_read_is_explained(tmp_path, make, words):
    make(tmp_path / "input.json")
    assert words in str(problem_of(read_bytes, str(tmp_path / "input.json"), "shown", 10))


def test_a_file_at_the_limit_is_read_with_plain_line_ends(tmp_path):
    (tmp_path / "f").write_bytes(b"a\r\nb\rc\n")
    assert read_text(str(tmp_path / "f"), "shown", 7) == "a\nb\nc\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_is_read_and_kept(codec, mark):
    text = '"中é😀"\r\n'
    data = (mark + text).encode(codec)
    assert decode(data, "shown") == text
    assert encode_like("[1]", data) == (mark + "[1]").encode(codec)


def test_a_stray_nul_in_an_output_is_not_taken_for_utf16(project):
    project.suite("s", r"printf '1\0'", {"one": ({}, 1)})

    case = project.assay("run").case("s/one")

    assert case["status"] == "error"
    assert "NUL" in case["reason"]


@pytest.mark.parametrize(
    "data",
    [
        b"a\r\ncaf\xe9\n",
        b"\xef\xbb\xbfa\r\ncaf\xe9\n",
        "\ufeffa\r\ncaf\udc00\n".encode("utf-16-be", "surrogatepass"),
    ],
)
def test_invalid_bytes_are_located(data):
    problem = problem_of(decode, data, "shown")
    assert (problem.line, problem.column, problem.help) == (2, 4, "save it as UTF-8")


def test_a_tag_in_a_windows_code_page_is_not_read_as_another_tag(project):
    project.suite("s")
    project.write("s/README.md", "**tags**: été".encode("cp1252"))

    run = project.assay("run")

    assert run.exit_code != 0
    assert "save it as UTF-8" in run.stderr + run.stdout


def test_writing_keeps_the_link_and_the_mode(tmp_path):
    real, link = tmp_path / ("r" * 255), tmp_path / "link"
    real.write_text("old")
    real.chmod(0o751)
    link.symlink_to(real.name)
    write_atomically(str(link), iter([b"ne", b"w"]))
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o751)


def test_a_new_file_obeys_the_umask(tmp_path):
    previous = os.umask(0o027)
    try:
        write_atomically(str(tmp_path / "f"), b"x", durable=False)
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "f").stat().st_mode) == 0o640


def test_an_interrupted_write_changes_nothing(tmp_path):
    def chunks():
        yield b"new"
        raise KeyboardInterrupt

    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_atomically(str(tmp_path / "f"), chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f": "old"}


def test_a_failed_write_names_the_users_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/report"):
        write_atomically(str(tmp_path / "absent/report"), b"x")


def test_a_fifo_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "f")
    with open(os.open(tmp_path / "f", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(str(tmp_path / "f"), b"x")
        assert reader.read() == b"x"
    assert (tmp_path / "f").is_fifo()


def test_redirected_standard_output_is_not_replaced(tmp_path):
    program = (
        "from assay.files.writing import write_atomically as write;"
        "print(1, flush=True); write('/dev/stdout', b'2'); print(3)"
    )
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "1\n23\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        (" \n", (1, 1), "empty"),
        ('["NaN",\n NaN]', (2, 2), "NaN is not"),
        ("-Infinity", (1, 1), "-Infinity is not"),
        ("01", (1, 2), "leading zero"),
        ("[01]", (1, 3), "leading zero"),
        ("1-2", (1, 2), "malformed number"),
        ("truefalse", (1, 5), "unexpected 'false'"),
        ("[1,\r\n]", (1, 3), "trailing comma"),
        ('{"a":1,}', (1, 7), "trailing comma"),
        ("{}\n// why", (2, 1), "comment"),
        ("{'a':1}", (1, 2), "single quotes"),
        ("{\u201ca\u201d:1}", (1, 2), "typographic"),
        ("[True]", (1, 2), "write true"),
        ("None", (1, 1), "write null"),
        ("[1,\u00a02]", (1, 4), "non-breaking"),
        ("{}\0", (1, 3), "U+0000"),
        ('{"a": [1', (1, 9), "cut short"),
        ("[tr", (1, 2), "cut short"),
        ('["a', (1, 2), "cut short"),
        ('"a\nb"', (1, 3), "line break"),
        ("{a:1}", (1, 2), "key"),
        pytest.param("[" * 1_000_000, (1, 513), "512 levels", id="a million brackets"),
        pytest.param("[" * 513 + "]" * 513, (1, 513), "512 levels", id="one level too many"),
    ],
)
def test_bad_json_is_located_and_explained(text, place, words):
    problem = problem_of(parse_json, text, "shown")
    assert (problem.line, problem.column) == place
    assert words in str(problem)


def test_values_in_a_row_and_duplicate_keys():
    assert parse_json('1 2\n{"a":1,"a":2}[]"x"', "shown") == [1, 2, {"a": 2}, [], "x"]


@pytest.mark.parametrize(
    "text",
    [
        "[1.50,1E2,-0,-0.0,9007199254740993,1e999999999999999999999]",
        '["é\\ud800\\n"]',
        pytest.param("7" * 1_000_000, id="long integer"),
        pytest.param("[" * MAX_DEPTH + '"[["' + "]" * MAX_DEPTH, id="deepest"),
    ],
)
def test_json_is_written_as_it_was_spelled(text):
    assert dump_json(parse_json(text, "shown")[0]) == text


def test_a_number_keeps_its_spelling_between_processes():
    assert pickle.loads(pickle.dumps(Number("1.50"))).text == "1.50"


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_json_agrees_with_the_standard_library(value):
    text = json.dumps(value, indent="\t", sort_keys=True, ensure_ascii=False)
    assert dump_json(value, indent="\t", sort_keys=True) == text
    assert parse_json(text, "shown") == [value]


@seeded
@given(st.text('[]{}",:\\01-.eu \nNa', max_size=10))
def test_any_text_is_either_parsed_or_explained(text):
    try:
        values = parse_json(text, "shown")
    except AssayError:
        with pytest.raises(json.JSONDecodeError):
            json.loads(text, parse_constant=lambda _: json.loads(""))
    else:
        assert len(values) > 1 or values == [json.loads(text)]


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.json", '{"x": {"k": "{\\"k\\":"},\n "k": [{"k": 1}],\n "\\u006b": 2}', "a.json:3:2"),
        ("a.yaml", "x: {k: 1}\nk: 1\n'k': 2\n", "a.yaml:3:1"),
    ],
)
def test_a_key_that_is_given_twice_is_refused_with_both_its_lines(tmp_path, name, text, place):
    (tmp_path / name).write_text(text)

    with pytest.raises(AssayError, match=f"{place}: the key 'k' is given twice, first on line 2"):
        read_document(str(tmp_path / name), name)


def test_a_yaml_key_may_override_a_merged_one(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {k: 1}\nb: {<<: *a, k: 2}\n")

    assert read_document(str(tmp_path / "a.yaml"), "a.yaml") == {"a": {"k": 1}, "b": {"k": 2}}
