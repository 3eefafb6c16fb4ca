"""What is said of a `.vvt` header that cannot be read."""

import re

BROKEN = {
    "keyword : a": "did you mean 'keywords'?",
    "depends on a": "expected `:` or `=` after 'depends on'",
    "keywords (platfrom=x) : a": "did you mean 'platform'?",
    "keywords (options=a : a": "never closed",
    "keywords (options=) : a": "has no value",
    "keywords (options=a or) : a": "expected a word",
    "keywords : 'a": "the quote ' is never closed",
    ": a": "no directive to continue",
    "(a) : b": "has no command",
    "copy": "has no argument",
    "copy (rename) : a": "no pair of files",
    "parameterize : a": "has no values",
    "parameterize : a,b = 1,2 3": "has 1 values for the 2 names",
    "parameterize : a,b = 1,,2": "comma has no value",
    "parameterize : a-b = 1": "cannot name a parameter",
    "parameterize : np = two": "counts cpus",
    "parameterize (int) : a = 1.5": "is no int",
    "parameterize (int,int) : a = 1": "2 types for 1 names",
    "parameterize (staged) : stage = 1": "given twice",
    "parameterize (generator) : no-such-program": "cannot run",
    "parameterize (generator) : sh -c 'echo oops >&2; exit 3'": "exited with status 3: oops",
    "parameterize (generator) : true": "printed 0 lines",
    "parameterize (generator) : echo hello": "not JSON",
    "parameterize (generator) : echo []": "no list of parameter objects",
    """parameterize (generator) : echo '[{"a":1},{"b":1}]'""": "row 2 has the names b",
    """parameterize (generator) : printf '[{"a":1}]\\n[]'""": "0 dependencies for 1 rows",
    "skipif : nonsense": "NameError",
    "timeout : soon": "not a duration",
    "enable : maybe": "write true or false",
    "cpus : many": "whole number",
    "depends on (result=pas) : good": "did you mean 'pass'?",
    "depends on (expect=some) : good": "expect is 'some'",
    "artifact (save_on=never) : a": "save_on is 'never'",
    "set_attribute : k": "key=value",
    "analyze": "needs parameters",
    "include : absent.txt": "cannot include absent.txt: the file is missing",
}


def test_each_broken_header_costs_its_own_file_and_gives_line_cause_and_remedy(project):
    for number, directive in enumerate(BROKEN):
        project.write(f"t{number}.vvt", f"# A remark\n#VVT: {directive}\n")
    project.write("good.vvt", "print()")
    project.write("loop.vvt", "#VVT: include : a.txt\n")
    project.write("a.txt", "# A remark\n#VVT: include : loop.vvt\n")
    project.write("latin.vvt", b"#VVT: keywords : caf\xe9\n")

    run = project.assay("run")

    assert (run.exit_code, run.statuses) == (2, {"good": "pass"})
    for number, (directive, words) in enumerate(BROKEN.items()):
        said = re.search(rf"\bt{number}\.vvt:2: .*\n\s*help: .+", run.output)
        assert words in (said[0] if said else ""), directive
    assert "a.txt:2: the includes form a loop: loop.vvt -> a.txt -> loop.vvt" in run.output
    assert "latin.vvt:1:21: byte 0xe9 is not valid UTF-8" in run.output


def test_a_directive_that_would_be_lost_and_an_empty_script_are_errors(project):
    project.write("late.vvt", "import os\n\n#VVT: parameterize : n = 1 2\n")
    project.write("case.vvt", "##VVT: keywords : c\n# vvt: a remark\n#vvt: keywords : a\n")
    project.write("colon.vvt", "#VVT keywords : b\n")
    project.write("writes.vvt", "import os\nprint('''\n#VVT: keywords : a\n''')\n")
    project.write("empty.vvt", "")

    run = project.assay("lint")

    assert run.exit_code != 0
    assert "writes.vvt" not in run.output
    assert "empty.vvt: it holds no code and no directive" in run.output
    assert "late.vvt:3: this directive would have no effect: the header ends at the code on line 1" in run.output
    assert re.findall(r"(\S+): this would be read as a plain comment", run.output) == ["case.vvt:3", "colon.vvt:1"]


def test_only_a_header_that_runs_code_is_read_in_a_fork(project):
    project.write("plain.vvt", "#VVT: parameterize : n = 1\n")
    project.write("hangs.vvt", "#VVT: include : inner.txt\n")
    project.write("inner.txt", "#VVT: parameterize (generator) : sleep 60\n")

    # No fork could meet this limit.
    run = project.assay("run", env={"ASSAY_COLLECT_TIMEOUT": "0.000001"})

    assert (run.exit_code, run.statuses) == (2, {"plain.n=1": "pass"})
    assert "hangs.vvt: could not be loaded: it was still running" in run.output
