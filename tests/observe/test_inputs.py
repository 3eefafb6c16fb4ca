"""What counts as an input of a case, and what does not."""

import os
import re
import shutil
import subprocess
import sys
import time

from assay.observe.variables import NOT_COUNTED
from harness import REPOSITORY, require, wait_until
from observing import changed, edit_unnoticeably, settle, shell_case

PYTHON = f"{sys.executable} -S"

# For each: the state to begin with, what the case checks, and a change that breaks it.
BROKEN_BY = {
    "content": ("echo a > f", "grep a f", "touch -r f t; echo b > f; touch -r t f"),
    "large": ("head -c 3M /dev/zero > f", "! grep -a b f", "printf b | dd of=f bs=1 seek=2M conv=notrunc"),
    "size": ("echo a > f", "test -s f", ": > f"),
    "size-by-handle": (
        "echo a > f",
        f"{PYTHON} -c 'import os; assert os.fstat(os.open(\"f\", os.O_PATH)).st_size'",
        ": > f",
    ),
    "absent": ("", "test ! -e deep/f", "mkdir deep; touch deep/f"),
    "gone": ("touch f", "test -e f", "rm f"),
    "listing": ("touch a", 'test "$(echo *)" = a', "touch b"),
    "deep-listing": ("mkdir -p a/b", 'test -z "$(find . -type f)"', "touch a/b/c"),
    "link": ("echo a > a; echo b > b; ln -s a f", "grep a f", "ln -sf b f"),
    "linked-folder": ("mkdir a b; touch a/f; ln -s a d", "test -e d/f", "ln -sfn b d"),
    "dangling": ("ln -s a f", "test ! -e f", "touch a"),
    "mode": ("touch f; chmod +x f", "test -x f", "chmod -x f"),
    "mode-of-rewritten": ("touch f; chmod +x f", "echo true > f && ./f", "chmod -x f"),
    "shadowed": ("mkdir bin", "PATH=bin:$PATH env true", "cp /bin/false bin/true"),
    "interpreter": ("cp /bin/true i; echo '#!./i' > f; chmod +x f", "./f", "cp /bin/false i"),
    "other-session": ("echo a > f", "setsid -w grep a f", "echo b > f"),
    "by-descriptor": ("mkdir d; echo a > d/f", "exec 3< d; grep a /dev/fd/3/f", "echo b > d/f"),
    "read-then-written": ("echo a > f", "grep a f && echo a > f", "echo b > f"),
    "moved-and-back": ("echo a > f", "mv f g; grep a g && mv g f", "echo b > f"),
    "hard-link": ("echo a > f", "ln f g; grep a g && rm g", "echo b > f"),
    "output-folder": ("mkdir out", "echo a > out/f", "rm -r out"),
    "private-folder": ("", 'mkdir -m 700 "$PROJECT/../lock" && rmdir "$PROJECT/../lock"', "mkdir ../../../lock"),
    "beside-bytecode": ("mkdir __pycache__; echo a > __pycache__/f", "grep a __pycache__/f", "echo b > __pycache__/f"),
}

