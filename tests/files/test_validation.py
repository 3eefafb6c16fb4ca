import json

import pytest

from assay.files.validation import COUNT, TEXT, ListOf, Record, read_document, validate
from assay.model.problems import AssayError

CASE = Record("a case", {"name": TEXT, "tries": COUNT}, required=["name"])
FILE = Record("a file", {"cases": ListOf(CASE)}, other_keys=True)
NOT_WHOLE = "must be a whole number from 0 up, not a decimal number"


@pytest.mark.parametrize(
    ("case", "plain", "located"),
    [
        ({"name": 1.5}, "`cases[1].name` must be text, not a number", "8: `name` must be text, not a number"),
        ({"name": "b", "tries": True}, "`cases[1].tries` must be a whole number", "9: `tries` must be a whole number"),
        ({"tries": 2.0, "name": "b"}, f"`cases[1].tries` {NOT_WHOLE}", f"8: `tries` {NOT_WHOLE}"),
        ({"nmae": "b"}, "`cases[1].nmae` is not valid: unknown key 'nmae'", "8: unknown key 'nmae' in a case"),
        ({"tries": 1}, "`cases[1]` is not valid: a case must have `name`", "7: a case must have `name`"),
        ("b", "`cases[1]` must be a mapping, not text", "7: item 2 of this list must be a mapping"),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_a_wrong_shape_is_placed_by_its_line_or_else_by_its_keys(tmp_path, name, case, plain, located):
    good = {"unknown": None, "cases": [{"name": "a"}]}
    bad = {**good, "cases": [*good["cases"], case]}
    (tmp_path / name).write_text(json.dumps(bad, indent=1))

    validate(good, FILE, name)
    with pytest.raises(AssayError) as in_plain_data:
        validate(bad, FILE, name)
    with pytest.raises(AssayError) as in_a_file:
        validate(read_document(str(tmp_path / name), name), FILE, name)

    assert f"{name}: {plain}" in str(in_plain_data.value)
    assert f"{name}:{located}" in str(in_a_file.value)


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
