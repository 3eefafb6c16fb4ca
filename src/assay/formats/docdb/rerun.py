"""The options without which a rerun would ask another server, or judge in another way."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from assay.files.paths import from_here
from assay.formats.docdb.comparing import Strictness

STRICTNESS = tuple(field.name for field in dataclasses.fields(Strictness))
_SWITCHES = (*STRICTNESS, "use_uri_database", "reload_always")


def rerun_options(extra: Mapping[str, Any]) -> list[str]:
    """The worker hides the URI's password, as in every other part of a result."""
    words = ["--seed", str(extra["seed"])]
    words += ["--uri", extra["uri"]] if "uri" in extra else []
    words += ["--docdb-dir", from_here(extra["docdb_dir"])] if "docdb_dir" in extra else []
    return words + [f"--{name.replace('_', '-')}" for name in _SWITCHES if extra.get(name)]
