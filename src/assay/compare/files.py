"""Comparing the contents of two files as JSON, as text or as bytes, and recording one in the other."""

import codecs
import json
from typing import NamedTuple

from assay.compare.lines import compare_text, updated_text, why_text_is_vacuous
from assay.compare.matcher import Comparison, compare_sequences
from assay.compare.rules import Rules, why_vacuous
from assay.compare.update import updated_json
from assay.files.json_text import dump_json, parse_json
from assay.files.text import decode, encode_like
from assay.model.problems import AssayError
from assay.model.results import Difference

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_MARKED_ENCODINGS = {"utf-8-sig": "UTF-8", "utf-16": "UTF-16", "utf-32": "UTF-32"}
# Too few to give away a secret, which is not recognised in hex.
_SHOWN_BYTES = 4


class Content(NamedTuple):
    """A file's bytes, and its name for messages."""

    data: bytes
    shown: str


class ChecksNothing(AssayError):
    """The expected file would match whatever it was compared with."""


def compare_files(expected: Content, actual: Content, form: str, rules: Rules) -> Comparison:
    """`form` is `json`, `text` or `bytes`. Text turns into bytes if either file is binary."""
    if form == "json":
        return compare_sequences(_expected_values(expected, rules), _values(actual), rules)
    wanted, got = text_of(expected.data), text_of(actual.data)
    if form == "bytes" or wanted is None or got is None:
        return _compare_bytes(expected.data, actual.data)
    _refuse_vacuous(why_text_is_vacuous(wanted, rules), expected.shown)
    comparison = compare_text(wanted, got, rules)
    if mark := _new_mark(expected.data, actual.data):
        note = "the actual text begins with one, and the expected text does not begin with the same"
        difference = Difference("byte order mark", None, dump_json(mark), note, "is new")
        return Comparison((difference, *comparison.differences), comparison.total + 1)
    return comparison


def _new_mark(expected: bytes, actual: bytes) -> str | None:
    """The encoding that only the actual text is marked with. An editor may add a mark; a program must not."""
    encoding = json.detect_encoding(actual)
    return None if encoding == json.detect_encoding(expected) else _MARKED_ENCODINGS.get(encoding)


def updated_file(old: Content, actual: Content, form: str, rules: Rules) -> bytes:
    """The new content of an expected file, in the encoding that it had."""
    if form == "json":
        text = updated_json(decode(*old), _values(actual), rules)
        content = encode_like(text, old.data)
        _expected_values(Content(content, old.shown), rules)
        return content
    got = text_of(actual.data)
    if form == "bytes" or got is None:
        return actual.data
    wanted = text_of(old.data)
    text = updated_text(wanted, got, rules)
    model = b"" if wanted is None else old.data
    if _new_mark(model, actual.data):
        model = actual.data
    try:
        return encode_like(text, model)
    except UnicodeEncodeError:
        mark = codecs.BOM_UTF8 if actual.data.startswith(codecs.BOM_UTF8) else b""
        return mark + text.encode(errors="surrogateescape")


def _values(content: Content) -> list[object]:
    return parse_json(decode(*content), content.shown, unique_keys=True)


def _expected_values(content: Content, rules: Rules) -> list[object]:
    values = _values(content)
    if all(why_vacuous(value, rules) for value in values):
        _refuse_vacuous(why_vacuous(values[0], rules), content.shown)
    return values


def _refuse_vacuous(why: str | None, shown: str) -> None:
    if why:
        raise ChecksNothing(f"checks nothing: {why}", shown, help="write there what must hold")


def text_of(data: bytes) -> str | None:
    """None for a binary file, which is one that holds a NUL."""
    encoding = json.detect_encoding(data) if data.startswith(_WIDE_MARKS) else "utf-8-sig"
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def _compare_bytes(expected: bytes, actual: bytes) -> Comparison:
    if expected == actual:
        return Comparison()
    start = 0
    for stride in (65536, 256, 1):
        while expected[start : start + stride] == actual[start : start + stride]:
            start += stride
    wanted, got = (data[start : start + _SHOWN_BYTES].hex(" ") for data in (expected, actual))
    note = f"compared as bytes: {len(expected):,} expected, {len(actual):,} actual"
    sides = dump_json(wanted) if wanted else None, dump_json(got) if got else None
    return Comparison((Difference(f"byte {start + 1}", *sides, note),), 1)
