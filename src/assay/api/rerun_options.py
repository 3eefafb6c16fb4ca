"""The options that a printed rerun command repeats."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from assay.model.secrets import Secrets

_REPEATED = {"plugins": "--plugin", "options": "-o"}
_COUNTS = {"resources": "-r", "oversubscribe": "--oversubscribe"}
_SINGLE = {"pool_file": "--resource-pool-file", "gpu_backend": "--gpu-backend", "repeat": "--repeat-until-fail"}
_EXTRA_VALUES = {"ctest_config": "--ctest-config", "model": "--model", "model_url": "--model-url"}
_SWITCHES = {
    "analysis_only": "-a",
    "copy_all_resources": "--copy-all-resources",
    "own_screen": "--own-screen",
    "allow_commands": "--allow-commands",
}


def rerun_options(options: Mapping[str, Any], secrets: Secrets) -> list[str]:
    """Those without which one case might end differently. -e stays out: its value may be a secret."""
    extra = options.get("extra", {})
    pairs = [(flag, value) for name, flag in _REPEATED.items() for value in options.get(name, ())]
    pairs += [(flag, f"{kind}={n}") for name, flag in _COUNTS.items() for kind, n in options.get(name, {}).items()]
    pairs += [(flag, str(options[name])) for name, flag in _SINGLE.items() if options.get(name)]
    pairs += [("--timeout", f"{options['timeout']:g}")] if options.get("timeout") else []
    pairs += [("--timeout", f"{key}={limit:g}") for key, limit in options.get("timeouts", {}).items()]
    pairs += [(flag, extra[name]) for name, flag in _EXTRA_VALUES.items() if extra.get(name)]
    pairs += [("--config", setting) for setting in _settings(extra.get("config", {}))]
    words = [word for pair in pairs for word in pair] + [flag for name, flag in _SWITCHES.items() if extra.get(name)]
    words += ["--", *options["arguments"]] if options.get("arguments") else []
    return list(map(secrets.hide, words))


def _settings(config: Mapping[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from (f"{key}:{setting}" for setting in _settings(value))
        else:
            yield f"{key}:{json.dumps(value)}"
