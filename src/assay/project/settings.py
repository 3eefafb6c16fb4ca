"""Every setting of assay.toml, for the manual and the JSON Schema. No command imports this.

`python -m assay.project.settings` prints the schema. tests/project/test_settings_schema.py holds this list against
what the readers accept.
"""

import importlib.util
import json

from assay.files.settings_schema import (
    ANY_NAME,
    COUNT,
    DURATION,
    FLAG,
    NUMBER,
    POSITIVE,
    TEXT,
    TEXT_OR_TEXTS,
    TEXT_TABLE,
    TEXTS,
    Setting,
    choice,
    json_schema,
    table,
)
from assay.formats import BUILT_IN
from assay.plugins.formats import Key
from assay.plugins.manager import built_in_formats

# A built-in format that has a table describes it in such a module.
_OF_FORMATS = [f"{plugin.removesuffix('.plugin')}.settings_reference" for plugin in BUILT_IN]
_KINDS = {str: TEXT, bool: FLAG, list: TEXTS, dict: TEXT_TABLE, str | list: TEXT_OR_TEXTS}


def _of_key(name: str, key: Key) -> Setting:
    return Setting(name, _KINDS[key.type], key.help, False if key.type is bool else None)


_SERVICE = table(
    "service",
    "A server that must be ready before the target's cases run.",
    Setting("command", TEXTS, "Starts the service. Leave it out to wait for a service that someone else runs."),
    Setting(
        "ready_url",
        TEXT,
        "An `http(s)://` URL that must answer with a status below 400, or a `tcp://HOST:PORT` that must accept a "
        "connection. Without any `ready_` setting, assay connects to `${port}`.",
    ),
    Setting("ready_output", TEXT, "Text that the service prints when it is ready."),
    Setting("ready_command", TEXTS, "A command that exits with 0 when the service is ready. assay repeats it."),
    Setting("timeout", DURATION, "The time limit for becoming ready, and for `ready_command` and `stop`.", 30),
    Setting("stop", TEXTS, "A command that stops the service. What is left afterwards gets SIGTERM, then SIGKILL."),
)

_TARGET = table(
    ANY_NAME,
    "One implementation under test, which `--target NAME` selects.",
    Setting("env", TEXT_TABLE, "Variables for every case, hook and service of the target."),
    Setting("known_failures", TEXT, "The file that lists the cases known to fail, as a path from the project root."),
    Setting("reference", FLAG, "Makes this the only target from which `--update` records.", False),
    Setting("secrets", TEXTS, "The names of variables whose values assay hides in all output."),
    *(_of_key(name, key) for format in built_in_formats() for name, key in format.target_keys.items()),
    _SERVICE,
)

_BOUNDS = table(
    "bounds",
    "Limits on what cases measure.",
    table(
        ANY_NAME,
        "The key is a glob for the names of the cases that these limits apply to.",
        table(
            ANY_NAME,
            "The key is a measurement's name. A case fails if that measurement is out of bounds.",
            Setting("min", NUMBER, "The lowest value that passes."),
            Setting("max", NUMBER, "The highest value that passes."),
        ),
    ),
)

_CLUSTER = table(
    "cluster",
    "How `--cluster` reaches its workers, and which batch jobs it asks for.",
    Setting("queue", TEXT, "The partition or queue. The default is the site's."),
    Setting("account", TEXT, "The account or project to charge. The default is the site's."),
    Setting(
        "walltime",
        DURATION,
        "Each job's time limit. The default is 5 minutes more than the longest case's limit, and at least an hour.",
    ),
    Setting("jobs", POSITIVE, "How many jobs of each size exist at a time.", 1),
    Setting("cores", POSITIVE, "The CPUs of each node of a job. The default is what the cases need."),
    Setting("gpus", COUNT, "The GPUs of each node of a job. The default is what the cases need."),
    table("resources", "Other resources of a job's node.", Setting(ANY_NAME, COUNT, "How many of this resource.")),
    Setting("memory", TEXT, 'The memory of each job, such as `"8GB"`. The default is the site\'s.'),
    Setting("directives", TEXTS, 'Further options for the batch system, such as `["--qos=high"]`.'),
    Setting("prologue", TEXTS, "Shell lines that each job runs before it starts its worker."),
    Setting("python", TEXT, "The Python interpreter on the nodes. The default is the one that runs assay."),
    Setting("host", TEXT, "The address at which the nodes reach this machine. The default is its host name."),
    Setting("interface", TEXT, "The network interface to use, in place of `host`."),
    Setting(
        "wait",
        DURATION,
        "How long the run may be without a worker. The default is 4 hours for batch jobs, and otherwise 10 minutes.",
    ),
    Setting(
        "files",
        choice("auto", "shared", "send"),
        "Whether workers share the project's files or are sent a copy. With `auto`, assay asks each worker.",
        "auto",
    ),
    Setting("tls_ca", TEXT, "The certificate authority's PEM file, for a `tls://` address."),
    Setting("tls_cert", TEXT, "The certificate's PEM file, for a `tls://` address."),
    Setting("tls_key", TEXT, "The private key's PEM file, for a `tls://` address."),
)

SETTINGS = (
    Setting("paths", TEXTS, "Where a command that is given no path looks for tests, when it is run in the root."),
    Setting("plugins", TEXTS, "The plugins to load. Each is a module, `module:object` or the path of a `.py` file."),
    Setting("keep_runs", COUNT, "How many runs the workspace keeps.", 20),
    Setting("skip_oversized", FLAG, "Skips a case that needs more resources than exist, and does not block it.", False),
    Setting("secrets", TEXTS, "The names of variables whose values assay hides in all output."),
    table(
        "resources",
        "The resources of this machine that cases share.",
        Setting(ANY_NAME, COUNT, "How many there are of a resource, such as `cpus` or `gpus`."),
    ),
    table(
        "inputs",
        "What cases depend on, where `--only changed` cannot observe it.",
        Setting(ANY_NAME, TEXTS, "The key is a glob for cases' names, and the value lists their files and folders."),
    ),
    _BOUNDS,
    table("targets", "The implementations that the cases can run on.", _TARGET),
    _CLUSTER,
    *(importlib.import_module(name).TABLE for name in _OF_FORMATS if importlib.util.find_spec(name)),
)

if __name__ == "__main__":
    print(json.dumps(json_schema(SETTINGS), indent=2))
