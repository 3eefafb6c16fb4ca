"""The one rule for the paths in a target's command."""

from assay.process.programs import resolve_command


def test_paths_start_at_the_root_and_other_words_stay(tmp_path):
    (tmp_path / "adapter.py").touch()
    (tmp_path / "test").mkdir()
    root = str(tmp_path)

    words = resolve_command(["./bin/run", "adapter.py", "test", "test/", "no/such", "--flag"], root)

    assert words == [f"{root}/bin/run", f"{root}/adapter.py", "test", f"{root}/test/", "no/such", "--flag"]


def test_a_program_without_a_slash_is_left_for_the_search_path(tmp_path):
    (tmp_path / "python3").touch()

    assert resolve_command(["python3"], str(tmp_path)) == ["python3"]


def test_the_arguments_of_a_command_that_runs_in_the_root_stay(tmp_path):
    (tmp_path / "server").touch()
    root = str(tmp_path)

    assert resolve_command(["bin/python", "-m", "server"], root, cwd=root) == [f"{root}/bin/python", "-m", "server"]
