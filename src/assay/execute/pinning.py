"""Keeping a case on the CPUs that it was given."""

import os
from collections.abc import Sequence

from assay.model.problems import AssayError
from assay.model.resources import Share
from assay.process.open_mpi import leave_ranks_unbound


def pin(shares: Sequence[Share], env: dict[str, str]) -> set[int]:
    """Pin this process, and so all that it starts, to the case's CPUs on its first node. Gives those it had before."""
    before = os.sched_getaffinity(0)
    real = sorted(before)
    cpus = set()
    for share in shares:
        if share.type != "cpus" or share.node != shares[0].node:
            continue
        if not share.id.isdecimal():
            raise AssayError(f"--pin-cpus cannot pin to the CPU {share.id!r}", help="give the pool's cpus numbers")
        number = int(share.id)
        # A pool may be larger than the machine, and its CPUs then share the real ones.
        cpus.add(number if number in before else real[number % len(real)])
    os.sched_setaffinity(0, cpus or before)
    # Open MPI would move its ranks to cores of its own choosing.
    leave_ranks_unbound(env)
    return before
