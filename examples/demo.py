"""Run the examples, leaving out those whose program this machine lacks, and end with the compatibility matrix."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
REPORT = REPOSITORY / "build" / "demo.html"
# The Python examples use this Python, whether or not another is installed.
PATH = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])

# These need a build, applications, servers, a CI service or a plugin.
NEED_SETTING_UP = ("ctest", "desktop", "docdb-matrix", "gitlab", "plugin")
# A suite that needs one of these has the tag `needs-PROGRAM`.
OPTIONAL_PROGRAMS = ("bash", "node")
PROGRAM_OF_TARGET = {"python": "python3", "awk": "awk", "node-http": "node"}


def is_installed(program: str, needed_by: str) -> bool:
    found = shutil.which(program, path=PATH)
    if not found:
        print(f"{program} is not installed: leaving out {needed_by}")
    return bool(found)


def assay(folder: str, *arguments: str) -> int:
    print("$", *([] if folder == "." else [f"cd {folder} &&"]), "assay", shlex.join(arguments), flush=True)
    command = [sys.executable, "-m", "assay", *arguments]
    return subprocess.call(command, cwd=REPOSITORY / folder, env={**os.environ, "PATH": PATH})


def run_examples() -> int:
    absent = [name for name in OPTIONAL_PROGRAMS if not is_installed(name, f"the suites tagged needs-{name}")]
    # examples/mcp/workbench tests a program that the user brings.
    keywords = [word for name in [*absent, "workbench"] for word in ("-k", f"not needs-{name}")]
    left_out = set(NEED_SETTING_UP)
    if "bash" in absent:
        # Its cases come from a command, so it cannot even be loaded.
        left_out.add("conformance")
    if not is_installed("sed", "examples/cram"):
        left_out.add("cram")
    if not is_installed("mongod", "examples/docdb"):
        left_out.add("docdb")
    print("Leaving out the desktop scenarios: with the desktop extra, `cd examples/desktop && assay run`")
    folders = sorted(path.name for path in (REPOSITORY / "examples").glob("[a-z]*") if path.is_dir())
    return assay(".", "run", *(f"examples/{name}" for name in folders if name not in left_out), "-q", *keywords)


def run_matrix() -> int:
    targets = [name for name, program in PROGRAM_OF_TARGET.items() if is_installed(program, f"the target {name}")]
    folder = "examples/matrix"
    report = os.path.relpath(REPORT, REPOSITORY / folder)
    REPORT.parent.mkdir(exist_ok=True)
    code = assay(folder, "run", "--target", ",".join(targets), "--report", f"html={report}")
    if REPORT.exists():
        print(f"\nThe HTML report is {REPORT}")
    return code


def main() -> int:
    code = run_examples()
    print()
    return max(code, run_matrix(), key=abs)


if __name__ == "__main__":
    sys.exit(main())
