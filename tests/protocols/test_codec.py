"""BSON, Extended JSON, comparing and recording."""

import contextlib
import json
import random
import subprocess
import sys

import bson
import pytest
from bson import json_util

from assay.formats.docdb.comparing import Strictness, compare_replies
from assay.formats.docdb.extjson import canonical_text, compact_text, parse_value
from assay.formats.docdb.files import Case, formatted_suite, read_suite, suite_text
from assay.formats.docdb.recording import SuiteRecorder
from assay.model.problems import AssayError
from assay.model.secrets import Secrets
from assay.protocols.mongo import bson as v
from assay.protocols.mongo.bson import decode, encode

NAMES = ["a", "b", "42", "é", "a.b", "<&>", "{{x}}", "//", '"\\', "\u2028", "😀"]


def value_of(text):
    return parse_value(text, "x.json")


def random_value(chance, depth, names):
    def signed(bits):
        return chance.choice([0, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, chance.getrandbits(bits) - 2 ** (bits - 1)])

    def decimal():
        text = f"{chance.choice('+-')}{chance.randrange(10 ** chance.randint(1, 34))}E{chance.randint(-6176, 6111)}"
        return v.Decimal128(bson.Decimal128(chance.choice([text, text, "-0.0", "NaN", "-Infinity", "0.10"])).bid)

    makers = [
        lambda: v.Double.of(
            chance.choice([-0.0, float("inf"), 5e-324, 1e6, chance.random() * 10 ** chance.randint(-9, 30)])
        ),
        lambda: "".join(chance.choices([*NAMES, "\0", "\n", "/*"], k=chance.randrange(4))),
        lambda: v.Binary(chance.randbytes(chance.randrange(9)), chance.choice([0, 1, 2, 5, 128])),
        lambda: v.ObjectId(chance.randbytes(12)),
        lambda: chance.choice([True, False, None]),
        lambda: v.DateTime(signed(64)),
        lambda: v.Regex(chance.choice(NAMES), chance.choice(["", "i", "imsx"])),
        lambda: v.Int32(signed(32)),
        lambda: v.Timestamp(chance.getrandbits(32), chance.getrandbits(32)),
        lambda: v.Int64(signed(64)),
        decimal,
        lambda: chance.choice([v.MinKey(), v.MaxKey(), v.Code(chance.choice(NAMES))]),
    ]
    if depth:
        makers.append(lambda: v.Code(chance.choice(["", *NAMES]), random_document(chance, depth - 1, names)))
        makers += [lambda: random_document(chance, depth - 1, names)] * 2
        makers += [lambda: [random_value(chance, depth - 1, names) for _ in range(chance.randrange(4))]] * 2
    return chance.choice(makers)()


def random_document(chance, depth=3, names=NAMES):
    return {name: random_value(chance, depth, names) for name in chance.sample(names, chance.randrange(6))}


def test_documents_survive_text_and_bytes():
    chance = random.Random(1)
    for _ in range(500):
        document = random_document(
            chance, names=[*NAMES, "$oid", "$document", "$minKey", "$code", "$scope", "$regex", "$type"]
        )
        document["bits"] = [v.Double(chance.randbytes(8)), v.Double(chance.randbytes(6) + b"\xff\xff"), v.Undefined()]
        document["old"] = [v.Symbol(chance.choice(NAMES)), v.DBPointer("a.é", v.ObjectId(chance.randbytes(12)))]
        data = encode(document)
        assert decode(data) == document
        assert encode(value_of(canonical_text(document))) == encode(value_of(compact_text(document))) == data


def test_pymongo_reads_our_text_and_bytes_alike():
    chance = random.Random(2)
    options = json_util.CANONICAL_JSON_OPTIONS.with_options(datetime_conversion=bson.DatetimeConversion.DATETIME_MS)
    for _ in range(500):
        document = random_document(chance)
        data = encode(document)
        assert bson.encode(json_util.loads(canonical_text(document), json_options=options)) == data
        assert encode(value_of(json_util.dumps(bson.decode(data, options), json_options=options))) == data


def test_pymongo_reads_the_deprecated_types_that_it_cannot_write():
    pointer = f'{{"$dbPointer": {{"$id": {{"$oid": "{"01" * 12}"}}, "$ref": "é.c"}}}}'
    document = value_of(f'{{"s": {{"$symbol": "é"}}, "p": {pointer}, "u": {{"$undefined": true}}}}')
    expected = {"s": "é", "p": bson.DBRef("é.c", bson.ObjectId("01" * 12)), "u": None}
    assert bson.decode(encode(document)) == json_util.loads(canonical_text(document)) == expected


