"""What `assay init --format desktop` and `assay new --format desktop` write."""

import os
import re

from assay import AssayError, NewTest, Scaffold
from assay.files.text import read_text
from assay.formats.desktop.parse.metadata import CATEGORIES

_OUR_TEMPLATES = os.path.join(os.path.dirname(__file__), "templates")
_TEMPLATE = "templates/scenario-template.md"
_LAYOUT = ("scenarios/README.md", _TEMPLATE, "templates/workflow-guide.md", "docs/CONTRIBUTING-TESTS.md")
_PRIORITIES = {"high": "P1", "medium": "P2", "low": "P3"}
# A folder named results may hold files of the user's too.
_IGNORED = "/????-??-??T??-??-??*/\n/latest\n"
_APPS = """\
[desktop.apps.Notepad]
command = ["mousepad", "--disable-server"]
title = "Mousepad"

[desktop.apps.Calculator]
command = ["galculator"]
title = "galculator"
"""


def _built_in_template(name: str) -> str:
    path = os.path.join(_OUR_TEMPLATES, os.path.basename(name))
    return read_text(path, path)


def _init() -> dict[str, str]:
    return {name: _built_in_template(name) for name in _LAYOUT} | {"results/.gitignore": _IGNORED}


def scenario_path(path: str) -> str:
    """The new file's path. An id stands as it is; any other name gets the next number of its category, or WORKFLOW."""
    folder, name = os.path.split(path)
    name = name.upper().removesuffix(".MD")
    if name.startswith("TC-"):
        if not re.fullmatch(rf"TC-({'|'.join(CATEGORIES)})-[0-9]{{3}}", name):
            remedy = f"write TC-CATEGORY-001, with one of {', '.join(CATEGORIES)}"
            raise AssayError(f"{name!r} cannot be a scenario's id", help=remedy)
        return os.path.join(folder, f"{name}.md")
    if os.path.isdir(path):
        raise AssayError("is a folder", path, help=f"add an id or a category: {os.path.join(path, 'mouse')}")
    category = name.partition("-")[0]
    if category not in CATEGORIES:
        category = "WORKFLOW"
    number = _highest_number(folder or ".", category) + 1
    if number > 999:
        raise AssayError(f"{category} has no number after 999", help="give a free id")
    return os.path.join(folder, f"TC-{category}-{number:03}.md")


def _highest_number(folder: str, category: str) -> int:
    if not os.path.isdir(folder):
        return 0
    matches = (re.match(rf"TC-{category}-([0-9]{{3}})", name) for name in os.listdir(folder))
    return max((int(match[1]) for match in matches if match), default=0)


def _new(test: NewTest) -> dict[str, str]:
    test.require_template("desktop", "scenario")
    folder, file = os.path.split(test.name)
    identity = file.removesuffix(".md")
    own_template = os.path.normpath(os.path.join(folder, os.pardir, _TEMPLATE))
    text = read_text(own_template, own_template) if os.path.isfile(own_template) else _built_in_template(_TEMPLATE)
    rows = {"ID": identity, "Category": identity.split("-")[1], "Priority": _PRIORITIES.get(test.priority, "P2")}
    if test.depends:
        rows["Dependencies"] = ", ".join(test.depends)
    text = _fill(text, r"^(# Test Case: ).*", identity)
    for name, value in rows.items():
        text = _fill(text, rf"^(\| *\*\*{name}\*\*[^|\n]*\| *)[^|\n]*", f"{value} ")
    if tags := test.checked_tags():
        text, found = re.subn(r"(?m)^(\| *\*\*Priority\*\*.*)", rf"\1\n| **Tags** | {', '.join(tags)} |", text, count=1)
        if not found:
            raise AssayError(
                "has no Priority row for the tags to follow", own_template, help="add one, or leave --tags out"
            )
    if test.description:
        text = _fill(text, r"^(## Objective.*\n+)(?!#).+", " ".join(test.description.split()))
    return {file: text}


def _fill(text: str, pattern: str, value: str) -> str:
    return re.sub(pattern, lambda match: match[1] + value, text, count=1, flags=re.M)


SCAFFOLD = Scaffold(
    "desktop",
    {"scenario": "a Markdown scenario that types into an editor"},
    _new,
    _init,
    place=scenario_path,
    names=r"TC-.*",
    config=(("desktop", "apps"), _APPS),
)
