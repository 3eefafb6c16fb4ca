"""The hooks of Canary that are called, in the order of a run, and what becomes of the others."""

from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("canary")

# These only show things, so a run without them has the same verdicts. Any other hook that is not below is refused.
HARMLESS = (
    "canary_capabilities",
    "canary_skills",
    "canary_query_*",
    "canary_fetch_*",
    "canary_cdash_name",
    "canary_cdash_labels_for_subproject",
    "canary_resource_pool_describe",
)


@hookspec
def canary_addhooks(pluginmanager: Any) -> None:
    """As the plugin is loaded: declare hooks for other plugins."""


@hookspec
def canary_addoption(parser: Any) -> None:
    """Declare flags."""


@hookspec
def canary_addcommand(parser: Any) -> None:
    """Declare commands."""


@hookspec
def canary_subcommand() -> Any:
    """A command. The older spelling of the hook above."""


@hookspec
def canary_reporter() -> Any:
    """A kind of report."""


@hookspec
def canary_session_reporter() -> Any:
    """The older spelling of the hook above."""


@hookspec
def canary_addconfig(config: Any) -> None:
    """Declare sections of the configuration."""


@hookspec
def canary_cmdline_modifyargs(parser: Any, args: Any) -> None:
    """Edit the options."""


@hookspec
def canary_configure(config: Any) -> None:
    """Once the options are known."""


@hookspec(firstresult=True)
def canary_resource_pool_fill(config: Any, pool: Any) -> Any:
    """The whole pool. Older plugins edit `pool` and give nothing."""


@hookspec
def canary_gpu_backend_detect(config: Any) -> Any:
    """The name of the plugin's kind of GPU, if this machine has it."""


@hookspec
def canary_gpu_list_gpus(config: Any) -> Any:
    """Those GPUs."""


@hookspec
def canary_resource_pool_update(config: Any, pool: Any) -> None:
    """Edit the pool."""


@hookspec
def canary_collectstart(collector: Any) -> None:
    """Before the walk."""


@hookspec(firstresult=True)
def canary_testcase_generator(root: str, path: str) -> Any:
    """The generator of one file. The older spelling of `collector.add_generator`."""


@hookspec(firstresult=True)
def canary_generator(root: str, path: str) -> Any:
    """The oldest spelling of the same."""


@hookspec
def canary_collect_modifyitems(collector: Any) -> None:
    """After the walk."""


@hookspec
def canary_collect_report(collector: Any) -> None:
    """Once the files are settled."""


@hookspec
def canary_generatestart(generator: Any) -> None:
    """Before the files are read."""


@hookspec
def canary_generate_modifyitems(generator: Any) -> None:
    """Edit the specs."""


@hookspec
def canary_generate_report(generator: Any) -> None:
    """Once they are edited."""


@hookspec
def canary_selectstart(selector: Any) -> None:
    """Add rules for specs."""


@hookspec
def canary_select_modifyitems(selector: Any) -> None:
    """Edit or mask specs, after the rules."""


@hookspec
def canary_select_report(selector: Any) -> None:
    """Once they are selected."""


@hookspec
def canary_rtselectstart(selector: Any) -> None:
    """Add rules for jobs."""


@hookspec(firstresult=True)
def canary_resource_pool_accommodates(case: Any) -> Any:
    """A false outcome masks the job."""


@hookspec
def canary_rtselect_modifyitems(selector: Any) -> None:
    """Edit or mask jobs, after the rules."""


@hookspec
def canary_rtselect_report(selector: Any) -> None:
    """Once they are selected."""


@hookspec
def canary_sessionstart(session: Any) -> None:
    """Before any case."""


@hookspec
def canary_runtests_start(runner: Any) -> None:
    """Just after that."""


@hookspec(firstresult=True)
def canary_runtest_launcher(case: Any) -> Any:
    """An object whose `run(job)` gives an exit code."""


@hookspec(firstresult=True)
def canary_runtest_execution_policy(case: Any) -> Any:
    """An object whose `execute(case)` gives an exit code. The older spelling of the hook above."""


@hookspec
def canary_runteststart(case: Any) -> None:
    """After staging, in the case's directory."""


@hookspec
def canary_runtest_finish(case: Any) -> None:
    """After the verdict, in the case's directory."""


@hookspec(firstresult=True)
def canary_cdash_labels(case: Any) -> Any:
    """More labels for the result."""


@hookspec(firstresult=True)
def canary_cdash_subproject_label(case: Any) -> Any:
    """One more."""


@hookspec
def canary_cdash_named_measurements(case: Any) -> Any:
    """More measurements, by their names."""


@hookspec
def canary_cdash_artifacts(case: Any) -> Any:
    """The paths of files to attach."""


@hookspec
def canary_runtest_rebaseline(case: Any) -> None:
    """Before `assay rebaseline` updates a case's baselines, in its directory."""


@hookspec
def canary_runtests_finish(runner: Any) -> None:
    """After the last case."""


@hookspec
def canary_runtests_report(runner: Any) -> None:
    """Just after that."""


@hookspec
def canary_sessionfinish(session: Any) -> None:
    """Before the reports are written."""


@hookspec
def canary_finish(config: Any) -> None:
    """The last of a run."""
