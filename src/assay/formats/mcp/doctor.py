"""What this machine has for MCP tests."""

import yaml

from assay import Check
from assay.protocols.mcp.container import container_obstacle


def checks() -> list[Check]:
    found = [Check("mcp", "can run")]
    if not yaml.__with_libyaml__:
        remedy = "reinstall PyYAML from a wheel, or build it with libyaml"
        found.append(Check("mcp", "PyYAML lacks its C parser, so large test files load slowly", remedy))
    if obstacle := container_obstacle():
        remedy = "install bubblewrap, and allow user namespaces"
        found.append(Check("mcp", f"tests with `isolation: container` will be blocked: {obstacle}", remedy))
    else:
        found.append(Check("mcp", "bubblewrap works, for `isolation: container`"))
    return found
