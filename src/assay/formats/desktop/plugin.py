"""The declaration of desktop scenarios."""

import os

import assay
from assay import named_arguments
from assay.files.toml import Table
from assay.formats.desktop.options import MODEL, MODEL_URL, OPTIONS
from assay.formats.desktop.source import DESKTOP, DesktopFile
from assay.formats.desktop.target_keys import TARGET_KEYS


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="desktop",
            sources=[DesktopFile],
            policy="assay.formats.desktop.policy:ScenarioPolicy",
            fixtures={DESKTOP.kind: "assay.formats.desktop.workplace:Workplace"},
            options=OPTIONS,
            target_keys=TARGET_KEYS,
            settings=_check_settings,
            check=_learn_secrets,
            commands={"desktop": "assay.formats.desktop.commands.group:desktop_command"},
            templates="assay.formats.desktop.scaffold:SCAFFOLD",
            doctor="assay.formats.desktop.doctor:checks",
            session="assay.formats.desktop.evidence.batch:watch",
            # The folder of results may have any name, but a run's own is always its time.
            written_files=["*/[0-9][0-9][0-9][0-9]-??-??T??-??-??*/*", "*/results/latest", ".latest-*"],
        )
    ]


def _check_settings(table: Table, root: str) -> bool:
    from assay.formats.desktop.settings import read_settings

    # A program that calls the API twice may have changed the file in between.
    read_settings.cache_clear()
    read_settings(root)
    return True


def _learn_secrets(request: assay.Request) -> None:
    if not ("desktop" in request.settings or request.option(MODEL) or request.option(MODEL_URL)):
        return
    from assay.formats.desktop.settings import read_settings

    settings = read_settings(request.root)
    chosen = settings.model.with_flags(request.extra)
    variables = (settings.model.key_variable, chosen.variable if chosen.name else None)
    keys = [os.environ.get(variable, "") for variable in variables if variable]
    apps = [[app.env, named_arguments(app.command)] for app in settings.apps.values()]
    request.secrets.learn({"api key": keys, "url": settings.model.url, "apps": apps})
