"""The declaration of desktop scenarios, with the keys of a target that name another tool server."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

import assay
from assay import Key, named_arguments
from assay.formats.desktop.options import MODEL, MODEL_URL, OPTIONS
from assay.formats.desktop.source import DESKTOP, DesktopFile

if TYPE_CHECKING:
    from assay.files.toml import Table


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="desktop",
            sources=[DesktopFile],
            policy="assay.formats.desktop.policy:DesktopPolicy",
            fixtures={DESKTOP.kind: "assay.formats.desktop.fixture:DesktopFixture"},
            options=OPTIONS,
            target_keys=TARGET_KEYS,
            settings="assay.formats.desktop.settings:parse_settings",
            check=_learn_secrets,
            commands={"desktop": "assay.formats.desktop.commands.group:desktop_command"},
            templates="assay.formats.desktop.scaffold:SCAFFOLD",
            doctor="assay.formats.desktop.doctor:checks",
            session="assay.formats.desktop.evidence.folders:subscribe_evidence",
            # The folder of results may have any name, but a run's own is always its time.
            written_files=["*/[0-9][0-9][0-9][0-9]-??-??T??-??-??*/*", "*/results/latest", ".latest-*"],
        )
    ]


def _learn_secrets(request: assay.Request) -> None:
    if not ("desktop" in request.settings or request.option(MODEL) or request.option(MODEL_URL)):
        return
    from assay.formats.desktop.settings import model_settings_of, settings_of

    settings = settings_of(request)
    chosen = model_settings_of(request)
    variables = [settings.model.key_variable]
    if chosen.name:
        variables.append(chosen.variable)
    keys = [os.environ.get(variable, "") for variable in variables if variable]
    apps = [[app.env, named_arguments(app.command)] for app in settings.apps.values()]
    request.secrets.learn({"api key": keys, "url": settings.model.url, "apps": apps})


def _check_tools(target: Table) -> None:
    tools = target.text_or_texts("desktop_tools")
    if isinstance(tools, str) and not re.match(r"https?://.|\$\{", tools):
        raise target.error("desktop_tools", "must be an http(s) URL, or a command", 'write a command as ["a", "b"]')


def _check_headers(target: Table) -> None:
    if target.table("desktop_headers").names() and not isinstance(target.text_or_texts("desktop_tools"), str):
        raise target.error("desktop_headers", "needs a URL in desktop_tools")


def _check_private(target: Table) -> None:
    tools = target.text_or_texts("desktop_tools")
    if target.flag("desktop_private") and (isinstance(tools, str) or not tools):
        raise target.error("desktop_private", "needs a command in desktop_tools")


TARGET_KEYS = {
    "desktop_tools": Key(
        str | list, help="For desktop scenarios, the URL or the command of another tool server.", check=_check_tools
    ),
    "desktop_headers": Key(dict, help="HTTP headers for the URL in `desktop_tools`.", check=_check_headers),
    "desktop_private": Key(
        bool, help="Runs the command in `desktop_tools` on assay's private desktop.", check=_check_private
    ),
}
