"""Read and write fixtures: a collection's documents, and perhaps its indexes and options."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from assay.files.json_text import Members
from assay.files.located import Seq
from assay.files.validation import Record, Shape, ValidationError
from assay.formats.docdb.extjson import document_in, read_source
from assay.formats.docdb.json_source import Fault, JsonSource
from assay.formats.docdb.layout import laid_out
from assay.formats.docdb.wrappers import check_names, to_json

Document = dict[str, Any]

_FORMS = 'put [ and ] around its documents, or write {"options": {...}, "indexes": [...], "documents": [...]}'
_FIXTURE = Record(
    "a fixture",
    {
        "options": Shape('a document, like {"capped": true, "size": 4096}', Members),
        "indexes": Shape("an array of indexes", Seq),
        "documents": Shape("an array of documents", Seq),
    },
    required=["documents"],
)
_INDEX_SHAPE = 'write an index like {"key": {"a": 1}, "name": "a_1"}'


@dataclass(frozen=True, slots=True)
class FixtureFile:
    documents: list[Document]
    indexes: list[Document] = field(default_factory=list)
    """Each as `createIndexes` takes it."""
    options: Document = field(default_factory=dict)
    """The fields of `create`."""


def read_fixture(path: str, shown: str) -> FixtureFile:
    return _fixture_in(read_source(path, shown))


def fixture_text(
    documents: Iterable[Document], indexes: Iterable[Document] = (), options: Document | None = None
) -> str:
    """Canonical text: a plain array, unless there are indexes or options."""
    parts = {"options": options, "indexes": list(indexes)}
    given = {name: part for name, part in parts.items() if part}
    return laid_out(to_json({**given, "documents": list(documents)} if given else list(documents)))


def formatted_fixture(path: str, shown: str) -> str:
    source = read_source(path, shown)
    fixture = _fixture_in(source)
    if type(source.root) is list:
        return laid_out(to_json(fixture.documents), source.comments())
    # Empty parts stay, since comments may belong to them.
    parts = {"options": fixture.options, "indexes": fixture.indexes, "documents": fixture.documents}
    written = {name: part for name, part in parts.items() if name in dict(source.root)}
    return laid_out(to_json(written), source.comments())


def _fixture_in(source: JsonSource) -> FixtureFile:
    try:
        if type(source.root) is list:
            return FixtureFile(_documents(source.root, "an item of a fixture"))
        if type(source.root) is not Members or not _FIXTURE.fields.keys() & dict(source.root):
            raise Fault("a fixture must be an array of documents, or an object that holds one", _FORMS)
        return _with_parts(source.root)
    except Fault as fault:
        raise source.error(fault) from None


def _with_parts(root: Members) -> FixtureFile:
    check_names(root)
    nodes = dict(root)
    places = {name: index for index, name in enumerate(nodes)}
    try:
        _FIXTURE.check(nodes)
    except ValidationError as error:
        if not error.path:
            raise Fault("the fixture has no `documents`", 'add "documents": [], which may stay empty') from None
        raise Fault(str(error), error.remedy, places[str(error.path[0])]) from None
    parts: dict[str, Any] = {}
    for name, node in root:
        if name == "options":
            parts[name] = _options(node, places[name])
            continue
        try:
            parts[name] = _indexes(node) if name == "indexes" else _documents(node, "an item of a fixture")
        except Fault as fault:
            raise fault.inside(places[name]) from None
    fixture = FixtureFile(**parts)
    if "viewOn" in fixture.options and (fixture.documents or fixture.indexes):
        remedy = "move them to the fixture that viewOn names"
        raise Fault("a view has no documents or indexes of its own", remedy, places["options"])
    return fixture


def _documents(nodes: list[Any], role: str) -> list[Document]:
    return [document_in(node, index, role) for index, node in enumerate(nodes)]


def _options(node: Members, place: int) -> Document:
    options = document_in(node, place, "a fixture's options")
    for index, name in enumerate(options):
        if name in ("create", "$db"):
            raise Fault(f"{name} is not an option: assay says where the collection goes", "remove it", place, index)
    return options


def _indexes(nodes: list[Any]) -> list[Document]:
    indexes = _documents(nodes, "an index")
    for place, index in enumerate(indexes):
        if type(index.get("key")) is not dict or not index["key"]:
            raise Fault("an index needs a key, which is a document with at least one field", _INDEX_SHAPE, place)
        if type(index.get("name")) is not str:
            raise Fault("an index needs a name, which is a string", _INDEX_SHAPE, place)
    return indexes
