"""The settings of assay.toml for `.vvt` files, as the manual and the JSON Schema give them."""

from assay.files.settings_schema import (
    Setting,
    choice,
    table,
)

TABLE = table(
    "vvt",
    "How `.vvt` files are read.",
    Setting("dialect", choice("canary", "vvtest"), "The tool whose rules the files were written for.", "canary"),
)
