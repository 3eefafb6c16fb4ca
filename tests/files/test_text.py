import os

import pytest

from assay.files.text import decode, encode_like, read_bytes, read_text
from assay.model.problems import AssayError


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