def test_every_damaged_byte_of_a_scoped_code_is_refused_or_read_exactly():
    whole = encode({"c": v.Code("f", {"x": v.Symbol("s")}), "p": v.DBPointer("a.b", v.ObjectId(bytes(12)))})
    refused = 0
    for place in range(len(whole)):
        for byte in range(256):
            data = whole[:place] + bytes([byte]) + whole[place + 1 :]
            try:
                assert encode(decode(data)) == data
            except AssayError:
                refused += 1
    assert refused > 256 * len(whole) // 2


def test_damaged_bytes_are_refused_or_read_exactly():
    chance = random.Random(3)
    refused = 0
    for _ in range(3000):
        data = bytearray(encode(random_document(chance, 2)))
        data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 5, 12, 15, 127, 255, chance.randrange(256)])
        refused += 1
        with contextlib.suppress(AssayError):
            document = decode(data)
            refused -= 1
            assert encode(document) == data
    assert 500 < refused < 2900


def test_duplicate_names_and_deep_nesting_in_bytes_are_refused():
    with pytest.raises(AssayError, match="'a' occurs twice"):
        decode(encode({"a": None, "b": None}).replace(b"b", b"a"))
    data = encode({})
    for _ in range(2000):
        data = (len(data) + 8).to_bytes(4, "little") + b"\x03a\0" + data + b"\0"
    with pytest.raises(AssayError, match="limit of 200"):
        decode(data)


def test_the_codec_does_not_load_pymongo():
    code = "import sys, assay.formats.docdb.files; print({'bson', 'pymongo'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("2147483647", {"$numberInt": "2147483647"}),
        ("2147483648", {"$numberLong": "2147483648"}),
        ("-0", {"$numberDouble": "-0.0"}),
        ("0.0001", {"$numberDouble": "0.0001"}),
        ("0.00001", {"$numberDouble": "1E-05"}),
        ("999999.0", {"$numberDouble": "999999.0"}),
        ("1e6", {"$numberDouble": "1E+06"}),
        ("1234567.5", {"$numberDouble": "1.2345675E+06"}),
        ("5e-324", {"$numberDouble": "5E-324"}),
        ('{"$numberLong": 5}', {"$numberLong": "5"}),
        ('{"$numberDecimal": "1000E3"}', {"$numberDecimal": "1.000E+6"}),
        ('{"$numberDecimal": "-NaN"}', {"$numberDecimal": "NaN"}),
        ('{"$date": "0000-01-01T00:00:00Z"}', {"$date": {"$numberLong": "-62167219200000"}}),
        ('{"$date": "2021-11-01T11:18:42.123+01:00"}', {"$date": {"$numberLong": "1635761922123"}}),
        ('{"$date": "1970-01-02"}', {"$date": {"$numberLong": "86400000"}}),
        ('{"$date": 5}', {"$date": {"$numberLong": "5"}}),
        ('{"$binary": "YQ==", "$type": "8A"}', {"$binary": {"base64": "YQ==", "subType": "8a"}}),
        (f'{{"$uuid": "{"0" * 32}"}}', {"$binary": {"base64": "A" * 22 + "==", "subType": "04"}}),
        ('{"$regex": "a", "$options": "i", "$ne": null}', {"$regex": "a", "$options": "i", "$ne": None}),
    ],
)
def test_hand_typed_values_have_one_canonical_spelling(written, canonical):
    assert json.loads(compact_text(value_of(written))) == canonical


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ('{"a": 1, "a": 2}', "duplicate"),
        ('{"": 1}', "empty"),
        ('{"a\\u0000": 1}', "NUL"),
        ('"\\ud800"', "surrogate"),
        ('{"$numberInt": "2147483648"}', "outside the range"),
        ("9223372036854775808", "outside the range"),
        ("1e999", "too large"),
        ("NaN", "numberDouble"),
        ('{"$numberDouble": "NaN(0x0000000000000001)"}', "not a number"),
        (f'{{"$numberDecimal": "{"1" * 35}"}}', "34 digits"),
        ('{"$oid": "00"}', "24 hex"),
        ('{"$numberInt": "1", "b": 2}', "no further field"),
        ('{"$date": "2021-02-30"}', "day"),
        ('{"$date": "2021-02-03T00:00:00.0001Z"}', "millisecond"),
        ('{"$minKey": true}', "must be 1"),
        ('{"$maxKey": 0}', "must be 1"),
        ('{"$code": 1, "$scope": {}}', "a string is needed"),
        ('{"$code": "", "$scope": {"$minKey": 1}}', "must hold a document"),
        ('{"$code": "", "$scope": {"a": 1, "a": 2}}', "duplicate"),
        ('{"$code": "", "$scope": {}, "b": 1}', "no further field"),
        ('{"$symbol": null}', "a string is needed"),
        ('{"$dbPointer": {"$ref": "a.b", "$id": 1}}', "exactly .oid"),
        ('{"$unsupported": {}}', "malformed value"),
        ("/* open", "never ends"),
        pytest.param("[" * 201 + "]" * 201, "200", id="deep"),
        pytest.param("[" * 100_000, "200", id="very deep"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(written, cause):
    with pytest.raises(AssayError, match=cause) as caught:
        value_of(f'[ // "one\n{{"x": [1]}}, /* two */\n{written}\n]')
    assert (caught.value.problem.path, caught.value.problem.line) == ("x.json", 3)


def differences(expected, actual, **options):
    return compare_replies(value_of(expected), value_of(actual), Strictness(**options)).differences


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ("1", "1.0"),
        ("1", '{"$numberLong": "1"}'),
        ("1", "true"),
        ("0.0", "-0.0"),
        ('{"$minKey": 1}', '{"$maxKey": 1}'),
        ('{"$undefined": true}', "null"),
        ('"a"', '{"$symbol": "a"}'),
        ('"<string>"', '{"$symbol": "a"}'),
        ('{"$symbol": "<any>"}', '{"$symbol": "a"}'),
        ('{"$code": "a"}', '{"$symbol": "a"}'),
        ('{"$code": "a"}', '{"$code": "a", "$scope": {}}'),
        ('{"$code": "a", "$scope": {"x": 1}}', '{"$code": "a", "$scope": {"x": 1.0}}'),
        ('{"$code": "a", "$scope": {"x": 1, "y": 1}}', '{"$code": "a", "$scope": {"y": 1, "x": 1}}'),
        ("[1, 2]", "[2, 1]"),
        ("{}", '{"a": null}'),
        ('{"$numberDecimal": "42"}', '{"$numberDecimal": "42.0"}'),
        ('{"$numberDouble": "NaN"}', '{"$numberDecimal": "NaN"}'),
        ('{"$binary": "", "$type": "00"}', '{"$binary": "", "$type": "80"}'),
        ('"<number>"', '"1"'),
        ('"<number>"', '{"$date": 1}'),
        ('{"opTime": 1}', '{"opTime": 2}'),
        ('{"code": 1, "errmsg": "a"}', '{"code": 1, "errmsg": "b"}'),
    ],
)
def test_unlike_values_differ(expected, actual):
    assert differences(f'{{"v": {expected}}}', f'{{"v": {actual}}}', codes_only=True)


