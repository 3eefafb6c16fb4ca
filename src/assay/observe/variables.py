"""The environment as an input: every variable counts, but for those that only name a terminal or a CI job."""

import fnmatch
import os
import re
import resource
import sys

from assay.model.observations import Input, Use
from assay.model.request import Request
from assay.observe.states import digest_of
from assay.plan.fingerprints import anonymous
from assay.version import __version__

# docs/changed.md has this list too.
NOT_COUNTED = """
    _ OLDPWD PWD SHLVL HOSTNAME TERM COLORTERM TERM_PROGRAM* TERM_SESSION_ID WINDOWID TMUX TMUX_PANE STY WT_SESSION
    ITERM_SESSION_ID KITTY_PID KITTY_WINDOW_ID GNOME_TERMINAL_* VSCODE_* GPG_TTY SSH_TTY SSH_CLIENT SSH_CONNECTION
    XDG_SESSION_ID INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID
    GITHUB_RUN_* GITHUB_SHA GITHUB_REF* GITHUB_HEAD_REF GITHUB_BASE_REF GITHUB_*ACTOR* GITHUB_EVENT_* GITHUB_JOB
    GITHUB_ACTION GITHUB_ACTION_* GITHUB_WORKFLOW* GITHUB_ENV GITHUB_OUTPUT GITHUB_PATH GITHUB_STATE GITHUB_STEP_SUMMARY
    RUNNER_NAME RUNNER_TRACKING_ID CI_JOB_* CI_PIPELINE_* CI_COMMIT_* CI_MERGE_REQUEST_* CI_RUNNER_* CI_CONCURRENT_*
    BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL SLURM_JOB_ID SLURM_JOBID
""".split()  # noqa: SIM905
_is_not_counted = re.compile("|".join(map(fnmatch.translate, NOT_COUNTED))).match

# Not those that follow from the size of a machine's memory, which differs a little among like machines.
_LIMITS = [getattr(resource, f"RLIMIT_{name}") for name in ("AS", "CORE", "CPU", "DATA", "FSIZE", "NOFILE", "STACK")]


def variables_now(request: Request) -> list[Input]:
    """Those that cases inherit, and a few other things that they do. No value can be read from them."""
    values = {f"${name}": value for name, value in os.environ.items() if not _is_not_counted(name)}
    values |= {f"${name}": value for name, value in request.variables.items()}
    mask = os.umask(0o077)
    os.umask(mask)
    values["the current folder"] = os.getcwd()
    values["the user or the umask"] = f"{os.geteuid()} {mask}"
    values["the limits of ulimit"] = repr([resource.getrlimit(limit) for limit in _LIMITS])
    values["the number of CPUs"] = str(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count())
    values["assay or its Python"] = f"{__version__} {sys.version} {sys.executable}"
    return [(Use.VARIABLE.value, name, digest_of(anonymous(value, request))) for name, value in sorted(values.items())]
