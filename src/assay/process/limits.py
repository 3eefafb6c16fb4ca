"""How much this process may use: CPUs, open files for its workers, and time for loading a file that is code."""

import contextlib
import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from assay.model.problems import AssayError

# macOS calls its hard limit infinite, but refuses a soft one above this.
_MOST_OPEN_FILES = 10_240
# A worker's channel is two sockets. The spare ones are for the workspace, reports and plugins.
_FILES_PER_WORKER = 2
_SPARE_FILES = 24

COLLECT_TIMEOUT_S = 30.0
COLLECT_TIMEOUT_VARIABLE = "ASSAY_COLLECT_TIMEOUT"


def usable_cpus() -> int:
    """The CPUs that we may run on, or fewer under a cgroup's quota, as in a container."""
    cpus = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cpus = len(os.sched_getaffinity(0))
    for folder in _cgroup_folders():
        if quota := _cpu_quota(folder):
            cpus = min(cpus, quota)
    return cpus


def _cgroup_folders() -> Iterator[Path]:
    """The folders of our CPU cgroups, version 1 or 2, and of those above them, whose quotas bind us too."""
    try:
        memberships = Path("/proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
        mounts = Path("/proc/self/mountinfo").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    groups = {}
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = Path(path)
        elif "cpu" in controllers.split(","):
            groups["cgroup"] = Path(path)
    for line in mounts:
        place, _, filesystem = line.partition(" - ")
        group = groups.get(filesystem.partition(" ")[0])
        if group is None:
            continue
        # A container's mount shows only its own part of the hierarchy.
        top, mount_point = place.split(" ")[3:5]
        for level in (group, *group.parents):
            if level.is_relative_to(top):
                yield mount_point / level.relative_to(top)


def _cpu_quota(folder: Path) -> int | None:
    """In CPUs, rounded up. No quota is written `max` in version 2, and -1 in version 1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
            if quota > 0:
                return math.ceil(quota / period)
    return None


def most_workers() -> int:
    """How many workers the limit on open files has room for, inside `more_open_files`."""
    try:
        in_use = len(os.listdir("/dev/fd"))
    except OSError:
        in_use = 0
    return max(1, (_open_files_ceiling() - in_use - _SPARE_FILES) // _FILES_PER_WORKER)


@contextlib.contextmanager
def more_open_files() -> Iterator[None]:
    """Raise this process's soft limit for a while. Tests must not inherit it: it breaks programs that use select."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (_open_files_ceiling(), before[1]))
    try:
        yield
    finally:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, before)


def _open_files_ceiling() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    reachable = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
    return max(soft, reachable)


def collect_timeout() -> float:
    text = os.environ.get(COLLECT_TIMEOUT_VARIABLE) or str(COLLECT_TIMEOUT_S)
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise AssayError(f"{COLLECT_TIMEOUT_VARIABLE} is {text!r}", help="give a number of seconds above 0")