def test_a_difference_shows_its_path_and_types():
    (found,) = differences('{"a": [{"n": 1}]}', '{"a": [{"n": 1.0}]}')
    assert (found.path, found.actual, found.note) == ("a[0].n", '{"$numberDouble":"1.0"}', "expected int32, got double")


def test_patterns_know_bson_types():
    expected = '{"v": ["<number>", "<number>", "<timestamp>", "<uuid>", "<any>"]}'
    assert not differences(
        expected, f'{{"v": [1, {{"$numberDecimal": "1"}}, {{"$date": 1}}, {{"$uuid": "{"0" * 32}"}}, []]}}'
    )


@pytest.mark.parametrize(
    ("expected", "actual", "option", "is_stricter"),
    [
        ('{"ok": 1}', '{"ok": 1, "operationTime": 5}', "strict", True),
        ('{"v": {"a": 1, "b": 2}}', '{"v": {"b": 2, "a": 1}}', "field_order", True),
        (
            '{"v": {"$numberDouble": "NaN"}}',
            '{"v": {"$numberDouble": "NaN(0xfff8000000000001)"}}',
            "nan_payloads",
            True,
        ),
        ('{"code": 2, "errmsg": "a"}', '{"code": 2, "errmsg": "b"}', "codes_only", False),
        ('{"writeErrors": [{"code": 2, "errmsg": "a"}]}', '{"writeErrors": [{"code": 2}]}', "codes_only", False),
    ],
)
def test_each_option_changes_the_verdict(expected, actual, option, is_stricter):
    assert bool(differences(expected, actual, **{option: True})) == is_stricter
    assert bool(differences(expected, actual)) != is_stricter


def test_odd_replies_fail_and_do_not_crash():
    assert compare_replies({"v": "<any>"}, {"v": {"": None}}, Strictness()).total == 1
    reply = decode(bson.encode({"a": bson.MinKey(), "b": bson.Code("f", {"x": 1})}))
    notes = [found.note for found in compare_replies({"a": None, "b": "f"}, reply, Strictness()).differences]
    assert notes == ["expected null, got minKey", "expected string, got javascriptWithScope"]


