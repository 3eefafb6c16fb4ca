"""The declarations of `.pyt` and `.vvt` files, and of Canary's options, commands and plugins."""

from collections.abc import Sequence

import assay
from assay import Check, Link, Request, ResolvedSpec
from assay.formats.canary import command_line, conf, directories, options
from assay.formats.canary.compat import discovery
from assay.formats.canary.exit_mask import exit_status
from assay.formats.canary.pyt.source import PytFile
from assay.formats.canary.scripts import WARM_PYTHON
from assay.formats.canary.tracked import tracked_argument
from assay.formats.canary.vvt.source import VvtSource
from assay.process.programs import check_program

_COMMANDS = {
    "collect": "finding:collect",
    "select": "finding:select",
    "find": "finding:find",
    "describe": "finding:describe",
    "location": "cases:location",
    "exec": "cases:execute",
    "rebaseline": "cases:rebaseline",
    "info": "workspace:info",
    "view": "workspace:view",
    "rm": "workspace:remove",
}


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="pyt",
            sources=[conf.ConfFile, PytFile],
            policy="assay.formats.canary.policy:ScriptPolicy",
            fixtures={WARM_PYTHON.kind: "assay.formats.canary.warm:WarmPython"},
            templates="assay.formats.canary.scaffold:PYT",
            doctor=_doctor,
            after_search=conf.add_those_above,
            after_linking=_mark_placeholders,
        ),
        assay.Format(
            name="vvt",
            sources=[VvtSource],
            policy="assay.formats.canary.vvt.policy:VvtPolicy",
            templates="assay.formats.canary.scaffold:VVT",
        ),
        # Its sources and policies are those of the Canary plugins that are loaded.
        assay.Format(
            name="canary",
            sources=[],
            options=options.OPTIONS,
            defaults=options.pool_defaults,
            check=options.check,
            commands={name: f"assay.formats.canary.commands.{place}" for name, place in _COMMANDS.items()},
            argument=tracked_argument,
            rewrite_command_line=command_line.rewrite,
            exit_status=exit_status,
            skipped_folders=[".canary", ".canary.*"],
            before_linking=_before_linking,
            more_plugins=discovery.plugin_names,
            load_plugin="assay.formats.canary.compat.bridge:load",
        ),
    ]


def _before_linking(specs: Sequence[ResolvedSpec], request: Request) -> None:
    conf.govern(specs)
    directories.shorten_long_names(specs)
    directories.keep_clear_of_assets(specs)
    if request.option(options.REBASELINE):
        for spec in specs:
            spec.draft.depends_on = ()


def _mark_placeholders(specs: Sequence[ResolvedSpec]) -> None:
    """A `.pyt` file that another script depends on may be blank: it is then there only to be named."""
    for spec in specs:
        if spec.suite.format == "pyt" and spec.draft.settings.get("bare"):
            links = (link for other in spec.downstream for wanted, link in other.upstream if wanted is spec)
            if any(link.link is Link.NEEDS for link in links):
                spec.draft.settings = {**spec.draft.settings, "placeholder": True}


def _doctor() -> list[Check]:
    return [
        Check("pyt, vvt", "can run, with this Python"),
        check_program("pyt, vvt", "bash", "sourced files and environment modules"),
    ]
