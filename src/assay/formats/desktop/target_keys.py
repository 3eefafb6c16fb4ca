"""The keys of `[targets.NAME]` that name another tool server."""

import re
from typing import Any

from assay.files.toml import Table


def read_target_keys(target: Table) -> dict[str, Any]:
    tools, private = target.text_or_texts("desktop_tools"), target.flag("desktop_private")
    table = target.table("desktop_headers")
    headers = {name: table.text(name) for name in table.names()}
    is_url = isinstance(tools, str)
    if isinstance(tools, str) and not re.match(r"https?://.|\$\{", tools):
        raise target.error("desktop_tools", "must be an http(s) URL, or a command", 'write a command as ["a", "b"]')
    if headers and not is_url:
        raise target.error("desktop_headers", "needs a URL in desktop_tools")
    if private and (is_url or not tools):
        raise target.error("desktop_private", "needs a command in desktop_tools")
    return {"desktop_tools": tools, "desktop_headers": headers, "desktop_private": private}
