import json
import random
import subprocess
import sys
from itertools import permutations, product

import pytest
from hypothesis import given, settings, strategies as st

import assay.compare.text
from assay.compare import matcher
from assay.compare.matcher import Rules, compare, compare_sequences, matches
from assay.compare.rules import Patterns
from assay.compare.text import compare_whitespace_normalised, fuzzy_score
from assay.compare.update import updated_json
from assay.files.json_text import parse_json
from assay.model.problems import AssayError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
UUID = "123e4567-e89b-12d3-a456-426614174000"
EXACT, UNORDERED = Rules(), Rules(unordered=True)


def row(text):
    return parse_json(text, "test")


def verdict(expected, actual, rules=EXACT):
    matched = matches(expected, actual, rules)
    assert matched == (compare(expected, actual, rules).total == 0)
    return matched


def values_of(*scalars):
    return st.recursive(
        st.sampled_from(scalars),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=6,
    )


LITERALS = (None, True, 0, 1, 1.5, 2, "a", 'b",\n')
any_rules = st.builds(Rules, tolerance=st.sampled_from([0, 0.5]), unordered=st.booleans(), subset=st.booleans())


@pytest.mark.parametrize(
    ("pair", "same"),
    [
        ("1 1.0", True),
        ("100 1e2", True),
        ("-0 0", True),
        ("0.1 0.10000000000000000001", True),
        ("9007199254740993 9007199254740992", False),
        ("9007199254740993.0 9007199254740992e0", False),
        ("9007199254740993 900719925474099.30e1", True),
        ("9007199254740992.5 9007199254740992", True),
        ("1e400 1e401", False),
        pytest.param(f"1e5000 1{'0' * 5000}", True, id="long integer"),
        pytest.param(f"{'1' * 400}.5 {'2' * 400}.5", False, id="past the doubles"),
        pytest.param(f"10e{'9' * 5000} 1e1{'0' * 5000}", True, id="long exponent"),
        pytest.param(f"1e{'9' * 5000} 1e{'9' * 4999}8", False, id="other long exponent"),
        ("1 true", False),
        ("false 0", False),
        ('1 "1"', False),
        ("[] {}", False),
        ('{"a":null} {}', False),
        ("[1,2] [2,1]", False),
        ('"é" "e\\u0301"', False),
    ],
)
def test_literals(pair, same):
    first, second = row(pair)
    assert verdict(first, second) == verdict(second, first) == same
    assert verdict([first, *"abcde"], [*"abcde", second], UNORDERED) == (same or pair == "[1,2] [2,1]")


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("<uuid>", UUID, [UUID + "\n", UUID.upper(), "<uuid>", 1]),
        ("<timestamp>", "2024-13-01T00:00:00!", ["2024-01-01 00:00:00", "\u0662024-01-01T00:00:00"]),
        ("<number>", 1.5, [True, "1"]),
        ("<string>", "", [None]),
        ("<boolean>", False, [0]),
        ("<null>", None, [False]),
        ("<b>", "<b>", ["b"]),
    ],
)
def test_built_in_patterns(pattern, good, bad):
    assert verdict(pattern, good)
    assert not any(verdict(pattern, value) for value in bad)


def test_any_needs_its_key_and_patterns_can_be_off():
    assert verdict({"a": "<any>"}, {"a": None})
    assert not verdict({"a": "<any>"}, {})
    assert not verdict("<any>", 1, Rules(patterns=None))


@pytest.mark.parametrize(
    ("source", "good", "bad"),
    [
        ("[[:digit:]]{2}", "a12b", 12),
        (r"\A\h+[\h-]\z", "fA-", "fA-\n"),
        (r"^\H\Z", "g\n", "f"),
        (r"(?<c>.)\k<c>", "aa", "ab"),
        (r"\\h\x{e9}\p{Lu}\Q.\E", "\\héA.", "\\héAx"),
        ("^a{e}$", "a{e}", "b"),
    ],
)
def test_custom_patterns(source, good, bad):
    rules = Rules(Patterns({"v4": source, "null": source}))
    assert verdict("<v4>", good, rules)
    assert not verdict("<v4>", bad, rules)
    assert not verdict("<null>", good, rules)


def test_a_bad_regular_expression_is_named():
    with pytest.raises(AssayError, match="<broken>"):
        Patterns({"broken": "("})


