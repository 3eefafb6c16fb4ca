"""What `assay new` and `assay init` write for tc suites."""

import os

from assay import AssayError, NewTest, Scaffold, suggestion
from assay.files.text import read_bytes

_STUB = """\
#!/bin/sh
# The input is at the path "$1", and on stdin. Print the result to stdout as JSON.
echo '{"error": "NOT_IMPLEMENTED", "message": "make this script call the program under test"}'
exit 1
"""

_SHELL = r"""#!/bin/sh
# The input is at the path "$1", and on stdin. Print the result to stdout as JSON.
set -eu
name=$(sed -n 's/.*"name" *: *"\([^"]*\)".*/\1/p' "$1")
printf '{"greeting": "Hello, %s!"}\n' "$name"
"""

_PYTHON = '''\
#!/usr/bin/env python3
"""The input is on stdin, and at the path in sys.argv[1]. Print the result to stdout as JSON."""

import json
import sys

given = json.load(sys.stdin)
json.dump({"greeting": f"Hello, {given['name']}!"}, sys.stdout)
'''

_NODE = """\
#!/usr/bin/env node
// The input is at the path in process.argv[2], and on stdin. Print the result to stdout as JSON.
// import() works whether or not the nearest package.json makes this file a module.
import("node:fs").then(({ readFileSync }) => {
  const given = JSON.parse(readFileSync(process.argv[2], "utf8"));
  console.log(JSON.stringify({ greeting: `Hello, ${given.name}!` }));
});
"""

_RUNNERS = {
    "default": (_STUB, "a runner that fails with NOT_IMPLEMENTED until you write it"),
    "shell": (_SHELL, "a passing suite in POSIX shell"),
    "python": (_PYTHON, "a passing suite in Python"),
    "node": (_NODE, "a passing suite in JavaScript, for Node"),
}
_OTHER_NAMES = {"sh": "shell", "bash": "shell", "py": "python", "js": "node", "javascript": "node"}

_GUIDE = """\
# Tests

Each suite here is a folder with a program and its scenarios:

    my-suite/
      run                       any executable: reads JSON, prints JSON
      README.md                 optional: **tags**: and **what**: lines
      .tc-config                optional: timeout=30, comparison=fuzzy, env.NAME=value
      data/
        some-scenario/
          input.json            given to `run` as its argument, and on stdin
          expected.json         what `run` must print; "<uuid>", "<number>" and "<any>" are wildcards

| To | Type |
|---|---|
| start a suite | `assay new PATH --from python` (or `shell`, `node`) |
| run everything | `assay run` |
| run what failed | `assay run --only failed` |
| accept new output | `assay run --update` |

Runs write `.tc-result` in each suite. Keep `.tc-result*` out of version control.
"""


def _new(test: NewTest) -> dict[str, str]:
    template = _OTHER_NAMES.get(test.template.lower(), test.template.lower())
    if template in _RUNNERS:
        files = {
            "run": _RUNNERS[template][0],
            "data/example-scenario/input.json": '{\n  "name": "world"\n}\n',
            "data/example-scenario/expected.json": '{\n  "greeting": "Hello, world!"\n}\n',
        }
    elif os.path.isfile(os.path.join(test.template, "run")):
        copied = _copy_of(test.template)
        files = {"run": copied.pop("run"), **copied}
    else:
        remedy = suggestion(template, _RUNNERS, f"use {', '.join(_RUNNERS)}, or the path of a suite to copy")
        raise AssayError(f"there is no template named {test.template!r}", help=remedy)
    return {**files, "README.md": _readme(test)}


def _copy_of(suite: str) -> dict[str, str]:
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(suite) for name in names)
    kept = (path for path in paths if not os.path.basename(path).lstrip(".").startswith(("tc-result", "tc-env")))
    return {
        os.path.relpath(path, suite): read_bytes(path, path).decode(errors="surrogateescape")
        for path in kept
        if "__pycache__" not in path
    }


def _readme(test: NewTest) -> str:
    what = " ".join(test.description.split()) or f"what {test.name} does"
    lines = [
        f"# {test.name}",
        "",
        "**tags**: " + ", ".join(f"`{tag}`" for tag in dict.fromkeys(("pending", "new", *test.tags))),
        f"**what**: {what}",
        *([f"**depends**: {' '.join(test.depends)}"] if test.depends else []),
        f"**priority**: {test.priority}",
        "",
        "## description",
        "",
        test.description.strip() or "Say here what this suite promises.",
    ]
    return "\n".join(lines) + "\n"


SCAFFOLD = Scaffold(
    "tc",
    {name: about for name, (_, about) in _RUNNERS.items()},
    _new,
    lambda: {"README.md": _GUIDE},
    stubs={"default": "it fails until you fill in `run`; --from python, shell or node gives one that passes"},
)
