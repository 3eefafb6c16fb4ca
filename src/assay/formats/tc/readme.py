"""The metadata in a suite's README."""

import json
import re
from typing import NamedTuple

from assay import AssayError
from assay.files.text import MAX_TEXT_BYTES, read_bytes

_LABELLED = r"(?i)[ \t]*\*\*(tags|what|depends|related|priority)(?:\*\*[ \t]*:|:\*\*)(.*)"
_HEADING = r"#{1,2}[ \t]+(.*)"


class Readme(NamedTuple):
    tags: tuple[str, ...] = ()
    labels: dict[str, str] = {}  # noqa: RUF012
    """`what`, `depends`, `related` and `priority`, where given."""
    description: str = ""


def read_readme(path: str, shown: str) -> Readme:
    data = read_bytes(path, shown, MAX_TEXT_BYTES)
    # Prose in a Windows code page is no reason to lose the suite.
    text = data.decode(json.detect_encoding(data), "replace")
    tags: list[str] = []
    labels: dict[str, str] = {}
    description = []
    fenced = describing = False
    for line in text.splitlines():
        fenced ^= line.lstrip().startswith("```")
        if not fenced and (heading := re.match(_HEADING, line)):
            describing = heading[1].strip(" \t#:").lower() == "description"
        elif not fenced and (labelled := re.match(_LABELLED, line)):
            if labelled[1].lower() == "tags":
                tags += re.sub(r"[`\\]", "", labelled[2]).replace(",", " ").split()
            else:
                labels.setdefault(labelled[1].lower(), labelled[2].strip())
        elif describing:
            description.append(line.rstrip())
    if any("\ufffd" in tag for tag in tags):
        raise AssayError("a tag has a letter that is not valid UTF-8", shown, help="save it as UTF-8")
    return Readme(tuple(dict.fromkeys(tags)), labels, "\n".join(description).strip("\n"))