@pytest.mark.parametrize(
    ("pair", "rules", "same"),
    [
        ("1 1.1", Rules(tolerance=0.1), True),
        ("1 1.1000001", Rules(tolerance=0.1), False),
        ("1 true", Rules(tolerance=9), False),
        ("9007199254740993 9007199254740992", Rules(tolerance=0.5), False),
        ("-100 -110", Rules(relative_tolerance=0.1), True),
        ("100 111", Rules(relative_tolerance=0.1), False),
        ("1e99999999999999999999 1", Rules(relative_tolerance=0.1), False),
        ('[{"a":{}}] [{"a":{"b":1},"c":2}]', Rules(subset=True), True),
        ("[1] [1,2]", Rules(subset=True, unordered=True), False),
        ('["<string>","a"] ["a","b"]', UNORDERED, True),
        ("[1,1,2] [1,2,2]", UNORDERED, False),
    ],
)
def test_opt_ins(pair, rules, same):
    assert verdict(*row(pair), rules) == same


def test_other_types_match_only_their_own():
    class Int64(int):
        pass

    assert verdict([Int64(1), b"x"], [Int64(1), b"x"])
    assert compare([Int64(1), 1, b"x"], [1, Int64(1), b"y"], EXACT).total == 3


def test_differences_have_unambiguous_paths():
    found = compare({"a": [{"b": 1}, 2], "a.b": 1}, {"a": [{"b": "1"}], "$": None}, EXACT).differences
    assert [(each.path, each.expected, each.actual) for each in found] == [
        ("a[0].b", "1", '"1"'),
        ("a[1]", "2", None),
        ('["a.b"]', "1", None),
        ('["$"]', None, "null"),
    ]


def test_differences_are_bounded_and_show_the_place():
    text = "\0" * 100_000
    result = compare([text + "x" + text, {text: 1}, *range(98)], [text + "y" + text, {}, *[[text]] * 98], EXACT)
    assert (result.total, len(result.differences)) == (100, 50)
    assert "x" in json.loads(result.differences[0].expected)
    assert "y" in json.loads(result.differences[0].actual)
    assert len(result.differences[1].path) < 500
    assert len(result.differences[2].actual) <= 400
    assert json.loads(result.differences[2].actual).endswith("…")


@pytest.mark.parametrize(
    ("expected", "actual", "places"),
    [
        ([1, 2, 3], [0, 1, 2, 3], [("[0]", None, "0")]),
        ([1, 2, "<number>"], [1, 3], [("[1]", "2", None)]),
        ([1, 1], [1, 1, 1], [("[2]", None, "1")]),
        ([1, 2, 9], [1, 3, 4, 9], [("[1]", "2", "3"), ("[2]", None, "4")]),
    ],
)
def test_an_inserted_or_lost_item_does_not_shift_the_rest(expected, actual, places):
    assert [(one.path, one.expected, one.actual) for one in compare(expected, actual, EXACT).differences] == places


@pytest.mark.parametrize(
    ("expected", "actual", "note"),
    [
        ("a\n" * 500 + "b", "a\n" * 500 + "c", "they part at character 1,001, in line 501"),
        ("caf\xe9", "cafe\u0301", "they look alike, but character 4 is U+0065, not U+00E9"),
        ("a b", "a\xa0b", "they look alike, but character 2 is U+00A0, not U+0020"),
        ("caf\xe9", "cafe", ""),
    ],
)
def test_a_note_says_what_two_strings_do_not_show(expected, actual, note):
    assert [one.note for one in compare(expected, actual, EXACT).differences] == [note]


def test_sequences_are_ordered_and_are_not_arrays():
    assert compare_sequences([1, "<any>"], [1, 2], EXACT).total == 0
    assert compare_sequences([1, "<any>"], [1], EXACT).total == 1
    assert compare_sequences([[1, 2]], [1, 2], EXACT).total == 2
    assert [each.path for each in compare_sequences([1, 2], [2, 1], UNORDERED).differences] == ["#1", "#2"]


def naive(expected, actual, rules):
    if type(expected) is type(actual) is list:
        return len(expected) == len(actual) and any(
            all(naive(*pair, rules) for pair in zip(expected, order, strict=True)) for order in permutations(actual)
        )
    if type(expected) is type(actual) is dict:
        keys_agree = expected.keys() <= actual.keys() if rules.subset else expected.keys() == actual.keys()
        return keys_agree and all(naive(expected[key], actual[key], rules) for key in expected)
    return matches(expected, actual, rules)


def blurred(value, dice):
    if dice.random() < 0.2:
        return dice.choice(["<any>", "<number>", "<string>", 1, 1.5])
    if type(value) is dict:
        return {key: blurred(child, dice) for key, child in value.items() if dice.random() < 0.9}
    if type(value) is list:
        return [blurred(child, dice) for child in dice.sample(value, len(value))]
    return value


