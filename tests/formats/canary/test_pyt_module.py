"""The `canary` module, from inside a test."""

from pyt_files import pyt

RAISES = """
def raises(kind, call):
    try: call()
    except kind as error: return error
    sys.exit(f"no {kind.__name__}")
"""
CHECKS = {
    "light": "assert not {'json', 'argparse', 'typing', 'subprocess', 'dataclasses'} & (set(sys.modules) - BEFORE)",
    "instance": """
        assert (me.name, me.family, me.keywords) == ("instance.a=1.b=x", "instance", ["k"])
        assert me.file_path == "instance.pyt"
        assert me.file == os.path.join(me.file_root, me.file_path) and me.working_directory == os.getcwd()
        assert (me.timeout, me.attributes, me.processors, me.analyze) == (300, {"given": [1]}, 1, False)
        assert canary.test.instance.id == canary.get_job().id == me.id and os.path.exists(me.logfile())
        assert sys.argv[1:] == ["--extra"] and canary.config.get("a:b") == "c" and canary.config.get("a:z") is None
        assert canary.config.getoption("on_options") == ["opt"] and not canary.FILE_SCANNING
        p = me.parameters
        assert (p.a, p["b"], p["a", "b"], p["a,b"], p.get("z", 3)) == (1, "x", (1, "x"), (1, "x"), 3)
        assert "a" in p and "z" not in p and p == p.asdict() == dict(p.items()) == dict(zip(p.keys(), p.values()))
        raises(AttributeError, lambda: p.z)
        os.chdir("/")
        assert not canary.get_instance()
        raises(AttributeError, lambda: canary.get_instance().name)
    """,
    "executable": """
        sh = canary.Executable("sh -c")
        sh.add_default_env(A="1")
        result = sh("echo $A$B; echo e >&2; exit 3", stdout=str, error=str, env={"B": "2"}, expected_returncode=3)
        assert (result.get_output(), result.get_error(), result.out, sh.returncode) == ("12", "e", "12\\n", 3)
        sh("echo o; echo e >&2", output="both", stderr="both")
        assert Path("both").read_text() == "o\\ne\\n" and sh.name == "sh"
        raises(Exception, lambda: sh("exit 1"))
        raises(Exception, lambda: sh("exec sleep 60", timeout=0.1))
        assert sh("exec sleep 60", timeout=0.1, fail_on_error=False).returncode == 101
        raises(FileNotFoundError, lambda: canary.Executable("no-such-program"))
    """,
    "parser": """
        parsed = canary.make_std_parser().parse_args(["--analyze", "--other"])
        assert (parsed.stage, parsed.baseline, parsed.analyze, parsed.extra_args) == ("run", False, True, ["--other"])
        for flags, steps in (([], "tv"), (["--base"], "a"), (["--execute-analysis-sections"], "v")):
            sys.argv[1:], called = flags, []
            canary.patterns.ExecuteAndAnalyze(**{
                f"{step}_fn": lambda step=step: called.append(step[0]) for step in ("test", "verify", "analyze")
            })()
            assert "".join(called) == steps
        canary.get_logger("x").info("logged")
    """,
    "files": """
        from canary import filesystem as fs
        fs.touchp("a/b/c"); fs.set_executable("a/b/c"); fs.mkdirp("m", "n")
        assert fs.is_exe("a/b/c") and fs.which("z", "c", path=["a/b"]) == os.path.abspath("a/b/c")
        raises(Exception, lambda: fs.which("no-such-program", required=True))
        with fs.working_dir("w", create=True):
            Path("one").write_text("a  b\\n"); Path("two").write_text("a b\\n")
        fs.copyfile("w/one", "m"); fs.movefile("m/one", "one"); fs.force_symlink("w/two", "two")
        canary.difflib.unix_diff("one", "two", ignore_whitespace=True)
        assert raises(Exception, lambda: canary.difflib.unix_diff("one", "two")).exit_code == 64
        fs.force_copy("one", "two"); fs.remove("a"); fs.force_remove("a")
        assert fs.grep("a  b", "two") and not fs.grep("a  b", "w/two") and not os.path.exists("a")
    """,
}


def test_the_module_gives_what_canary_gives(project):
    for name, body in CHECKS.items():
        directives = "d.parameterize('a,b', [(1, 'x')]); d.keywords('k'); d.set_attribute(given=[1])"
        path = pyt(project, name, directives + RAISES, body)
        path.write_text("import pathlib, sys; BEFORE = set(sys.modules)\n" + path.read_text())

    run = project.assay("run", "-o", "opt", "--config", "a:b:c", "--", "--extra")

    assert run.statuses == {f"{name}.a=1.b=x": "pass" for name in CHECKS}
    assert run.case("parser.a=1.b=x")["stdout"] == "INFO: logged\n"
