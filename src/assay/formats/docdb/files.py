"""Read and write suites."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from assay import AssayError
from assay.compare.excerpts import path_text
from assay.compare.rules import BUILT_IN
from assay.files.json_text import Members
from assay.files.validation import ValidationError
from assay.formats.docdb.case import CASE, Case, check_steps, options_in, options_json
from assay.formats.docdb.comparing import leaves
from assay.formats.docdb.extjson import document_in, read_source
from assay.formats.docdb.json_source import Comment, Fault, JsonSource, Path
from assay.formats.docdb.layout import laid_out
from assay.formats.docdb.paths import values_at
from assay.formats.docdb.patterns import BSON_PATTERNS, as_literal
from assay.formats.docdb.templates import MARK, TEMPLATE, marked
from assay.formats.docdb.wrappers import check_names, to_json, type_name
from assay.protocols.mongo.bson import Opaque

_CASE_SHAPE = 'write a case as {"request": {...}, "response": {...}}; a new one starts with "response": {}'
_ESCAPED_PATTERN = re.compile(
    rf'"\\u003[cC](?:{"|".join(BUILT_IN)}|object|array(?::[0-9]+)?|literal (?:[^"\\]|\\.)*)\\u003[eE]"'
)
_ESCAPED_BSON_PATTERN = re.compile(rf'"\\u003[cC](?:{"|".join(text[1:-1] for text in BSON_PATTERNS)})\\u003[eE]"')


def read_suite(path: str, shown: str, database: str) -> list[Case]:
    """The cases in bytewise order of name, with `database` for the template."""
    return cases_in(read_source(path, shown, database))


def suite_text(cases: Iterable[Case], database: str) -> str:
    """Canonical text, with the template for `database`."""
    templated = []
    for case in cases:
        refuse_unwritable(case.response, case, None)
        templated.append(
            replace(case, request=marked(case.request, database), response=marked(case.response, database))
        )
    return _suite_text(templated)


def formatted_suite(path: str, shown: str) -> str:
    source = read_source(path, shown, MARK)
    return _suite_text(cases_in(source), source.comments())


def refuse_unwritable(value: Any, case: Case, shown: str | None, root: Path = ()) -> None:
    for path, leaf in leaves(value, root):
        if "" in path:
            raise unrecordable("a field's name is empty", path, case, shown)
        if type(leaf) is Opaque:
            raise unrecordable(f"the format has no {type_name(leaf)} values", path, case, shown)


def unrecordable(cause: str, path: Path, case: Case, shown: str | None) -> AssayError:
    message = f"the reply to {case.name!r} cannot be recorded: at {path_text(path)}, {cause}"
    remedy = 'project that field away; or, where its value is the trouble, write "<any>" there yourself'
    return AssayError(message, shown, case.line if shown else None, help=remedy)


def canonical_order(case: Case) -> str:
    return case.name.replace(MARK, TEMPLATE)


def case_json(case: Case) -> dict[str, Any]:
    return {**options_json(case), "request": to_json(case.request), "response": to_json(case.response)}


def _suite_text(cases: Iterable[Case], comments: Iterable[Comment] = ()) -> str:
    tree = {case.name: case_json(case) for case in sorted(cases, key=canonical_order)}
    return laid_out(tree, comments, is_suite=True)


def cases_in(source: JsonSource) -> list[Case]:
    try:
        if type(source.root) is not Members or not source.root:
            remedy = 'write {"name": {"request": {...}, "response": {...}}}; a fixture is named NAME.fixture.json'
            raise Fault("a suite must be an object with at least one case", remedy)
        check_names(source.root)
        for path, line in source.places_of(_ESCAPED_PATTERN):
            if path[1:2] == ("response",):
                message = "this text is spelled as opendocdb-cts writes a literal, but assay would read a pattern"
                remedy = "for the pattern, write < and > plainly; for that very text, write <literal TEXT>"
                raise AssayError(message, source.shown, line, help=remedy)
        cases = []
        for index, ((name, node), line) in enumerate(zip(source.root, source.member_lines(), strict=True)):
            try:
                cases.append(_case(name, node, line))
            except Fault as fault:
                raise fault.inside(index) from None
    except Fault as fault:
        raise source.error(fault) from None
    _keep_literals(cases, source)
    # The order of code points is that of their UTF-8 bytes.
    cases.sort(key=lambda case: case.name)
    check_steps(cases, source.shown)
    return cases


def _keep_literals(cases: list[Case], source: JsonSource) -> None:
    """A word such as `<date>` is text where it is spelled with escapes, as the canonical form spells all text."""
    responses = {case.name: {"response": case.response} for case in cases}
    for path, _ in source.places_of(_ESCAPED_BSON_PATTERN):
        *way, last = (step for step in path if step != "$document")
        for holder in values_at(responses, tuple(way)):
            if type(holder) in (dict, list) and path[1] == "response":
                holder[last] = as_literal(holder[last])


def _case(name: str, node: Any, line: int) -> Case:
    if type(node) is not Members:
        raise Fault(f"the case {name[:80]!r} is not an object", _CASE_SHAPE)
    check_names(node)
    fields = dict(node)
    indexes = {key: index for index, key in enumerate(fields)}
    for key in ("requires", "save"):
        if type(fields.get(key)) is Members:
            try:
                check_names(fields[key])
            except Fault as fault:
                raise fault.inside(indexes[key]) from None
            fields[key] = dict(fields[key])
    try:
        CASE.check(fields)
    except ValidationError as error:
        if not error.path:
            raise Fault(f"the case {name[:80]!r} {error.complaint}", _CASE_SHAPE) from None
        raise Fault(str(error), error.remedy, indexes[str(error.path[0])]) from None
    request = document_in(fields["request"], indexes["request"], "a request")
    response = document_in(fields["response"], indexes["response"], "a response")
    if not request:
        remedy = f'write a command, like {{"ping": 1, "$db": "{TEMPLATE}"}}'
        raise Fault(f"the request of {name[:80]!r} is empty", remedy)
    # --update would record "no such command", and the case would pass from then on.
    if len(request) > 1 and next(iter(request)) == "$db":
        remedy = "put the command first, and keep your formatter from sorting the keys of this file"
        raise Fault(
            f"the request of {name[:80]!r} begins with $db, in the place of its command", remedy, indexes["request"]
        )
    return Case(name, request, response, line, **options_in(fields))
