"""The options of database suites."""

import os
from typing import Any

from assay import AssayError, Option, Request
from assay.files.paths import from_here

SEED: Option[int] = Option(
    "--seed",
    metavar="N",
    help="Shuffle the fixtures as an earlier run did.",
    type=int,
    make_default=lambda: int.from_bytes(os.urandom(3)),
    affects_verdict=False,
    in_rerun=True,
)
URI: Option[str | None] = Option(
    "--uri", metavar="URI", help="The server.  [default: a mongod from PATH, started for the run]", also_fuzz=True
)
FOLDER: Option[str | None] = Option(
    "--docdb-dir",
    metavar="DIR",
    help="Take this folder for database suites, and nothing else.",
    type=str,
    parse=os.path.abspath,
    spell=lambda folder: [from_here(str(folder))],
    affects_verdict=False,
    in_rerun=True,
)
# Their names are the fields of `comparing.Strictness`.
STRICTNESS: list[Option[bool]] = [
    Option("--strict", help="Also compare replica-set metadata.", flag=True),
    Option("--codes-only", help="Compare errors' codes, and not their texts.", flag=True, also_fuzz=True),
    Option("--field-order", help="Also compare the order of fields.", flag=True, also_fuzz=True),
    Option("--nan-payloads", help="Tell one NaN from another.", flag=True, also_fuzz=True),
]
USE_URI_DATABASE: Option[bool] = Option(
    "--use-uri-database", help="Work in the URI's database, and DROP it.", flag=True
)
RELOAD_ALWAYS: Option[bool] = Option(
    "--reload-always", help="Reload the fixtures before every suite.", flag=True, affects_verdict=False, in_rerun=True
)
OPERATOR: Option[tuple[str, ...]] = Option(
    "--operator",
    metavar="NAME",
    help="Search only these operators: inc,mul or query/eq or update.",
    multiple=True,
    stage="fuzz",
    affects_verdict=False,
)
DEBUG: Option[bool] = Option("debug", flag=True, affects_verdict=False)
OPTIONS: list[Option[Any]] = [SEED, URI, FOLDER, *STRICTNESS, USE_URI_DATABASE, RELOAD_ALWAYS, OPERATOR, DEBUG]


def check(request: Request) -> None:
    if request.update and request.option(USE_URI_DATABASE):
        reason = "--update needs a scratch database: only a random name can be told from data in a reply"
        raise AssayError(reason, help="leave --use-uri-database out")
