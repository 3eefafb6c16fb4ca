"""vvtest's helpers, in Python and in the shell."""

START = "import os\nimport script_util as util\n"
SCRIPTS = {
    "saves": "os.mkdir('below'); os.chdir('below')\nutil.save_test_data(a=1)\nutil.save_test_data(b=float('inf'))",
    "between": "util.save_test_data(c=util.read_test_data('saves')['a'] + 1)",
    "reads": """
assert util.read_test_data('saves') == {'a': 1, 'b': float('inf')}
assert util.read_test_data('between') == {'c': 2}""",
    "unrelated": "util.read_test_data('saves')",
    "template": r"""
os.mkdir('in')
open('in/top', 'w').write('{n = 2} {include("more")} {m >= n} \\{n\\} {sqrt(n * 3)}\n')
open('in/more', 'w').write('{m = n / 2}')
assert util.simple_aprepro('in/top', 'out', override={'n': 3}) == {'n': 3, 'm': 1.5}
assert util.readfile('out') == '3 1.5 False {n} 3.0\n'""",
    "power": "open('t', 'w').write('{2 ^ 3}')\nutil.simple_aprepro('t', None)",
    "files": """
for text in 'abc':
    util.move_aside_existing_path('f', keep=1)
    util.runcmd(['echo', text], redirect='f')
assert (util.readfile('f.old0'), os.path.exists('f.old1')) == ('b\\n', False)
util.change_permissions('f', 'g=rx', 'u+x', 'o-rwx')
assert [util.get_permissions('f', which) for which in ('group r-x', 'group r--', 'owner x')] == [True, False, True]
with util.timer('look') as clock, util.flush_streams():
    util.wait_for_disk('f')
assert clock.duration > 0""",
    "undefined": "assert util.parameter_expr('not n') and not util.parameter_expr('n > 1')",
    "absent": "util.wait_for_disk('never', timeout=0.01)",
    "differs": "util.set_have_diff()\nif util.have_diff: util.exit_diff()",
}
NEEDS = {"between": "saves", "reads": "between"}
SHELL = "#!/bin/sh\n#VVT: parameterize : n = 1\n. ./vvtest_util.sh\necho a >a; echo b >b\n"
SHELL_SCRIPTS = {
    "same": "sedfile b s/b/a/; unixdiff a b; nlinesdiff a 1; if_diff_exit_diff; parameter_expr n=1 && ! option_expr x",
    "other": "unixdiff a b; if_diff_exit_diff",
    "long": "nlinesdiff a 0; if_diff_exit_diff",
    "missing": "unixdiff a c; true",
}


def test_the_helpers_do_their_jobs_and_fail_when_they_cannot(project):
    for name, body in SCRIPTS.items():
        header = f"#VVT: depends on : {NEEDS[name]}\n" if name in NEEDS else ""
        project.write(f"{name}.vvt", f"{header}{START}{body}\n".encode())
    for name, body in SHELL_SCRIPTS.items():
        project.write(f"{name}.vvt", f"{SHELL}{body}\n".encode(), executable=True)

    run = project.assay("run")

    assert run.statuses == {
        **dict.fromkeys(("saves", "between", "reads", "template", "files", "undefined", "same.n=1"), "pass"),
        **dict.fromkeys(("unrelated", "power", "absent", "missing.n=1"), "fail"),
        **dict.fromkeys(("differs", "other.n=1", "long.n=1"), "diff"),
    }
    assert "in the template t, line 1" in run.output