@seeded
@given(st.lists(values_of(*LITERALS), min_size=3, max_size=7), any_rules, st.integers(0, 1000))
def test_unordered_pairing_is_as_large_as_any_order_allows(actual, rules, seed):
    rules = Rules(tolerance=rules.tolerance, subset=rules.subset, unordered=True)
    dice = random.Random(seed)
    expected = [blurred(item, dice) for item in dice.sample(actual, len(actual))]
    fits = [[naive(wanted, got, rules) for got in actual] for wanted in expected]
    most = max(sum(map(list.__getitem__, fits, order)) for order in permutations(range(len(actual))))
    pairs = matcher.Judge(rules).pair(expected, actual)
    assert all(fits[index][other] for index, other in pairs.items())
    assert len(set(pairs.values())) == len(pairs) == most
    assert verdict(expected, actual, rules) == (most == len(actual))


FLAGS = list(product([True, False], repeat=11))
SHAPES = {
    "records": (lambda n: {"id": n, "at": "<uuid>"}, lambda n: {"id": n, "at": UUID}),
    "rows": (lambda n: [n, "<uuid>"], lambda n: [UUID, n]),
    "own keys": (lambda n: {str(n): "<any>"}, lambda n: {str(n): 1}),
    "flags": (lambda n: dict(zip("abcdefghijk", FLAGS[n], strict=True)),) * 2,
    "rivals": (lambda n: "<any>" if n % 2 else "<string>", lambda n: n if n % 2 else str(n)),
}


@pytest.mark.parametrize("tolerance", [0, 0.01])
@pytest.mark.parametrize("shape", SHAPES)
def test_real_unordered_data_needs_only_steps_in_proportion(monkeypatch, shape, tolerance):
    monkeypatch.setattr(matcher, "BASE_STEPS", 0)
    expected, actual = ([make(n) for n in range(len(FLAGS))] for make in SHAPES[shape])
    random.Random(1).shuffle(actual)
    rules = Rules(unordered=True, tolerance=tolerance)
    assert matches(expected, actual, rules)
    assert not matches([*expected, "<string>"], [*actual, None], rules)


def test_unordered_gives_up_rather_than_guess(monkeypatch):
    monkeypatch.setattr(matcher, "BASE_STEPS", 1000)
    with pytest.raises(AssayError, match="look alike"):
        matches([*range(300), "x"], ["x", *range(300)], Rules(tolerance=100, unordered=True))


def test_deep_unordered_arrays_are_not_exponential():
    expected, actual = row("[" * 60 + "1" + ",0]" * 60 + "[" * 60 + "2" + ",0]" * 60)
    assert compare(expected, actual, UNORDERED).total == 1


def test_whitespace_is_normalised_but_not_removed():
    assert compare_whitespace_normalised(' {"a":\r\n\t"b  c"}\n', '{"a": "b c"}').total == 0
    assert compare_whitespace_normalised('{"a": 1}', '{"a":1}').total == 1
    assert compare_whitespace_normalised('"a b"', '"a\u00a0b"').total == 1


def test_fuzzy_scores():
    assert fuzzy_score([{"a": "<uuid>"}], [{"a": UUID}], EXACT, 0.9) == 1
    assert fuzzy_score(["abcdefg😀"], ["abcdefgh"], EXACT, 0.9) == 0.9
    assert fuzzy_score([{"b": "<any>", "a": 1}], [{"a": 2, "b": 3}], EXACT, 0.9) == 12 / 13
    assert fuzzy_score([[1, {"a": 2}]], [[{"a": 2, "b": 0}, 3]], Rules(unordered=True, subset=True), 1) == 10 / 11
    assert fuzzy_score(["<uuid>"], ["<uuid>"], EXACT, 1) < 1


def test_a_bounded_fuzzy_score_is_on_the_right_side_or_an_error(monkeypatch):
    dice = random.Random(1)
    first, second = (["".join(dice.choices("abcd", k=2000))] for _ in range(2))
    exact = fuzzy_score(first, second, EXACT, 0.5)
    monkeypatch.setattr(assay.compare.text, "MAX_CELLS", 500_000)
    assert 0.1 <= fuzzy_score(first, second, EXACT, 0.1) <= exact
    assert exact <= fuzzy_score(first, second, EXACT, 0.95) < 0.95
    with pytest.raises(AssayError, match="lies between"):
        fuzzy_score(first, second, EXACT, exact)


