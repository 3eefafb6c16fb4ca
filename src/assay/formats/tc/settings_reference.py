"""The settings of assay.toml for tc suites, as the manual and the JSON Schema give them."""

from assay.files.settings_schema import (
    FLAG,
    POSITIVE,
    TEXT,
    TEXT_TABLE,
    Kind,
    Setting,
    choice,
    table,
)

_FRACTION = Kind("number from 0 to 1", {"type": "number", "minimum": 0, "maximum": 1})
_TOLERANCE = Kind("number from 0", {"type": "number", "minimum": 0})
_SKIP_CODE = Kind("integer from 1 to 255", {"type": "integer", "minimum": 1, "maximum": 255})
_EXIT_CODE = Kind(
    'integer from 0 to 255, "nonzero" or "any"',
    {"anyOf": [{"type": "integer", "minimum": 0, "maximum": 255}, {"enum": ["nonzero", "any"]}]},
)

TABLE = table(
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
