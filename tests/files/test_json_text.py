import json
import pickle

import pytest
from hypothesis import given, settings, strategies as st

from assay.files.json_text import MAX_DEPTH, Number, dump_json, parse_json
from assay.files.located import spans_of
from assay.model.problems import AssayError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def problem_of(function, *arguments):
    with pytest.raises(AssayError) as caught:
        function(*arguments)
    assert caught.value.problem.path == "shown"
    assert caught.value.problem.help
    return caught.value.problem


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


def written(text, span):
    """The value that a span and its children stand for."""
    if text[span.start] == "{":
        assert all(json.loads(text[child.lead : child.key_end]) == child.key for child in span.children)
        return {child.key: written(text, child) for child in span.children}
    if text[span.start] == "[":
        return [written(text, child) for child in span.children]
    return json.loads(text[span.start : span.end])


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text('"\\[]{},:é a'),
        lambda inner: st.lists(inner) | st.dictionaries(st.text('"\\{:a'), inner),
        max_leaves=12,
    )
)
def test_spans_stand_where_the_values_do(value):
    text = json.dumps([value, value], indent=1)

    [deep], [shallow] = spans_of(text), spans_of(text, depth=1)

    assert written(text, deep) == [value, value]
    assert [json.loads(text[child.start : child.end]) for child in shallow.children] == [value, value]
    assert not any(child.children for child in shallow.children)
