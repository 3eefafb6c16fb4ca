"""Every command and flag in the manual is one that exists. test_examples.py runs the walk-throughs."""

import re
import shlex
import tomllib

import click
import pytest

from assay.cli.main import assay
from assay.model.problems import AssayError
from harness import REPOSITORY
from manual import PAGES, WRITTEN_PAGES, blocks, spans

EXTRAS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
MAKE_TARGETS = re.findall(r"^([a-z-]+):", (REPOSITORY / "Makefile").read_text(), re.M)
PLACEHOLDERS = {"KIND": "html", "PATH": ".", "N": "2", "I": "1", "T": "5"}
# Only parsed as shell words: they are other projects' commands.
OTHER_PROGRAMS = {".", "pipx", "pytest", "uvx", "cd", "cmake", "export", "python3", "sudo"}
FLAGS_OF_OTHERS = {
    **dict.fromkeys(("--assay", "--assay-target", "--assay-args", "--assay-run-args"), "our pytest plugin's"),
    **dict.fromkeys(("--ignore", "--maxfail"), "pytest's"),
    "--force-renderer-accessibility": "chromium",
    "--no-sandbox": "chromium",
    "--bind-to": "mpiexec",
    "--analyze": "a test script's",
    "--baseline": "a test script's",
    "--flag": "a test script's",
    **dict.fromkeys(("--site", "--build", "--track", "--build-stamp"), "Canary's, which its command line rewrites"),
    "--sort-by": "Canary's, named as absent",
}


@pytest.fixture(autouse=True)
def _only_parse(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(click.Command, "invoke", lambda command, context: None)


def simple_commands(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word in ("&&", "|", ";"):
            commands.append([])
        else:
            commands[-1].append(word)
    return commands


def parse(arguments):
    """With what is optional, such as `[--check]`, given."""
    filled = [re.sub(r"\b[A-Z]+\b", lambda word: PLACEHOLDERS.get(word[0], word[0]), word) for word in arguments]
    assay.main([word.strip("[]") for word in filled], prog_name="assay", standalone_mode=False)


def fault_in(words, *, is_whole):
    """A sentence may name a command without its arguments, so there it need not be whole."""
    match words:
        case [variable, *command] if re.match(r"\w+=", variable):
            return fault_in(command, is_whole=is_whole)
        case [python, "-m", _, *_] if python.endswith(".venv/bin/python"):
            pass  # A maintainer's way to start a part of our own tests, which takes minutes.
        case ["assay", *arguments]:
            try:
                parse(arguments)
            except (click.MissingParameter, click.exceptions.NoArgsIsHelpError) as error:
                return error.format_message() if is_whole else None
            except (click.ClickException, AssayError) as error:
                return str(error)
        case ["pip", "install", *wanted]:
            given = " ".join(wanted)
            ours = re.fullmatch(r"\.(?:\[(.+)\])?", given) or re.fullmatch(r"assay(?:\[(.+)\])? @ git\+.+", given)
            if not ours or (ours[1] and set(ours[1].split(",")) - set(EXTRAS)):
                return "it is not a clone or a git URL, with extras that exist"
        case ["make", target, *_] if target not in MAKE_TARGETS:
            return "there is no such target"
        case [program, *_] if is_whole and program not in {"make", *OTHER_PROGRAMS}:
            return "no test knows this program"
    return None


@pytest.mark.parametrize("page", WRITTEN_PAGES)
def test_each_command_is_understood(page):
    lines = [(line, True) for block in blocks(page) if block.is_commands for line in block.commands]
    named = (re.search(r"(?:^make |^pip install |(?:^|(?<= )|(?<=\$\())assay )[^)]*", span) for span in spans(page))
    lines += [(match[0], False) for match in named if match]

    faults = [(line, fault_in(words, is_whole=whole)) for line, whole in lines for words in simple_commands(line)]

    assert [(line, fault) for line, fault in faults if fault] == []


@pytest.mark.parametrize(
    "line",
    [
        "assay run --no-such-flag",
        "assay --no-such-flag",
        "assay no-such-command",
        "assay docdb fmt [--no-such-flag]",
        "assay mcp check --no-such-flag -- node index.js",
        "assay mcp record",
        "assay run --only sometimes",
        "pip install 'assay[cluster]'",
        "pip install '.[no-such-extra]'",
        "make no-such-target",
        "curl example",
    ],
)
def test_a_wrong_command_is_seen(line):
    assert fault_in(shlex.split(line), is_whole=True)


def flags_of(command, more=()):
    context = click.Context(command)
    flags = {flag for option in command.get_params(context) for flag in (*option.opts, *option.secondary_opts)}
    names = [*command.list_commands(context), *more] if isinstance(command, click.Group) else []
    return flags.union(*(flags_of(command.get_command(context, name)) for name in names))


def test_each_flag_that_a_table_or_sentence_names_exists():
    known = flags_of(assay, ["known-failures", "submit", "gc", "completion"]) | set(FLAGS_OF_OTHERS)
    named = {
        (page, flag[0]) for page in WRITTEN_PAGES for span in spans(page) if (flag := re.match(r"--\w[\w-]*", span))
    }

    def is_taken_before_a_command(flag):
        return not (
            fault_in(["assay", flag, "run"], is_whole=True) and fault_in(["assay", flag, ".", "run"], is_whole=True)
        )

    assert [
        (page, flag) for page, flag in sorted(named) if flag not in known and not is_taken_before_a_command(flag)
    ] == []


def test_nothing_sends_a_user_to_the_name_assay_on_an_index():
    files = [*PAGES, *REPOSITORY.glob("src/**/*.py"), *REPOSITORY.glob("examples/*/.github/**/*.yml")]
    by_name = re.compile(r"""(?:pip|pipx|tool) install (?:-\S+ )*['"]?assay(?![\w\[\],]* @ )""")

    assert by_name.search("pip install 'assay[cluster]'")
    assert [str(file) for file in files if by_name.search((REPOSITORY / file).read_text())] == []
