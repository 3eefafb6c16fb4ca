import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import assay
from bench import changed, cluster, cram_files, docdb_suite, fuzz, mcp, pixels, pyt_cases, startup, tc_cases, tc_scale

BENCHMARKS = {
    "startup": startup.run,
    "tc": tc_cases.run,
    "changed": changed.run,
    "persistent": tc_scale.persistent,
    "many": tc_scale.many,
    "huge": tc_scale.huge_output,
    "cluster": cluster.run,
    "pyt": pyt_cases.run,
    "planning": pyt_cases.plan,
    "cram": cram_files.run,
    "docdb": docdb_suite.run,
    "mcp": mcp.run,
    "fuzz": fuzz.run,
    "pixels": pixels.run,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"there is no benchmark named {min(unknown)}; there are {', '.join(BENCHMARKS)}")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
    # An installed package has its bytecode.
    compileall.compile_dir(Path(assay.__file__).parent, quiet=1)
    goals = []
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="assay-bench-") as scratch:
            goals += BENCHMARKS[name](Path(scratch))
    print(f"\n{sum(goals)} of {len(goals)} goals met")
    return 0 if all(goals) else 1


sys.exit(main(sys.argv[1:]))