@pytest.mark.parametrize(
    ("old", "actual", "rules", "new"),
    [
        (None, '{"a":[1.50]}', EXACT, '{\n  "a": [\n    1.50\n  ]\n}\n'),
        (
            '{\r\n\t"id": "<number>",\r\n\t"gone": 0,\r\n\t"xs": [1.0, 2]\r\n}',
            '{"new":{"k":1},"xs":[1,2,3],"id":7}',
            EXACT,
            '{\r\n\t"id": "<number>",\r\n\t"xs": [1.0, 2, 3],\r\n\t"new": {\r\n\t\t"k": 1\r\n\t}\r\n}',
        ),
        ('{"a":1}\n', '{"a":1,"b":[1,2]}', EXACT, '{"a":1,"b":[1,2]}\n'),
        ('{"a": 1}', '{"a":1,"b":[1,2]}', EXACT, '{"a": 1, "b": [1, 2]}'),
        ('{"a": 1, "b": 1}', '{"a":1.1,"b":5,"c":0}', Rules(tolerance=0.2, subset=True), '{"a": 1, "b": 5}'),
        ('[1, "<string>", 2]', '[3,"x",1]', UNORDERED, '[1, "<string>", 3]'),
        ('{"r":{"sum":3}}', '{"r":{"error":1}}', Rules(subset=True), '{"r":{"error":1}}'),
        ("{}{}", "1 2 3", EXACT, "1\n2\n3"),
        ('["<string>"]', '["<uuid>"]', EXACT, '["<string>"]'),
    ],
)
def test_an_update_keeps_the_authors_text(old, actual, rules, new):
    assert updated_json(old, row(actual), rules) == new


ANN, BOB = {"name": "ann", "rank": 1, "id": "<number>"}, {"name": "bob", "rank": 2, "at": "<string>"}
NEW_ANN, NEW_BOB, CAT = ANN | {"id": 7}, BOB | {"at": "noon"}, {"name": "cat", "rank": 1, "id": 9}


@pytest.mark.parametrize(
    ("old", "actual", "new"),
    [
        ([ANN, BOB], [CAT, NEW_ANN, NEW_BOB], [CAT, ANN, BOB]),
        ([ANN, BOB], [NEW_BOB], [BOB]),
        ([ANN, BOB], [NEW_BOB, NEW_ANN], [BOB, ANN]),
        ([ANN, BOB], [CAT, NEW_ANN | {"rank": 2}], [CAT, ANN | {"rank": 2}]),
        ([BOB, ANN], [NEW_BOB, {"id": 8}, 1], [BOB, {"id": "<number>"}, 1]),
        (["<string>", "<number>"], [None, "x", 1], [None, "<string>", "<number>"]),
        (["<number>", 5], [5], [5]),
    ],
)
def test_patterns_stay_with_their_items_when_an_array_changes(old, actual, new):
    assert json.loads(updated_json(json.dumps(old, indent=2), [actual], EXACT)) == new


def test_any_string_can_be_recorded():
    dice = random.Random(18)
    words = ["<", ">", "<literal ", "<any>", "<array>", "<array:1>", "<object>", "<mine>", "any", "\n", '"', "\udcff"]
    rules = Rules(Patterns({"mine": "."}))
    for _ in range(1000):
        text, other = ("".join(dice.choices(words, k=dice.randrange(4))) for _ in range(2))
        old = dice.choice([None, "{}", '{"a": [0]}', '{"a": ["<uuid>", 1]}'])
        recorded = row(updated_json(old, [{"a": [text]}], rules))
        for actual in (text, other, [1], {}, text[9:-1]):
            assert (compare_sequences(recorded, [{"a": [actual]}], rules).total == 0) == (actual == text)


def test_patterns_for_containers():
    values = [[], [1, 2], {}, {"a": 1, "b": 2}, "ab", "<array>", None]
    accepted = {
        pattern: [value for value in values if verdict(pattern, value)]
        for pattern in ("<array>", "<array:0>", "<array:2>", "<array:x>", "<object>", "<literal <array>>")
    }
    assert list(accepted.values()) == [values[:2], [[]], [[1, 2]], [], values[2:4], ["<array>"]]


def test_a_custom_pattern_may_be_named_like_a_container():
    rules = Rules(Patterns({"array": "^a", "object": "^o"}))
    assert verdict(["<array>", "<object>"], ["a", "o"], rules)
    assert not verdict("<array>", [], rules)


@seeded
@given(
    st.lists(values_of(*LITERALS, "<any>", "<number>"), min_size=1, max_size=2),
    st.lists(values_of(*LITERALS), min_size=1, max_size=2),
    any_rules,
    st.sampled_from([None, 0, 4, "\t"]),
)
def test_an_update_matches_and_a_second_changes_nothing(old, actual, rules, indent):
    text = updated_json("\n".join(json.dumps(value, indent=indent) for value in old), actual, rules)
    assert compare_sequences(row(text), actual, rules).total == 0
    assert updated_json(text, actual, rules) == text


def test_heavy_libraries_are_not_loaded_for_a_plain_comparison():
    program = (
        "import sys; before = set(sys.modules);"
        "from assay.compare import matcher, text, update; import assay.files.writing;"
        "matcher.compare([1.5], [2.5], matcher.Rules());"
        "print({'regex', 'rapidfuzz', 'decimal', 'tempfile', 'pathlib'} & (set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
