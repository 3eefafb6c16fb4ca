"""The declaration of MCP servers' tests."""

import assay
from assay.files.terminal import in_ci
from assay.formats.mcp.source import SHARED_SERVER, SNAPSHOT_SUFFIX, McpFile


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="mcp",
            sources=[McpFile],
            policy="assay.formats.mcp.policy:McpPolicy",
            fixtures={SHARED_SERVER: "assay.formats.mcp.shared_server:SharedServer"},
            # Each test starts this command anew, and has its own values for these.
            target_keys={"server": assay.Key(list, own_variables=["port", "tmp", "config", "dir"])},
            commands={"mcp": "assay.formats.mcp.commands.group:mcp_command"},
            templates="assay.formats.mcp.scaffold:SCAFFOLD",
            doctor="assay.formats.mcp.doctor:checks",
            session=_session,
            written_files=[f"*{SNAPSHOT_SUFFIX}*"],
        )
    ]


def _session(session: assay.Session) -> None:
    from assay.formats.mcp.coverage import watch

    if in_ci():
        session.report.untimed |= {McpFile.format}
    watch(session)
