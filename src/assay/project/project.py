"""What every operation starts from: the root, its settings, the plugins and the formats."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from assay.files.exceptions import plugin_errors
from assay.files.paths import CONFIG_NAME, from_here
from assay.model.problems import AssayError
from assay.model.request import Request
from assay.model.secrets import Secrets
from assay.plugins.formats import Format
from assay.plugins.manager import Plugins
from assay.project.config import WORKSPACE_NAME, find_root, read_config, with_formats
from assay.project.targets import learn_targets


class Project:
    """The project that governs some paths. Of the options, only those of the stage `project` are read."""

    def __init__(self, paths: Sequence[object], options: Mapping[str, Any]) -> None:
        os.environ.update(options.get("variables") or {})
        self.root = find_root(paths)
        config = read_config(self.root)
        given = options.get("plugins") or ()
        self.plugins = Plugins([*config.plugins, *([given] if isinstance(given, str) else given)], self.root)
        self.config = with_formats(config, self.root, self.plugins.formats)
        self.workspace = os.path.abspath(options.get("workspace") or os.path.join(self.root, WORKSPACE_NAME))
        self.secrets = Secrets(listed=self.config.secrets)
        learn_targets(self.secrets, self.config.targets)
        self.defaults: dict[str, Any] = {}
        """What plugins give as the options' defaults."""
        with plugin_errors("a plugin failed in assay_option_defaults"):
            for answer in reversed(self.plugins.hook.assay_option_defaults()):
                self.defaults.update(answer)


# What these keys say changes no verdict, or is honoured here.
_HARMLESS_KEYS = {"secrets", "paths", "keep_runs", "skip_oversized", "resources", "cluster", "targets"}


def join_project(folder: str, request: Request, formats: Sequence[Format]) -> None:
    """Hide that project's secrets too. Raises AssayError if its tests cannot run rightly without its other settings."""
    config = read_config(folder)
    assert config.top
    request.secrets.list_names(config.secrets)
    request.secrets.learn(os.environ)
    needed = set(config.top.names()) - _HARMLESS_KEYS
    if not needed:
        targets = with_formats(config, folder, formats).targets
        learn_targets(request.secrets, targets)
        has_reference = any(target.reference for target in targets.values())
        if (targets and request.targets) or (has_reference and request.update):
            needed.add("targets")
    if needed:
        raise AssayError(
            f"this run does not read its {', '.join(sorted(needed))}, which the tests below it need",
            from_here(os.path.join(folder, CONFIG_NAME)),
            help=f"run that project by itself, with `assay run {from_here(folder)}`, and name the other paths apart",
        )
