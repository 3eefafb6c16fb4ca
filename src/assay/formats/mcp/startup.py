"""What a test expects of the server as a whole: how it introduces itself, or how it refuses to start."""

import re
from collections.abc import Mapping
from typing import Any

from assay.compare.excerpts import excerpt
from assay.formats.mcp.expectations import SUBSET, Assertions, one_or_more
from assay.formats.mcp.instance import Instance
from assay.formats.mcp.outcomes import Unmet
from assay.process.launch import describe_exit

_PLACE = ("verb", "subject", "line", "name", "timeout_s")


def check_introduction(expect: Mapping[str, Any], instance: Instance, assertions: Assertions) -> None:
    client = instance.client
    instructions = client.instructions or ""
    if "startup_error" in expect:
        assertions.that(False, "expected an error at start-up, but the server started")
    if "instructions" in expect:
        assertions.contains("instructions", expect["instructions"], instructions)
    for name in instance.variables.value(one_or_more(expect.get("toolboxes", ()))):
        # As a whole word: `test` is not listed just because `test-tools` is.
        listed = re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", instructions)
        assertions.that(listed, f"the instructions do not list the toolbox {excerpt(name)}: {excerpt(instructions)}")
    if "server_info" in expect:
        assertions.same("server_info", expect["server_info"], client.server_info, SUBSET)
    if "capabilities" in expect:
        assertions.same("capabilities", expect["capabilities"], client.capabilities, SUBSET)


def is_expected_refusal(settings: Mapping[str, Any], instance: Instance) -> bool:
    """Only a server that exited by itself has refused to start: a hang or a typo has not."""
    is_expected = "startup_error" in settings.get("expect", {}) or settings.get("expected_behavior") == "error"
    return is_expected and instance.exited_at_start


def check_refusal(settings: Mapping[str, Any], instance: Instance, assertions: Assertions) -> None:
    """Of a server that did not come up."""
    fault, server, expect = instance.refusal, instance.server, settings.get("expect", {})
    assert fault
    if not (server and is_expected_refusal(settings, instance)):
        raise fault
    if "startup_error" in expect:
        assertions.contains("stderr", expect["startup_error"], server.stderr())
    else:
        assertions.fits("stderr", settings["error_pattern"], server.stderr())
    # Hosts and scripts go by the exit status, so a complaint alone is no refusal.
    if "exit_code" not in expect and (code := server.exit_code or 0) <= 0:
        raise Unmet(f"expected a refusal to start, with an exit status above 0, but the server {describe_exit(code)}")
    unchecked = [f"`{key}`" for key in expect if key not in ("startup_error", "exit_code", "stderr")]
    if any(step["verb"] != "open_toolbox" or step.keys() - _PLACE for step in settings.get("steps", ())):
        unchecked.append("its steps")
    if unchecked:
        raise Unmet(f"the server failed to start, as expected, so {' and '.join(unchecked)} could not be checked")