def test_a_plain_database_name_becomes_the_template_only_where_it_names_the_database(tmp_path):
    case = Case("a", {"find": "products", "filter": {"v": "cts", "w": "{{{x}}"}, "$db": "cts"}, {"ns": "cts.products"})
    (tmp_path / "s.json").write_text(suite_text([case], "cts"))
    (read,) = read_suite(str(tmp_path / "s.json"), "s.json", "other")
    assert (read.request, read.response, read.line) == (case.request | {"$db": "other"}, {"ns": "other.products"}, 2)


SUITE = """{
  "a": {"request": {"ping": 1, "$db": "{{.Database}}"}, "response": {
    "took": "<number>", // varies
    "more": "<any>",
    "was": "<string>",
    // soon gone
    "old": 1}},
  "b": {"request": {"ping": "cts"}, "response": {"ns": "cts.kept"}}
}"""


def record(path, name, reply):
    (case,) = [case for case in read_suite(str(path), "s.json", "cts") if case.name == name]
    SuiteRecorder(str(path), "s.json", "cts", Strictness()).record(case, reply, Secrets())


def test_recording_keeps_comments_patterns_and_other_cases(tmp_path):
    path = tmp_path / "s.json"
    path.write_text(SUITE)
    reply = value_of('{"took": 3, "more": {"x": [1]}, "was": 4, "ns": "cts.c", "operationTime": 1}')
    record(path, "a", reply)
    first, second = read_suite(str(path), "s.json", "new")
    assert first.response == {"took": "<number>", "more": "<any>", "was": v.Int32(4), "ns": "new.c"}
    assert (second.request, second.response) == ({"ping": "cts"}, {"ns": "cts.kept"})
    assert '"took": "<number>", // varies\n' in path.read_text()
    assert "// soon gone\n" in path.read_text()


def test_recording_gives_the_canonical_form(tmp_path):
    path = tmp_path / "s.json"
    path.write_text(
        "// above\n" + SUITE.replace("1}},", "1}}, // beside a").removesuffix("}") + "// in\n} // at\n// below"
    )
    recorder = SuiteRecorder(str(path), "s.json", "cts", Strictness())
    for case in read_suite(str(path), "s.json", "cts"):
        recorder.record(case, {"ok": True}, Secrets())
        assert path.read_text() == formatted_suite(str(path), "s.json")
    assert path.read_text().count("//") == 7


def test_recording_never_replaces_what_was_saved_meanwhile(tmp_path):
    path = tmp_path / "s.json"
    path.write_text(SUITE)
    first, second = read_suite(str(path), "s.json", "cts")
    recorder = SuiteRecorder(str(path), "s.json", "cts", Strictness())
    for saved in (SUITE.replace('"ping": "cts"', '"ping": 2'), SUITE.replace("cts.kept", "mine")):
        path.write_text(saved)
        with pytest.raises(AssayError, match="saved while the case ran"):
            recorder.record(second, {"ok": True}, Secrets())
        assert path.read_text() == saved
    recorder.record(first, {"ok": True}, Secrets())
    assert [case.response for case in read_suite(str(path), "s.json", "cts")] == [{"ok": True}, {"ns": "mine"}]


def test_patterns_stay_with_their_items_when_an_array_gains_one(tmp_path):
    path = tmp_path / "s.json"
    path.write_text(SUITE.replace('"cts.kept"', '[{"id": "x", "at": "<number>"}, {"id": "y", "at": 2}]'))
    record(path, "b", value_of('{"ns": [{"id": "w", "at": 0}, {"id": "x", "at": 1}, {"id": "y", "at": 2}]}'))
    items = read_suite(str(path), "s.json", "cts")[1].response["ns"]
    assert [item["at"] for item in items] == [v.Int32(0), "<number>", v.Int32(2)]


def test_text_that_looks_like_a_pattern_is_recorded_as_a_literal(tmp_path):
    path = tmp_path / "s.json"
    path.write_text(SUITE)
    texts = ["<any>", "<array>", "<array:1>", "<object>", '<literal "\\u003c\n{{ & >']
    record(path, "b", {"v": texts})
    response = read_suite(str(path), "s.json", "cts")[1].response

    assert '"<literal <any>>"' in path.read_text()
    assert compare_replies(response, {"v": texts}, Strictness()).total == 0
    assert compare_replies(response, {"v": ["x", [], ["x"], {}, "x"]}, Strictness()).total == 5
    assert compare_replies({"v": texts[1:4]}, {"v": [[], [v.Int32(1)], {}]}, Strictness()).total == 0


@pytest.mark.parametrize("value", [v.Opaque(0x05, b"\0\0\0\0\2"), {"": None}])
def test_a_reply_that_would_not_read_back_is_not_recorded(tmp_path, value):
    path = tmp_path / "s.json"
    path.write_text(SUITE)
    with pytest.raises(AssayError, match=r"s\.json:8: the reply to 'b' cannot be recorded"):
        record(path, "b", {"v": [value]})
    assert path.read_text() == SUITE
