"""Every setting of assay.toml, for the manual and the JSON Schema. No command imports this.

`python -m assay.project.settings` prints the schema. tests/project/test_settings_schema.py holds this list against
what the readers accept.
"""

import json

from assay.project.settings_schema import (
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
    Kind,
    Setting,
    choice,
    json_schema,
    table,
)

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
    Setting("runner", TEXTS, "For tc suites, the command to run in place of each suite's `run`."),
    Setting("cram_shell", TEXT, "For cram files, the shell that runs them."),
    Setting("uri", TEXT, "For database suites, the server's connection string."),
    Setting("server", TEXTS, "For MCP tests, the command that starts the server."),
    Setting("desktop_tools", TEXT_OR_TEXTS, "For desktop scenarios, the URL or the command of another tool server."),
    Setting("desktop_headers", TEXT_TABLE, "HTTP headers for the URL in `desktop_tools`."),
    Setting("desktop_private", FLAG, "Runs the command in `desktop_tools` on assay's private desktop.", False),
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

_FRACTION = Kind("number from 0 to 1", {"type": "number", "minimum": 0, "maximum": 1})
_TOLERANCE = Kind("number from 0", {"type": "number", "minimum": 0})
_SKIP_CODE = Kind("integer from 1 to 255", {"type": "integer", "minimum": 1, "maximum": 255})
_EXIT_CODE = Kind(
    'integer from 0 to 255, "nonzero" or "any"',
    {"anyOf": [{"type": "integer", "minimum": 0, "maximum": 255}, {"enum": ["nonzero", "any"]}]},
)

_TC = table(
    "tc",
    "Defaults for every tc suite. A suite's `.tc-config` overrides them.",
    Setting("timeout", POSITIVE, "Each case's time limit, in seconds.", 300),
    Setting(
        "comparison",
        choice("semantic_json", "whitespace_norm", "fuzzy"),
        "How the output is compared with the expected output.",
        "semantic_json",
    ),
    Setting("fuzzy_threshold", _FRACTION, "The lowest score that passes a `fuzzy` comparison.", 0.9),
    Setting("float_tolerance", _TOLERANCE, "How much a number may differ from the expected one.", 0),
    Setting("relative_tolerance", _TOLERANCE, "By what fraction a number may differ from the expected one.", 0),
    Setting("unordered_arrays", FLAG, "Lets an array have its items in any order.", False),
    Setting("subset", FLAG, "Lets an object have keys that the expected one lacks.", False),
    Setting("parallel", FLAG, "If false, a suite's cases run one at a time, in the order of their names.", True),
    Setting(
        "runner",
        choice("process", "persistent"),
        "Whether the runner is started for each case, or is kept running for many.",
        "process",
    ),
    Setting("unwrap", FLAG, "The runner prints a reply object, and assay compares the `output` in it.", False),
    Setting("input_file", TEXT, "The name of each case's input file.", "input.json"),
    Setting("expected_file", TEXT, "The name of each case's file of expected output.", "expected.json"),
    Setting("check_input", FLAG, "If false, the input is passed on even if it is not valid JSON.", True),
    Setting("exit_code", _EXIT_CODE, "The exit status that the runner must have. The default is 0."),
    Setting("skip_exit_code", _SKIP_CODE, "The exit status by which the runner asks to skip a case, such as 77."),
    Setting("skip_file", TEXT, "A file's name. A suite or a case that has such a file is skipped."),
    Setting("cases", TEXT, "A shell command that prints the suite's cases."),
    Setting("command", TEXT, "A shell command that is the runner of a suite without a `run` file."),
    Setting("arguments", TEXT, "The runner's arguments, split as a shell would. The default is the input's path."),
    Setting("temporary_folder", FLAG, "Runs each case and its hooks in a new, empty folder.", False),
    Setting("scenario_hooks", FLAG, "Runs the `setup.sh` and `teardown.sh` in a case's own folder.", False),
    Setting("inherit_hooks", TEXT, "A folder whose hooks, and those of the folders below it, apply to its suites."),
    Setting("hook_timeout", POSITIVE, "Each hook's time limit, in seconds.", 30),
    Setting(
        "check_faults",
        choice("json", "text"),
        "Says what the output must be, and fails a case for anything that `assay fuzz` counts as a fault.",
    ),
    Setting("env", TEXT_TABLE, "Variables for runners and hooks."),
)

_VVT = table(
    "vvt",
    "How `.vvt` files are read.",
    Setting("dialect", choice("canary", "vvtest"), "The tool whose rules the files were written for.", "canary"),
)

_APP = table(
    ANY_NAME,
    "An application, under the name that scenarios use for it.",
    Setting("command", TEXTS, "The command that starts the application.", required=True),
    Setting("title", TEXT, "A part of its window's title. The default is the application's name."),
    Setting("env", TEXT_TABLE, "Variables for this application alone."),
)

_MODEL = table(
    "model",
    "The language model that carries out sentences which assay cannot read by itself.",
    Setting("name", TEXT, "The model's name on its server. `--model` overrides it."),
    Setting("url", TEXT, "The server's URL. The default is that of the model's maker. `--model-url` overrides it."),
    Setting(
        "api",
        choice("openai", "anthropic"),
        "The server's protocol. The default is `anthropic` at Anthropic's URL or for a `claude` name without a URL, "
        "and otherwise `openai`.",
    ),
    Setting("key_variable", TEXT, "The name of the environment variable that holds the API key."),
    Setting("vision", FLAG, "Whether the model is shown pictures. The default is true only at OpenAI and Anthropic."),
    Setting(
        "tool_calls",
        choice("auto", "json", "narrow"),
        "How the model asks for actions. `json` does without native tool calls, and `narrow` suits small models.",
        "auto",
    ),
    Setting("timeout", DURATION, "The time limit for each try of a request.", 120),
    Setting("max_calls", POSITIVE, "The most requests in one scenario.", 100),
    Setting("max_tokens", POSITIVE, "The most tokens of input and output in one scenario.", 500_000),
    Setting("max_reply_tokens", POSITIVE, "The most tokens in one reply, including any reasoning.", 4096),
)

_DESKTOP = table(
    "desktop",
    "Where and how desktop scenarios run.",
    Setting(
        "monitors",
        TEXTS,
        "The private desktop's monitors, each as `WIDTHxHEIGHT+X+Y`. The first is the primary one.",
        ["1280x800+0+0", "1280x800+1280+0"],
    ),
    Setting("screen", choice("private", "own"), "Whether scenarios run on a private desktop or on yours.", "private"),
    Setting("wait", DURATION, "How long a check waits for its statement to come true.", 5),
    Setting("wait_s", DURATION, "Another name for `wait`."),
    Setting("allow_commands", FLAG, "Runs the code fences in scenarios, as `--allow-commands` does.", False),
    Setting(
        "results",
        TEXT,
        "The folder for evidence. The default is `results`, beside the `scenarios` folder or else in the project root.",
    ),
    Setting("plans", TEXT, "The folder for plans and baselines. By default they are kept beside their scenarios."),
    Setting("trusted_models", TEXTS, "The names of the models whose work counts without a review."),
    table("apps", "The applications that scenarios may open.", _APP),
    _MODEL,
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
    _TC,
    _VVT,
    _DESKTOP,
)

if __name__ == "__main__":
    print(json.dumps(json_schema(SETTINGS), indent=2))
