"""What a test says about itself: the measurements, files, labels and details in its output."""

import html
import os
import re

from assay import AssayError, TestCase
from assay.formats.ctest.output import OutputLog

# The body ends before the next tag of its kind, so one that is never closed does not make the search quadratic.
_TAG = re.compile(
    rb"<((?:CTest|Dart)Measurement(?:File)?)(\s[^<>]{0,1000})>"
    rb"((?:[^<]++|<(?!/?(?:CTest|Dart)Measurement))*+)</\1>"
)
_ATTRIBUTE = re.compile(r"""\s(name|type)\s*=\s*(["'])(.*?)\2""")
_MESSAGE = re.compile(r"<CTest(Label|Details)>((?:(?!<CTest\1>).)*?)</CTest\1>")
_CDATA = re.compile(r"(?s)<!\[CDATA\[(.*)\]\]>")
MAX_TEXT_CHARACTERS = 1 << 16


def read_measurements(case: TestCase, output: OutputLog, folder: str) -> None:
    """`folder` is where the test ran."""
    for declared in case.spec.settings.get("MEASUREMENT", ()):
        case.add_measurement(declared["measurement"], _number(declared["value"]))
    for tag, head, raw_body in output.all_matches(_TAG):
        attributes = {key: value for key, _, value in _ATTRIBUTE.findall(head.decode(errors="replace"))}
        name = html.unescape(attributes.get("name", ""))
        kind = attributes.get("type", "")
        if not name:
            continue
        if tag.endswith(b"File"):
            _attach(case, name, kind, os.path.join(folder, os.fsdecode(raw_body.strip())))
            continue
        body = raw_body.decode(errors="replace").strip()
        if quoted := _CDATA.fullmatch(body):
            body = quoted[1]
        # A secret is hidden first, since half of one would not be recognised.
        text = case.request.secrets.hide(body)[:MAX_TEXT_CHARACTERS]
        case.add_measurement(name, _number(text) if kind.startswith("numeric/") else text)
    for line in output.messages:
        for kind, text in _MESSAGE.findall(line.decode(errors="replace")):
            if kind == "Details":
                case.add_measurement("Details", text)
            elif text:
                case.add_tags(text)


def _attach(case: TestCase, name: str, kind: str, path: str) -> None:
    """As in ctest, a file that cannot be had does not change the verdict."""
    if not os.path.isfile(path):
        case.warn(f"its output attaches {path} as {name!r}, and there is no such file")
        return
    if kind.startswith("image/"):
        try:
            case.evidence.add_image(name, path)
            return
        except AssayError:
            # No report can show it, so it goes as a file.
            pass
    case.attach(path)


def _number(text: str) -> float | str:
    """What is no number stays text, so that it meets no bound."""
    try:
        return float(text)
    except ValueError:
        return text
