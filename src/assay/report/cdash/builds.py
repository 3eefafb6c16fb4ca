"""What tells one build from another on a dashboard: its site, its name and its stamp."""

import os
import re
import socket
import time
from collections.abc import Mapping
from typing import NamedTuple
from xml.parsers import expat

from assay.files.paths import from_here
from assay.model.problems import AssayError
from assay.model.report import Report


class Build(NamedTuple):
    site: str
    name: str
    stamp: str


def chosen_fields() -> dict[str, str]:
    """The fields of a Build that the environment sets. Raises AssayError."""
    chosen = {}
    if path := os.environ.get("CDASH_BUILD_FILE"):
        chosen = build_in(path)._asdict()
    for field, variable in (("site", "CDASH_SITE"), ("name", "CDASH_BUILD_NAME"), ("stamp", "CDASH_BUILD_STAMP")):
        if value := os.environ.get(variable):
            chosen[field] = value
    if "stamp" in chosen and not re.fullmatch(r"\d{8}-\d{4}-.+", chosen["stamp"]):
        remedy = "write CDASH_BUILD_STAMP as YYYYMMDD-HHMM-GROUP, such as 20260131-0100-Nightly"
        raise AssayError(f"{chosen['stamp']!r} is no build stamp", help=remedy)
    if "stamp" in chosen and os.environ.get("CDASH_GROUP"):
        raise AssayError("CDASH_GROUP is set, but the build stamp names the group already", help="leave one out")
    return chosen


def build_of(report: Report, target: str | None) -> Build:
    """Each target and each shard is a build of its own, or CDash would let a green one replace a red one."""
    group = os.environ.get("CDASH_GROUP") or "Experimental"
    stamp = time.strftime("%Y%m%d-%H%M-", time.gmtime(report.started)) + group
    build = Build(socket.gethostname(), os.path.basename(report.root) or "assay", stamp)._replace(**chosen_fields())
    parts = [build.name]
    if target is not None:
        parts.append(target)
    if report.shard:
        parts.append("shard-{}-of-{}".format(*report.shard))
    return build._replace(name="-".join(parts))


def build_in(path: str) -> Build:
    """The build that one of CDash's files belongs to. All of it is read, so one that is cut short is refused."""
    shown = from_here(os.path.abspath(path))
    site: dict[str, str] = {}
    parser = expat.ParserCreate()

    def read_root(tag: str, attributes: Mapping[str, str]) -> None:
        parser.StartElementHandler = None
        if tag == "Site":
            site.update(attributes)

    parser.StartElementHandler = read_root
    remedy = "name a file that `--report cdash=DIR` or `ctest -T` wrote"
    try:
        with open(path, "rb") as file:
            parser.ParseFile(file)
        return Build(site["Name"], site["BuildName"], site["BuildStamp"])
    except OSError as error:
        raise AssayError(f"cannot be read: {error.strerror}", shown, help=remedy) from None
    except expat.ExpatError as error:
        message = f"this is no whole XML file: {expat.ErrorString(error.code)}"
        raise AssayError(message, shown, error.lineno, help=remedy) from None
    except KeyError:
        raise AssayError("this has no <Site> with a Name, BuildName and BuildStamp", shown, help=remedy) from None
