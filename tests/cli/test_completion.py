"""Tab, in real shells."""

import contextlib
import os
import pty
import select
import subprocess

import pytest

from harness import require, wait_until

ODD_NAME = "it's $(a), b"
SET_UP = {
    "bash": (["--norc", "-i"], 'eval "$(assay completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload -U compinit; compinit -D -u; eval "$(assay completion zsh)"'),
}


@pytest.fixture
def known(project):
    """A project whose cases are in the workspace, and whose test file tells if it is executed again."""
    project.write("assay.toml", "[targets.golang]\n[targets.rust]")
    project.suite("login", scenarios=("bad-password", ODD_NAME))
    project.write(
        "read.pyt",
        """
        import os, canary
        open(os.environ["PROJECT"] + "/executed", "w")
        canary.directives.parameterize("n", [16, 32])
        """,
    )
    assert project.assay("run").exit_code == 0
    (project / "executed").unlink()
    yield project
    assert not (project / "executed").exists()


@contextlib.contextmanager
def terminal(project, shell):
    """Gives a function that types a line, with its tabs, and returns the arguments that assay would get."""
    options, set_up = SET_UP[shell]
    ours, theirs = pty.openpty()
    env = project.env | {"HOME": str(project.scratch), "TERM": "xterm"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([require(shell), *options], cwd=project.root, env=env, start_new_session=True, **streams)
    answer, screen = project.scratch / "arguments", bytearray()

    def answered():
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return answer.exists()

    def enter(keys):
        os.write(ours, f"{keys}\n".encode())
        try:
            wait_until(answered)
        finally:
            print(screen.decode(errors="replace"))
        arguments = answer.read_text().splitlines()
        answer.unlink()
        return arguments

    try:
        enter(f"""{set_up}; show() {{ shift; printf '%s\\n' "$@" > ~/part; mv ~/part ~/arguments; }}; show 1 2""")
        # Ctrl-A goes to the start of the line.
        yield lambda keys: enter(f"assay {keys}\x01show ")
        assert b"Traceback" not in screen
        assert b"error" not in screen
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_bash_completes_commands_options_choices_paths_targets_and_names(known):
    with terminal(known, "bash") as typed:
        assert typed("doct\t") == ["doctor"]
        assert typed("compl\tz\t") == ["completion", "zsh"]
        assert typed("run --wat\t--only not_p\t--target=go\t") == [
            *("run", "--watch", "--only", "not_pass", "--target=golang")
        ]
        assert typed("run login/da\tbad\texp\t") == ["run", "login/data/bad-password/expected.json"]
        assert typed("run --report jun\tlog\t") == ["run", "--report", "junit=login/"]
        assert typed("log read.n=3\t") == ["log", "read.n=32"]
        assert typed("run login/it\t'login/it\t\"login/it\t") == ["run", *[f"login/{ODD_NAME}"] * 3]


def test_a_broken_project_costs_only_the_answers_that_need_it(known):
    known.write("assay.toml", "[")
    known.write(".assay/workspace.sqlite3", "no database" * 100)
    with terminal(known, "bash") as typed:
        assert typed("run --target go\t login/b\t assay.t\t") == ["run", "--target", "go", "login/b", "assay.toml"]


def test_zsh_completes(known):
    known.env["EDITOR"] = known.env["VISUAL"] = "emacs"
    with terminal(known, "zsh") as typed:
        assert typed("ru\t--target go\tlogin/it\t") == ["run", "--target", "golang", f"login/{ODD_NAME}"]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("assay run --target g", "golang"),
        ("assay log login/i", f"login/{ODD_NAME}"),
        ("assay run assay.t", "assay.toml"),
    ],
)
def test_fish_completes(known, line, offered):
    script = "assay completion fish | source; complete --do-complete $argv[1]"
    command = [require("fish"), "--no-config", "-c", script, line]
    env = known.env | {"HOME": str(known.scratch)}

    run = subprocess.run(command, cwd=known.root, env=env, capture_output=True, text=True, timeout=60)

    assert (run.stdout.splitlines(), run.stderr) == ([offered], "")
