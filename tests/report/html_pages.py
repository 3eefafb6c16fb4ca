"""Makes pages for the browser tests, and finds things in them."""

from urllib.parse import urlencode

from assay import Report, Result, Status
from assay.report.html.page import render_html


def stored(folder, results, **fields):
    """The page of a run whose suites and files are no longer there."""
    report = Report("stored", str(folder), 1000.0, "all", 2, fields.pop("suites", ()), results=results, **fields)
    (folder / "report.html").write_text("".join(render_html(report)), encoding="utf-8")
    return folder / "report.html"


def result(name, status, target=None, **fields):
    return Result(fields.pop("id", name), name, "tc", name.partition("/")[0], target, Status(status), **fields)


def link(name, **more):
    return "#" + urlencode({"case": name, **more})


def listed(page):
    return page.locator("#list tbody th")