# What ordinary tests do, which is no reason to run them again.
ORDINARY = {
    "many-names": "for n in $(seq 20); do mktemp; done",
    "mktemp": 'f=$(mktemp); echo a > "$f"; cat "$f"',
    "mktemp-removed": 'd=$(mktemp -d); mkdir "$d/a"; echo a > "$d/a/f"; cp -r "$d/a" "$d/b"; ls "$d"; rm -r "$d"',
    "named-by-pid": 'echo a > "$TMPDIR/f.$$"; cat "$TMPDIR/f.$$"; rm "$TMPDIR/f.$$"',
    "log": "date +%N >> a.log; date +%N | tee -a ../shared.log",
    "output": "date +%N > out; cat out",
    "replaced": f"date +%N > out.$$; {PYTHON} -Pc 'import os, sys; os.replace(*sys.argv[1:])' out.$$ out; cat out",
    "pipes": "bash -c 'diff <(echo a) <(echo a) && cat <<< b > /dev/stderr && cat /dev/stdin < /dev/null'",
    "named-pipe": "mkfifo p; echo a > p & cat p; wait; rm p",
    "background": "sleep 60 & kill $!; wait; timeout 60 true",
    "terminal": f"{PYTHON} -c 'import os; open(os.ttyname(os.openpty()[1]))'",
    "machine": "nproc; id; uname -a; head -c 1 /dev/urandom | od; sort /dev/null",
    "python": f"""{sys.executable} -c 'if True:
        import logging, sqlite3, subprocess, tempfile, multiprocessing
        logging.basicConfig(filename="../python.log"); logging.error("a")
        with tempfile.TemporaryDirectory() as d, tempfile.NamedTemporaryFile(), tempfile.TemporaryFile():
            sqlite3.connect(d + "/db").execute("create table t (a)")
        subprocess.run(["true"])
        with multiprocessing.Pool(1) as pool: pool.map(abs, [1])'""",
    "node": """node -e '
        const fs = require("fs"), d = fs.mkdtempSync(require("os").tmpdir() + "/a-");
        fs.promises.writeFile(d + "/f", "a").then(() => fs.rmSync(d, {recursive: true}));
        fs.appendFileSync("../node.log", "a"); require("child_process").execSync("true")'""",
    "own-server": """node -e '
        const server = require("http").createServer((_, reply) => reply.end()).listen(0, "127.0.0.1", () =>
            fetch("http://127.0.0.1:" + server.address().port).then(() => process.exit()))'""",
}


def shell(project, name, code):
    subprocess.run(["sh", "-ec", code], cwd=project / "files" / name, check=True)


def test_each_kind_of_change_runs_the_case_that_it_breaks(project):
    shell_case(project, "bystander", "true")
    for name, (start, condition, _) in BROKEN_BY.items():
        shell_case(project, name, condition)
        shell(project, name, start)
    settle(project)

    for name, (_, _, change) in BROKEN_BY.items():
        shell(project, name, change)

    assert changed(project).ran == {f"{name}/one": "fail" for name in BROKEN_BY}


def test_temporary_files_logs_and_outputs_do_not_keep_a_case_from_being_reused(project):
    require("node")
    (project.scratch / "tmp").mkdir()
    project.env["TMPDIR"] = str(project.scratch / "tmp")
    for name, code in ORDINARY.items():
        shell_case(project, name, f"set -e\n{code}")

    settle(project)


def test_a_rebuilt_program_or_library_runs_the_cases_that_use_it(project):
    def build(output, source, *flags):
        command = [require("gcc"), "-xc", "-", "-o", project / output, *flags]
        subprocess.run(command, input=source, text=True, check=True)

    shell_case(project, "program", "../../main")
    shell_case(project, "library", "LD_LIBRARY_PATH=../.. ../../user")
    build("main", "int main() { return 0; }")
    build("libanswer.so", "int answer() { return 0; }", "-shared")
    build("user", "int answer(); int main() { return answer(); }", f"-L{project.root}", "-lanswer")
    changed(project)

    build("main", "int main() { return 1; }")
    assert changed(project).ran == {"program/one": "fail"}

    build("main", "int main() { return 0; }")
    build("libanswer.so", "int answer() { return 1; }", "-shared")
    assert changed(project).ran == {"program/one": "pass", "library/one": "fail"}


def test_a_variable_counts_unless_it_only_names_a_terminal_or_a_job(project):
    shell_case(project, "a", 'test "$MODE" != broken')
    changed(project, env={"TERM": "xterm", "GITHUB_RUN_ID": "1"})

    assert changed(project, env={"TERM": "vt100", "GITHUB_RUN_ID": "2", "TMUX_PANE": "%1"}).ran == {}
    run = changed(project, "-v", env={"MODE": "broken"})
    assert run.ran == {"a/one": "fail"}
    assert "$MODE is now set" in run.stdout


def test_the_manual_lists_the_variables_that_do_not_count():
    manual = (REPOSITORY / "docs/changed.md").read_text()

    (listed,) = re.findall(r"```text\n(.*?)```", manual, re.DOTALL)

    assert listed.split() == NOT_COUNTED


