"""A run as CDash's Test.xml. Whatever makes the run fail is a failed test in every build that it bears on."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from xml.sax.saxutils import quoteattr

from assay.files.terminal import PLAIN
from assay.model.report import Report
from assay.model.results import Result
from assay.model.status import Status
from assay.report.cdash.builds import build_of
from assay.report.cdash.measurements import Measurement, measurements_of
from assay.report.rerun import RerunCommands
from assay.report.result_text import explain_result
from assay.report.stand_ins import errors_of_the_run, masked_as_skipped, stand_in
from assay.report.xml_text import xml_text
from assay.version import __version__

# The width of CDash's columns for names.
_LONGEST_NAME = 255


def render_builds(report: Report) -> Iterator[tuple[str | None, Iterator[str]]]:
    """Each target, and its document in pieces, without the XML declaration."""
    commands = RerunCommands(report, here=report.root)
    of_all = [result for result in report.results if result.is_fixture and result.target is None]
    of_all += errors_of_the_run(report)
    if report.warnings:
        of_all.append(stand_in("warnings", "\n".join(map(str, report.warnings)), Status.SKIP))
    by_target: dict[str | None, list[Result]] = {target: [] for target in report.targets}
    for result in (*report.results, *masked_as_skipped(report)):
        if result.target is not None or not result.is_fixture:
            by_target.setdefault(result.target, []).append(result)
    for target, own in (by_target or {None: []}).items():
        results = [*own, *of_all]
        # Another target's bad cases would not show it here.
        if report.signal and not any(result.bad for result in results):
            results.append(stand_in("run", "the run was interrupted"))
        if not any(result.good or result.bad for result in results):
            results.append(stand_in("run", "nothing ran on this target"))
        yield target, _document(report, target, results, commands)


def _document(report: Report, target: str | None, results: Sequence[Result], commands: RerunCommands) -> Iterator[str]:
    build = build_of(report, target)
    system = os.uname()
    site = {
        "BuildName": _name(build.name),
        "BuildStamp": _name(build.stamp),
        "Name": _name(build.site),
        "Generator": f"assay-{__version__}",
        "Hostname": system.nodename,
        "OSName": system.sysname,
        "OSRelease": system.release,
        "OSVersion": system.version,
        "OSPlatform": system.machine,
    }
    yield "<Site " + " ".join(f"{key}={quoteattr(xml_text(value))}" for key, value in site.items()) + ">\n<Testing>\n"
    yield _times("Start", report.started)
    listed = Element("TestList")
    for result in results:
        SubElement(listed, "Test").text = _name(f"./{result.name}")
    yield _serialised(listed)
    for result in results:
        yield _serialised(_test(result, report, commands))
    yield _times("End", report.started + report.duration_ms / 1000)
    yield f"<ElapsedMinutes>{report.duration_ms / 60_000:.1f}</ElapsedMinutes>\n</Testing>\n</Site>\n"


def _times(end: str, seconds: float) -> str:
    shown = time.strftime("%b %d %H:%M UTC", time.gmtime(seconds))
    return f"<{end}DateTime>{shown}</{end}DateTime>\n<{end}TestTime>{int(seconds)}</{end}TestTime>\n"


def _serialised(element: Element) -> str:
    indent(element)
    return tostring(element, "unicode") + "\n"


def _name(text: str) -> str:
    """A name that fits CDash's database. One that is cut stays unlike the others."""
    text = xml_text(text)
    if len(text) <= _LONGEST_NAME:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"{text[:120]}...{digest}...{text[-120:]}"


def _test(result: Result, report: Report, commands: RerunCommands) -> Element:
    test = Element("Test", Status=_status(result))
    SubElement(test, "Name").text = _name(result.name)
    SubElement(test, "Path").text = _name(result.suite or ".")
    SubElement(test, "FullName").text = _name(f"./{result.name}")
    SubElement(test, "FullCommandLine").text = xml_text(commands.rerun(result)) if result.id else ""
    results = SubElement(test, "Results")
    for measurement in measurements_of(result, report.root):
        # As in ctest's own file, attached files follow the results.
        _add_measurement(test if measurement.type == "file" else results, measurement)
    output = [f"warning: {warning}" for warning in result.warnings]
    output += explain_result(result, PLAIN, whole=True)
    SubElement(SubElement(results, "Measurement"), "Value").text = xml_text("\n".join(output))
    if result.tags:
        labels = SubElement(test, "Labels")
        for tag in result.tags:
            SubElement(labels, "Label").text = _name(tag)
    return test


def _status(result: Result) -> str:
    if result.bad:
        return "failed"
    return "passed" if result.good else "notrun"


def _add_measurement(parent: Element, measurement: Measurement) -> None:
    attributes = {key: _name(value) for key, value in measurement.attributes.items()}
    element = SubElement(parent, "NamedMeasurement", attributes, type=measurement.type, name=_name(measurement.name))
    SubElement(element, "Value").text = xml_text(measurement.value)
