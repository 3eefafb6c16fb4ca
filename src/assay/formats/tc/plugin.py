"""The declaration of tc suites."""

import glob
import os

import assay
from assay.formats.tc import options
from assay.formats.tc.hook_search import GLOBAL_FIXTURE, SUITE_FIXTURE
from assay.formats.tc.scenario import PERSISTENT_RUNNER, TABLE_WRITER
from assay.formats.tc.settings import read_project_settings
from assay.formats.tc.source import TcSuite, drop_unrelated_folders, share_settings
from assay.process.programs import check_program


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="tc",
            sources=[TcSuite],
            policy="assay.formats.tc.policy:ScenarioPolicy",
            fixtures={
                SUITE_FIXTURE: "assay.formats.tc.hooks:SuiteHooks",
                GLOBAL_FIXTURE: "assay.formats.tc.hooks:GlobalHooks",
                PERSISTENT_RUNNER: "assay.formats.tc.persistent:PersistentRunner",
                TABLE_WRITER: "assay.formats.tc.table_writer:TableWriter",
            },
            fuzzers="assay.formats.tc.fuzz.fuzzer:fuzzers",
            options=[options.PARALLEL],
            target_keys={
                "runner": assay.Key(
                    list,
                    help="For tc suites, the command to run in place of each suite's `run`.",
                    check=options.check_runner,
                )
            },
            settings=read_project_settings,
            defaults=options.defaults,
            templates="assay.formats.tc.templates:SCAFFOLD",
            doctor=_doctor,
            argument=options.tag_argument,
            search_folders=[options.TESTS_FOLDER],
            before_search=share_settings,
            after_search=drop_unrelated_folders,
            session="assay.formats.tc.session:start_session",
            stored_results="assay.formats.tc.result_files:stored_results",
            cases_are_folders=True,
            written_files=_written_files,
        )
    ]


def _doctor() -> list[assay.Check]:
    return [assay.Check("tc", "can run"), check_program("tc", "bash", "config.sh, tc-env and cases=")]


def _written_files() -> list[str]:
    chosen = filter(None, (os.environ.get("TC_RESULT_FILE"), options.log_file()))
    return [".tc-result*", "tc-result*", "tc-env", ".tc-env", *(f"{glob.escape(name)}*" for name in chosen)]