def test_a_file_that_changed_while_the_case_ran_leaves_it_not_reusable(project):
    data = project.write("files/a/f", "a")
    shell_case(project, "a", "grep a f || exit; echo > ../../started; while grep -q a f; do sleep 0.02; done")
    started = project.start("run", "--only", "changed")
    wait_until((project / "started").exists)
    edit_unnoticeably(data, "b")
    assert started.finish().ran == {"a/one": "pass"}

    run = changed(project, "-v")

    assert run.ran == {"a/one": "fail"}
    assert "files/a/f changed while it ran" in run.stdout


def test_a_case_that_breaks_its_own_next_run_is_not_reused(project):
    shell_case(project, "marker", "test ! -e f && touch f")
    shell_case(project, "counter", 'echo a >> f; test "$(cat f)" = a')
    shell_case(project, "lock", 'mkdir -m 700 "$PROJECT/../lock"')
    assert changed(project).exit_code == 0

    assert changed(project).ran == {"marker/one": "fail", "counter/one": "fail", "lock/one": "fail"}


def test_bytecode_counts_only_while_it_hides_an_edit(project):
    project.env.pop("PYTHONDONTWRITEBYTECODE", None)
    module = project.write("files/a/module.py", "good = 1\n")
    shell_case(project, "a", f"{PYTHON} -c 'import module; assert module.good'")
    settle(project)
    edit_unnoticeably(module, "good = 0\n")
    # Python takes its old bytecode for the new source, in a full run too.
    assert changed(project).ran == {"a/one": "pass"}

    shutil.rmtree(project / "files/a/__pycache__")

    assert changed(project).ran == {"a/one": "fail"}


def test_making_sure_of_a_folder_does_not_tie_a_case_to_those_that_read_in_it(project):
    shell_case(project, "maker", "mkdir -p ../reader && cat f")
    shell_case(project, "reader", "cat f")
    project.write("files/maker/f", "a")
    project.write("files/reader/f", "a")
    changed(project)

    project.write("files/maker/f", "b")

    assert changed(project).ran == {"maker/one": "pass"}


def test_a_case_that_reads_what_another_writes_runs_with_it(project):
    shell_case(project, "a", "cat source > ../made")
    shell_case(project, "b", "grep good ../made")
    project.write("files/a/source", "good")
    project.write("files/made", "good")
    settle(project, "-j", "1")

    project.write("files/a/source", "bad")

    assert changed(project, "-j", "1").ran.keys() == {"a/one", "b/one"}


def test_what_cases_have_in_common_counts_for_each_of_them(project):
    """A worker works out only once what a call on an old file comes to."""
    data = project.write("files/old", "a")
    (project / "files/link").symlink_to("old")
    project.suite("s", "grep -q a files/link && test ! -e files/absent && echo {}", scenarios="abcde")
    time.sleep(2.1)
    everything = {f"s/{name}": "error" for name in "abcde"}
    settle(project, "-j", "1")
    shutil.copytree(project / ".assay", project.scratch / "saved", symlinks=True)

    project.write("files/absent", "")
    assert changed(project).ran == everything

    (project / "files/absent").unlink()
    edit_unnoticeably(data, "b")
    shutil.rmtree(project / ".assay")
    (project.scratch / "saved").rename(project / ".assay")
    assert changed(project).ran == everything


def test_limits_and_the_number_of_cpus_are_inputs(project):
    shell_case(project, "a", 'test "$(ulimit -n)" -gt 300 && test "$(nproc)" -gt 0')
    settle(project)

    with_few_files = ["sh", "-c", 'ulimit -Sn 300; exec "$@"', "sh"]
    assert changed(project, prefix=with_few_files).ran == {"a/one": "fail"}
    if len(cpus := os.sched_getaffinity(0)) > 1:
        settle(project)
        on_one_cpu = [require("taskset"), "-c", str(min(cpus))]
        assert "the number of CPUs" in project.assay("explain", "a", prefix=on_one_cpu).stdout
