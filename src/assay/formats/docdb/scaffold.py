"""What `assay new --format docdb` writes: a fixture, and a suite that passes on it."""

from assay import NewTest, Scaffold
from assay.formats.docdb.case import Case
from assay.formats.docdb.files import suite_text
from assay.formats.docdb.fixture_files import fixture_text
from assay.protocols.mongo.bson import Double, Int32

_DATABASE = "assay_scratch_database"


def _files(tags: tuple[str, ...] = ()) -> dict[str, str]:
    items = [{"_id": "bolt", "stock": Int32(40)}, {"_id": "nut", "stock": Int32(0)}]
    request = {"count": "items", "query": {"stock": {"$gt": Int32(0)}}, "$db": _DATABASE}
    case = Case("in-stock", request, {"n": Int32(1), "ok": Double.of(1)}, tags=tags)
    return {"items.fixture.json": fixture_text(items), "count.json": suite_text([case], _DATABASE)}


def _new(test: NewTest) -> dict[str, str]:
    test.require_template("docdb", "count")
    return _files(test.checked_tags())


SCAFFOLD = Scaffold("docdb", {"count": "a fixture, and a suite that counts its documents"}, _new, _files)
