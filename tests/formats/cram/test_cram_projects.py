"""Which `.t` files are cram's, their settings, targets, and the format as someone else's plugin."""

import ast
import re
from pathlib import Path

import assay
from harness import REPOSITORY, require

GOOD = b"  $ echo a\n  a\n"
QUOTED = '\n  $ touch "$PROJECT/ran"\n'
FOREIGN = {
    "shebang": "#!perl -T\n",
    "more": "# A test.\nuse Test::More tests => 1;\nok 1;\n",
    "strict": "use strict;\nmy $text = <<END;\n",
    "pod": "=head1 SYNOPSIS\n",
    "tap": 'print "1..1\\n";\n',
    "raku": "use v6;\nuse Test;\n",
    "terra": "terra add(a: int)\n  return a\nend\n",
    "sharness": "test_description='a test'\n",
}


def test_other_languages_and_hidden_files_are_not_taken_for_cram(project):
    for name, start in FOREIGN.items():
        project.write(f"t/{name}.t", (start + QUOTED).encode())
    project.write("t/session.t", b"#!/usr/bin/env cram\nuse it well;\n" + GOOD + b"use strict;\n")
    project.write("unknown/module.t", b"module A:\n  int b\n")
    project.write("unknown/empty.t", b"")
    for hidden in (".old/one.t", "t/.two.t"):
        project.write(hidden, GOOD)

    run = project.assay("run")

    assert (run.exit_code, run.statuses, run.stderr) == (0, {"t/session": "pass"}, "")
    assert not (project / "ran").exists()
    assert set(project.assay("run", ".old", "t/.two.t").statuses) == {".old/one", "t/.two"}


def test_a_misplaced_line_or_a_bad_setting_is_named(project):
    files = {
        "four/it.t": b"Prose.\n    $ false\n",
        "none/it.t": b"$ false\n",
        "tab/it.t": b"\t$ false\n",
        "stripped/it.t": b"  $ printf 'a\\n\\nb\\n'\n  a\n\n  b\n",
        "cr/it.t": b"Prose.\r  $ false\r",
        "upper/it.T": b"$ false\n",
        "mixed/it.t": GOOD + b" $ false\n",
        "setting/it.t": GOOD,
        "prose/it.t": b"  $ true\n\n$ make install\n",
        "setting/.cramrc": b"[cram]\nverbose = True\nindnet = 4\n",
    }
    for name, content in files.items():
        project.write(name, content)

    run = project.assay("lint")

    places = {"four/it.t:2", "none/it.t:1", "tab/it.t:1", "stripped/it.t:4", "setting/.cramrc:3"}
    places |= {"cr/it.t:1", "upper/it.T:1", "mixed/it.t:3"}
    assert (run.exit_code, set(re.findall(r"(?m)^error: (\S+):", run.stderr))) == (2, places)
    assert "warning: prose/it.t:3: this command is not run" in run.stderr
    assert "did you mean 'indent'?" in run.stderr


def test_settings_come_from_files_then_flags(project):
    require("bash")
    project.write("assay.toml", "")
    project.write(".cramrc", '[cram]\nindent = "4" ; wide\nshell = bash  # not sh\nshell-opts = -o "pipefail"\n')
    project.write("a/bash.t", b"    $ false | true\n    [1]\n")
    project.write("b/.pryskrc", "[prysk]\npreserve-env = yes\ndos2unix = yes\nescape7bit = yes\nkeep-tmpdir = yes\n")
    project.write("b/kept.t", "    $ printf '%s\\r\\né\\n' $TZ | tee left\n    UTC\n    \\\\xc3.* (re)\n".encode())
    project.write("c/two.t", GOOD)

    run = project.assay("run", "a", "b", env={"TZ": "UTC", "TMPDIR": str(project.scratch)})

    assert run.statuses == {"a/bash": "pass", "b/kept": "pass"}
    assert list(Path(re.search(r"kept in (\S+)", run.output)[1]).rglob("left"))
    assert project.assay("run", "c", "--cram-indent", "2").exit_code == 0


def test_a_target_chooses_the_program_and_the_shell(project):
    require("bash")
    project.script("old/greet", "echo Hi")
    project.script("new/greet", "echo Hello")
    project.write("greet.t", b"  $ greet; echo $TESTSHELL $TZ\n  Hello\n  bash UTC\n")
    project.write(
        "assay.toml",
        """
        [targets.old]
        env = { PATH = "old:${PATH}" }
        [targets.new]
        env = { PATH = "new:${PATH}", TZ = "UTC" }
        cram_shell = "bash"
        """,
    )

    run = project.assay("run", "--target", "all")

    assert (run.status_of("greet", "old"), run.status_of("greet", "new")) == ("fail", "pass")
    assert "+Hi\n+/bin/sh GMT" in run.case("greet", "old")["differences"][0]["diff"]


def test_only_changed_sees_the_program_and_the_settings(project):
    project.script("greet", "echo Hello")
    project.write("greets.t", b'  $ "$TESTDIR/greet" > said; cat said\n  Hello\n')
    project.write("other/it.t", GOOD)

    def ran():
        return project.assay("run", "--only", "changed").ran

    assert ran() == {"greets": "pass", "other/it": "pass"}
    assert ran() == {}
    project.script("greet", "echo Hi")
    assert ran() == {"greets": "fail"}
    project.write("other/.cramrc", "[cram]\nshell = false\n")
    assert ran() == {"greets": "fail", "other/it": "fail"}


def test_a_copy_of_the_folder_works_as_a_plugin_on_the_public_names(project):
    for module in (REPOSITORY / "src/assay/formats/cram").glob("*.py"):
        text = module.read_text()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "assay":
                assert node.attr in assay.__all__
            elif isinstance(node, ast.ImportFrom) and node.module == "assay":
                assert {alias.name for alias in node.names} <= set(assay.__all__)
        assert not re.search(r"(?:from|import) assay\.", text)
        # Two formats cannot share a name, a flag or a key.
        for ours, theirs in {'NAME = "cram"': 'NAME = "copy"', '".t"': '".u"', "--cram-": "--copy-"}.items():
            text = text.replace(ours, theirs)
        project.write(f"outside/{module.name}", text.replace("cram_shell", "copy_shell").encode())
    project.write("it.u", b"  $ echo a\n  b\n")
    arguments = ("run", "--plugin", "outside.plugin")

    failed = project.assay(*arguments, env={"PYTHONPATH": str(project.root)})
    mended = project.assay(*arguments, "--update", env={"PYTHONPATH": str(project.root)})

    assert (failed.case("it")["format"], failed.status_of("it"), mended.status_of("it")) == ("copy", "fail", "pass")
    assert (project / "it.u").read_bytes() == GOOD


def test_a_file_that_was_written_for_cram_finds_its_folder_under_that_name(project):
    project.write("it.t", b'  $ pwd; test "$PWD" = "$CRAMTMP/it.t"\n  */cramtests-*/it.t (glob)\n')

    assert project.assay("run").statuses == {"it": "pass"}
