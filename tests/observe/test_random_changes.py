"""After each of many random changes, `--only changed` gives exactly the verdicts of a full run."""

import os
import random
import shlex
import shutil
import string
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import assay
from harness import require, skip_without
from observing import edit_unnoticeably

PROGRAMS = Path(__file__).with_name("programs")
FILES = [f"{folder}/{name}" for folder in ("left", "right") for name in ("a", "b", "c")]
LINKS = {"to-file": FILES, "to-link": ["to-file", *FILES], "to-folder": ["left", "right"]}
PATHS = [*FILES, "to-file", "to-link", "to-folder/a", "to-folder/../left/b"]
TOOLS = ["first-tool", "second-tool"]
VARIABLES = ["FIRST_VARIABLE", "SECOND_VARIABLE"]
QUESTIONS = {
    "read": PATHS,
    "exists": PATHS,
    "executable": PATHS,
    "list": ["left", "right", "to-folder"],
    "link": list(LINKS),
    "run": TOOLS,
    "variable": VARIABLES,
}
CASES_PER_LANGUAGE = 2


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """The same probe in each language."""
    built = tmp_path_factory.mktemp("built")
    compiler = [require("gcc"), PROGRAMS / "probe.c", "-o"]
    subprocess.run([*compiler, built / "dynamic"], check=True)
    if subprocess.run([*compiler, built / "static", "-static"]).returncode:
        skip_without("a static C library")
    return {
        "shell": ["sh", PROGRAMS / "probe.sh"],
        "python": [sys.executable, "-IS", PROGRAMS / "probe.py"],
        "node": [require("node"), PROGRAMS / "probe.js"],
        "static": [built / "static"],
        "dynamic": [built / "dynamic"],
    }


class World:
    """A few files, links, programs and variables, with cases that ask about them. Each change says what it did."""

    def __init__(self, project, commands, seed):
        self.project = project
        self.random = random.Random(seed)
        self.folder = project / "world"
        project.env["PATH"] = f"{self.folder}/early:{self.folder}/late:{project.env['PATH']}"
        # Node takes several times as long to start if it has certificates to load.
        project.env.pop("NODE_EXTRA_CA_CERTS", None)
        for name in FILES:
            project.write(f"world/{name}", self.word() + "\n")
        (self.folder / FILES[-1]).unlink()
        for name, targets in LINKS.items():
            (self.folder / name).symlink_to(targets[0])
        for name in TOOLS:
            project.script(f"world/late/{name}", f"printf {self.word()}")
        self.cases = []
        for language, command in commands.items():
            words = shlex.join(map(str, command))
            project.script(f"{language}/run", f'cd world && exec {words} "$TC_DATA_DIR/questions"')
            self._add_cases(language)

    def _add_cases(self, language):
        # Between them, a language's cases ask every kind of question.
        kinds = self.random.sample([*QUESTIONS, "read"], len(QUESTIONS) + 1)
        for index in range(CASES_PER_LANGUAGE):
            lines = [f"{kind} {self.random.choice(QUESTIONS[kind])}\n" for kind in kinds[index::CASES_PER_LANGUAGE]]
            self.project.write(f"{language}/data/{index}/questions", "".join(lines))
            self.cases.append(f"{language}/{index}")
            self.expect_what_it_says(self.cases[-1])

    def expect_what_it_says(self, case):
        language, index = case.split("/")
        project = self.project
        env = project.env | {"TC_DATA_DIR": str(project / language / "data" / index)}
        said = subprocess.check_output([project / language / "run"], cwd=project.root, env=env)
        project.scenario(language, index, {}, said)

    def word(self):
        return "".join(self.random.choices(string.ascii_lowercase, k=8))

    def _file(self, *, exists, among=FILES):
        paths = [self.folder / name for name in among if (self.folder / name).exists() == exists]
        return self.random.choice(paths) if paths else None

    def _file_or_program(self):
        programs = [f"{folder}/{name}" for folder in ("early", "late") for name in TOOLS]
        return self._file(exists=True, among=[*FILES, *programs])

    def edit(self):
        path = self._file_or_program()
        edit_unnoticeably(path, path.read_text()[:-9] + self.word() + "\n")
        return path

    def create(self):
        if path := self._file(exists=False):
            path.write_text(self.word() + "\n")
        return path

    def delete(self):
        if path := self._file(exists=True):
            path.unlink()
        return path

    def rename(self):
        old, new = self._file(exists=True), self.folder / self.random.choice(FILES)
        if old in (None, new):
            return None
        return old, old.rename(new)

    def chmod(self):
        path = self._file_or_program()
        path.chmod(path.stat().st_mode ^ 0o111)
        return path

    def retarget(self):
        link = self.folder / self.random.choice(list(LINKS))
        target = self.random.choice([name for name in LINKS[link.name] if name != os.readlink(link)])
        link.unlink()
        link.symlink_to(target)
        return link, target

    def shadow(self):
        name = f"world/early/{self.random.choice(TOOLS)}"
        if not (self.project / name).exists():
            return self.project.script(name, f"printf {self.word()}")
        shutil.rmtree(self.folder / "early")
        return "nothing is shadowed"

    def set_variable(self):
        name = self.random.choice(VARIABLES)
        if self.project.env.pop(name, None) is None or self.random.random() < 0.5:
            self.project.env[name] = self.word()
        return name

    def changes(self):
        """Makes one at each step. Every kind comes once before any comes again."""
        kinds = [self.edit, self.create, self.delete, self.rename, self.chmod, self.retarget, self.shadow]
        kinds.append(self.set_variable)
        while True:
            for change in self.random.sample(kinds, len(kinds)):
                if what := change():
                    yield f"{change.__name__} {what}"


def try_changes(world, count, run):
    """`run` takes a workspace and a value for `--only`, and gives each case's status with whether it was reused."""
    reused, broken = Counter(), Counter()
    assert run(".assay", "changed") == dict.fromkeys(world.cases, ("pass", False))
    changes = world.changes()
    for step in range(count):
        change = next(changes)
        selective = run(".assay", "changed")
        full = run("../full", "all")

        verdicts = {case: (status, False) for case, (status, _) in selective.items()}
        assert verdicts == full, f"change {step}: {change}"
        for case, (status, is_reused) in selective.items():
            language = case.partition("/")[0]
            assert status in ("pass", "fail")
            reused[language] += is_reused
            if status == "fail":
                broken[language] += 1
                # Only a case that passes can be wrongly reused.
                world.expect_what_it_says(case)
    print(f"of {count * CASES_PER_LANGUAGE} results in each language, reused: {reused}; broken: {broken}")
    assert len(broken) == len(reused) == 5
    assert min(reused.values()) >= count * CASES_PER_LANGUAGE / 8
    assert reused.total() >= count * len(world.cases) / 4


def test_after_each_random_change_the_verdicts_are_those_of_a_full_run(project, commands):
    def run(workspace, only):
        cases = project.assay("run", "--only", only, "--workspace", workspace).report["cases"]
        return {case["name"]: (case["status"], case["reused"]) for case in cases}

    try_changes(World(project, commands, seed=0), 16, run)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 21))
def test_so_they_are_after_each_of_two_thousand(project, commands, monkeypatch, seed):
    def run(workspace, only):
        for name in os.environ.keys() - project.env.keys():
            monkeypatch.delenv(name)
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        results = assay.run(only=only, workspace=workspace, jobs=1).results
        return {result.name: (result.status, result.reused) for result in results}

    monkeypatch.chdir(project.root)
    try_changes(World(project, commands, seed), 100, run)
