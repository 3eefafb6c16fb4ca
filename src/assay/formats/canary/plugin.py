"""The declarations of `.pyt` and `.vvt` files, and of Canary's options, commands and plugins.

Every command loads this, so the functions below import what they need only once they know that it is needed.
"""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import assay
from assay import Argument, Check, Request, ResolvedSpec
from assay.files.paths import nearest_with
from assay.formats.canary import command_line, options, sources
from assay.formats.canary.constants import CANARY_FORMATS, CONFIG_FILE, GIT_PREFIX, REPORTER_PREFIX, WARM_PYTHON
from assay.formats.canary.options import SETTINGS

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
            sources=[sources.ConfFile, sources.PytFile],
            policy="assay.formats.canary.running.policy:ScriptPolicy",
            fixtures={WARM_PYTHON.kind: "assay.formats.canary.running.warm:WarmPython"},
            templates="assay.formats.canary.scaffold:PYT",
            doctor=_doctor,
            after_search=sources.add_conf_files_above,
            after_linking=_after_linking,
            log_files=["canary-out.txt"],
            error_log_files=["canary-err.txt"],
            shows_ids=True,
        ),
        assay.Format(
            name="vvt",
            sources=[sources.VvtFile],
            policy="assay.formats.canary.running.vvt:VvtPolicy",
            templates="assay.formats.canary.scaffold:VVT",
            settings="assay.formats.canary.dialect:read_dialect",
            after_linking=_after_linking_vvt,
            session="assay.formats.canary.running.vvt_session:start",
            log_files=["execute.log"],
            shows_ids=True,
        ),
        # Its sources and policies are those of the Canary plugins that are loaded.
        assay.Format(
            name="canary",
            sources=[],
            options=options.OPTIONS,
            defaults=options.pool_defaults,
            check=options.check,
            commands={name: f"assay.formats.canary.commands.{place}" for name, place in _COMMANDS.items()},
            argument=_argument,
            rewrite_command_line=_rewrite_command_line,
            exit_status=options.exit_status,
            shows_ids=True,
            report_files=command_line.REPORT_FILES,
            skipped_folders=[".canary", ".canary.*"],
            before_linking=_before_linking,
            more_plugins=_plugin_names,
            load_plugin="assay.formats.canary.compat.bridge:load",
        ),
    ]


@assay.hookimpl(wrapper=True)
def assay_modify_options(options: dict[str, Any], root: str) -> Generator[None, Any, Any]:
    """Around the plugins, which see the file's settings and may change them."""
    if settings := _settings(root):
        from assay.formats.canary.config_file import set_environment

        options[SETTINGS.name] = settings
        set_environment(settings.get("environment", {}), options.get("variables", {}))
    answers = yield
    if SETTINGS.name in options:
        from assay.formats.canary.config_file import apply_settings

        apply_settings(options[SETTINGS.name], options)
    return answers


def _settings(root: str) -> dict[str, Any]:
    folder = nearest_with(CONFIG_FILE, root)
    if folder is None:
        return {}
    from assay.formats.canary.config_file import read_settings

    return read_settings(os.path.join(folder, CONFIG_FILE))


def _rewrite_command_line(words: list[str], flags_of: Callable[[str], set[str] | None]) -> list[str]:
    if words[:1] == ["report"] and words[1:] and flags_of(REPORTER_PREFIX + words[1]) is not None:
        return [REPORTER_PREFIX + words[1], *words[2:]]
    return command_line.rewrite(words, flags_of)


def _argument(word: str) -> Argument | None:
    if not word.startswith(GIT_PREFIX):
        return None
    from assay.formats.canary.path_files import tracked_argument

    return tracked_argument(word)


def _before_linking(specs: Sequence[ResolvedSpec], request: Request) -> None:
    if any(spec.suite.format in CANARY_FORMATS for spec in specs):
        from assay.formats.canary.expanding import linking

        linking.link_conf_files(specs)
        linking.shorten_long_names(specs)
        linking.keep_clear_of_assets(specs)
    if settings := request.option(SETTINGS):
        from assay.formats.canary.config_file import set_default_timeouts

        set_default_timeouts(settings, specs)
    if request.option(options.REBASELINE):
        for spec in specs:
            spec.draft.depends_on = ()


def _after_linking(specs: Sequence[ResolvedSpec]) -> None:
    if any(spec.suite.format == "pyt" for spec in specs):
        from assay.formats.canary.expanding import linking

        linking.mark_placeholders(specs)


def _after_linking_vvt(specs: Sequence[ResolvedSpec]) -> None:
    if any(spec.suite.format == "vvt" for spec in specs):
        from assay.formats.canary.expanding.nearest import release_from_masked

        release_from_masked(specs)


def _doctor() -> list[Check]:
    from assay.process.programs import check_program

    return [
        Check("pyt, vvt", "can run, with this Python"),
        check_program("pyt, vvt", "bash", "sourced files and environment modules"),
    ]


def _plugin_names(root: str) -> list[str]:
    """Those of the entry-point group `canary`, the configuration and CANARY_PLUGINS. `no:NAME` leaves one out."""
    listed = [word.strip() for word in os.environ.get("CANARY_PLUGINS", "").split(",") if word.strip()]
    listed[:0] = _settings(root).get("plugins", ())
    installed = [value for name, value in _entry_points() if f"no:{name}" not in listed]
    wanted = [name for name in listed if not name.startswith("no:")]
    return [name for name in (*installed, *wanted) if f"no:{name}" not in listed]


def _entry_points() -> Iterator[tuple[str, str]]:
    for folder in sys.path:
        try:
            names = sorted(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info")))
        except OSError:
            continue
        for name in names:
            # Canary's own entry points are its formats and back ends, which need all of Canary.
            if not name.lower().startswith(("canary_wm-", "canary_wm.")) and _has_group(f"{folder}/{name}"):
                # Importing this takes many times as long as the look above.
                from importlib.metadata import Distribution

                for point in Distribution.at(f"{folder}/{name}").entry_points.select(group="canary"):
                    yield point.name, f"{point.module}:{point.attr}" if point.attr else point.module


def _has_group(distribution: str) -> bool:
    try:
        with open(f"{distribution}/entry_points.txt", "rb", buffering=0) as file:
            return b"[canary]" in file.read()
    except OSError:
        return False
