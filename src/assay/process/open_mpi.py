"""What assay tells Open MPI through a case's environment."""


def leave_ranks_unbound(env: dict[str, str]) -> None:
    """Keep mpiexec from binding ranks to cores, unless the user has chosen a policy."""
    env.setdefault("OMPI_MCA_hwloc_base_binding_policy", "none")
