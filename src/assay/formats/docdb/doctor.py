"""What this machine has for docdb suites."""

import importlib.util
import os

from assay import Check
from assay.formats.docdb.server import INSTALL, find_mongod
from assay.process.programs import extra_command


def checks() -> list[Check]:
    found = [Check("docdb", "can run")]
    if not importlib.util.find_spec("pymongo"):
        finding = "pymongo is not installed; it is needed only for TLS, logins and discovery"
        found.append(Check("docdb", finding, extra_command("docdb")))
    if program := find_mongod(os.environ):
        return [*found, Check("docdb", f"{program}, for runs without a URI")]
    return [*found, Check("docdb", "mongod is not on PATH; it is needed only for runs without a URI", INSTALL)]
