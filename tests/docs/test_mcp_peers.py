import fnmatch
import re
from pathlib import Path

from assay.protocols.mcp.rules.catalogue import RULES


def test_each_rule_beside_the_peers_exists():
    patterns = re.findall(r"`([a-z]+/[a-z*-]+)`", (Path(__file__).parents[2] / "docs/mcp-peers.md").read_text())

    assert patterns
    assert [pattern for pattern in patterns if not fnmatch.filter(RULES, pattern)] == []
