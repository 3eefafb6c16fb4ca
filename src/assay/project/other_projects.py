"""Tests that lie under another `assay.toml` than the run's own."""

import os
from collections.abc import Sequence

from assay.files.paths import from_here
from assay.model.problems import AssayError
from assay.model.request import Request
from assay.plugins.formats import Format
from assay.project.config import FILE_NAME, read_config, with_formats
from assay.project.targets import learn_targets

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
            from_here(os.path.join(folder, FILE_NAME)),
            help=f"run that project by itself, with `assay run {from_here(folder)}`, and name the other paths apart",
        )
