"""The declaration of CTest build trees, and finding them. A tree is loaded once, from its top."""

import os
from collections.abc import Iterable, Sequence
from typing import Self

import assay
from assay import AssayError, Collection, Collector, Folder, Problem, Source, TestSpec, UnresolvedSpec
from assay.files.paths import from_here, relative, within, wrong_name
from assay.formats.ctest.options import INVOCATION, OPTIONS
from assay.formats.ctest.trees import (
    FILE,
    SCRATCH_PREFIX,
    SERVICES,
    builds_the_same,
    enters,
    trees_above,
    unreached_tests,
)


@assay.hookimpl
def assay_formats() -> list[assay.Format]:
    return [
        assay.Format(
            name="ctest",
            sources=[BuildTree],
            policy="assay.formats.ctest.policy:CTestPolicy",
            fixtures={SERVICES: "assay.formats.ctest.policy:SetupProcesses"},
            options=OPTIONS,
            commands={"ctest": "assay.formats.ctest.command:ctest_command"},
            after_search=_keep_the_invoked_tree,
            log_files=["canary-out.txt"],
            shows_ids=True,
            templates="assay.formats.ctest.scaffold:SCAFFOLD",
            doctor="assay.formats.ctest.listing:doctor",
            # ctest's logs, which a test that runs ctest would write.
            written_files=["*/Testing/Temporary/*"],
        )
    ]


def _keep_the_invoked_tree(collector: Collector) -> None:
    """`assay ctest` reads what ctest would: the folder that it starts in, as the top of a tree, and nothing else."""
    invocation = collector.request.option(INVOCATION)
    if invocation is None:
        return
    file = os.path.join(invocation.folder, FILE)
    trees = [source for source in collector.sources if isinstance(source, BuildTree)]
    collector.sources = []
    if trees and os.path.isfile(file):
        folder = Folder(invocation.folder, {}, trees[0].root, trees[0].base, named=True, warn=collector.warnings.append)
        collector.sources.append(BuildTree(folder, file))


class BuildTree(Source):
    format = "ctest"
    file_patterns = (FILE,)
    runs_code = True

    def __init__(self, folder: Folder, file: str) -> None:
        super().__init__(folder, file)
        self.top = os.path.dirname(file)
        self.named = folder.named
        self.name = relative(self.top, self.base)

    @classmethod
    def find(cls, folder: Folder) -> Iterable[Self]:
        if os.path.basename(folder.path).startswith(SCRATCH_PREFIX):
            return ()
        if FILE not in folder.entries or folder.entries[FILE].is_dir():
            # One in other letter case is found only to be refused.
            return super().find(folder)
        # A search without paths begins in the current folder, and never comes by the top of its tree.
        if not folder.named and folder.path != os.getcwd():
            above = list(trees_above(folder.path, folder.base))
            if above and not any(builds_the_same(folder.path, tree) for tree in above):
                return ()
            return [cls(folder, os.path.join(folder.path, FILE))]
        top = folder.path
        limit = folder.root if within(top, folder.root) else "/"
        for tree in trees_above(top, limit):
            if enters(tree, top):
                top = tree
        if not within(top, folder.base):
            folder = folder._replace(base=top)
        return [cls(folder, os.path.join(top, FILE))]

    def covers(self, path: str) -> bool:
        # A test is often named after its executable, so any path in the tree may be a case's name.
        return within(path, self.top)

    def collect(self, context: Collection) -> Iterable[UnresolvedSpec]:
        from assay.formats.ctest.cut_files import is_meant_to_be_empty
        from assay.formats.ctest.specs import specs_of

        if os.path.basename(self.file) != FILE:
            raise wrong_name(self.path, FILE)
        specs = specs_of(self, context)
        # `assay ctest` leaves a tree without tests to --no-tests.
        invocation = context.request.option(INVOCATION)
        if specs or invocation:
            return specs
        if folder := unreached_tests(self.top):
            message = f"it declares no test, and does not lead to those in {from_here(folder)}"
            remedy = "name that folder instead, or call enable_testing() before add_subdirectory() and run cmake again"
            raise AssayError(message, self.path, help=remedy)
        if self.named or not is_meant_to_be_empty(self.top):
            raise AssayError("it declares no test", self.path, help="add one with add_test(), and run cmake again")
        return specs

    def lint(self, specs: Sequence[TestSpec], context: Collection) -> Iterable[Problem]:
        """A missing program or file is no fault yet: an earlier test may make it."""
        from assay.formats.ctest.output import compile_pattern

        for spec in specs:
            lists = (patterns for name, patterns in spec.settings.items() if name.endswith("_REGULAR_EXPRESSION"))
            for pattern in (pattern for patterns in lists for pattern in patterns):
                try:
                    compile_pattern(pattern)
                except AssayError as error:
                    yield Problem(f"{spec.name}: {error.problem.message}", spec.path, help=error.problem.help)
