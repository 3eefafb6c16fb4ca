"""BSON values to and from Extended JSON text."""

from typing import Any

from assay.files.json_text import dump_json
from assay.files.text import read_text
from assay.formats.docdb.json_source import Fault, JsonSource
from assay.formats.docdb.layout import laid_out
from assay.formats.docdb.wrappers import from_json, to_json, type_name

MAX_FILE_BYTES = 64 * 1024 * 1024


def read_source(path: str, shown: str, database: str | None = None) -> JsonSource:
    return JsonSource(read_text(path, shown, MAX_FILE_BYTES), shown, database)


def document_in(node: Any, index: int, role: str) -> dict[str, Any]:
    """The document that a node stands for. `index` is its place in its parent, for a Fault."""
    try:
        value = from_json(node)
    except Fault as fault:
        raise fault.inside(index) from None
    if type(value) is not dict:
        raise Fault(f"{role} must be a document, not {type_name(value)}", 'write it like {"name": "value"}', index)
    return value


def parse_value(text: str, shown: str) -> Any:
    source = JsonSource(text, shown)
    try:
        return from_json(source.root)
    except Fault as fault:
        raise source.error(fault) from None


def canonical_text(value: Any) -> str:
    """Indented, without a final newline."""
    return laid_out(to_json(value)).removesuffix("\n")


def compact_text(value: Any) -> str:
    return dump_json(to_json(value))
