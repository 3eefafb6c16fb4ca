"""Writes docs/reference/ from assay's declarations, into the folder that is given."""

import sys
from pathlib import Path

import commands
import settings

import api

NOTICE = "<!-- `make reference` writes this page from the source. Do not edit it. -->"

for name, module in {"api": api, "commands": commands, "settings": settings}.items():
    title, *parts = module.page()
    Path(sys.argv[1], f"{name}.md").write_text("\n\n".join([title, NOTICE, *parts]) + "\n", encoding="utf-8")
