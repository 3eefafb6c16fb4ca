"""The declaration of MCP servers' tests, and the note on the tools that no test called."""

from __future__ import annotations

from collections import defaultdict

import assay
from assay.formats.mcp import ALL_TOOLS, CHECK, CHECK_SURVEYS, EXTERNAL_SERVER, SHARED_SERVER, SNAPSHOT_SUFFIX, TOOL
from assay.formats.mcp.source import McpFile


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="mcp",
            sources=[McpFile],
            policy="assay.formats.mcp.policy:McpPolicy",
            fixtures={
                SHARED_SERVER: "assay.formats.mcp.instance:SharedServer",
                CHECK_SURVEYS: "assay.formats.mcp.check.cases:Inspections",
            },
            options=[CHECK, TOOL, ALL_TOOLS, EXTERNAL_SERVER],
            fuzzers="assay.formats.mcp.fuzz.fuzzer:fuzzers",
            after_search=_add_rules,
            # Each test starts this command anew, and has its own values for these.
            target_keys={
                "server": assay.Key(
                    list,
                    help="For MCP tests, the command that starts the server.",
                    own_variables=["port", "tmp", "config", "dir"],
                )
            },
            commands={"mcp": "assay.formats.mcp.commands:mcp_command"},
            templates="assay.formats.mcp.scaffold:SCAFFOLD",
            doctor="assay.formats.mcp.doctor:checks",
            session=_note_uncalled_tools,
            written_files=[f"*{SNAPSHOT_SUFFIX}*"],
        )
    ]


def _add_rules(collector: assay.Collector) -> None:
    if collector.request.option(CHECK):
        from assay.formats.mcp.check.cases import RuleSource

        collector.sources = [RuleSource(collector.request.root)]


@assay.hookimpl
def assay_runtest_execution_policy(case: assay.TestCase) -> assay.ExecutionPolicy | None:
    if CHECK_SURVEYS not in case.fixtures:
        return None
    from assay.formats.mcp.check.cases import RulePolicy

    return RulePolicy()


def _note_uncalled_tools(session: assay.Session) -> None:
    """At the end of the run, add a note for each server and target that has such tools."""
    listed: defaultdict[str, set[str]] = defaultdict(set)
    called: defaultdict[str, set[str]] = defaultdict(set)

    def listen(event: assay.Event) -> None:
        if isinstance(event, assay.CaseFinished) and "tools" in event.result.details:
            tools = event.result.details["tools"]
            server = tools["server"]
            if event.result.target is not None:
                server += f" [{event.result.target}]"
            listed[server].update(tools.get("listed", ()))
            called[server].update(tools.get("called", ()))
        elif isinstance(event, assay.RunEnding):
            for server in sorted(listed):
                if uncalled := sorted(listed[server] - called[server]):
                    count = f"{len(uncalled)} of {len(listed[server])}"
                    session.note(f"{server}: no test called {count} tools: {', '.join(uncalled)}")

    session.subscribe(listen)
