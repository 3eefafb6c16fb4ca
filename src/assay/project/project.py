"""What every operation starts from: the root, its settings, the plugins and the formats."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from assay.files.exceptions import plugin_errors
from assay.model.secrets import Secrets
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
