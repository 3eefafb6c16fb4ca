"""The Python API does what the commands do."""

import copy
import dataclasses
import inspect
import os
import pickle
import subprocess
import sys
import threading

import pytest

import assay


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.root)
    for name in [name for name in os.environ if name not in project.env]:
        monkeypatch.delenv(name)
    return project


def test_it_runs_twice_in_one_process_and_prints_nothing(here, capfd):
    here.suite("suite", scenarios={"good": (1, 1), "bad": (1, 2)})
    events = []

    first = assay.run(listener=events.append, reports={"junit": here / "junit.xml"})
    second = assay.run(here / "suite", only="failed", update=True)

    assert [(result.name, result.status) for result in first.results] == [("suite/bad", "fail"), ("suite/good", "pass")]
    assert first.results[0].differences == (assay.Difference("$", "2", "1"),)
    assert (first.exit_code, second.exit_code, len(second.results)) == (1, 0, 1)
    assert (type(events[0]), type(events[-1])) == (assay.RunStarted, assay.RunFinished)
    assert sum(isinstance(event, assay.CaseFinished) for event in events) == 2
    assert (here / "junit.xml").exists()
    assert capfd.readouterr() == ("", "")


def test_every_command_has_its_function(here):
    assert assay.init() == ["tests/README.md"]
    assert "tests/hello/run" in assay.new("tests/hello", template="shell", tags=["smoke"])
    assert [spec.name for spec in assay.collect(tags="smoke").specs] == ["tests/hello/example-scenario"]
    assert assay.lint().errors == ()
    assert len(assay.status().not_run) == 1
    assert assay.run().status == assay.run(cached=True).status == "success"
    assert "Hello, world!" in assay.log("tests/hello")[0].stdout
    assert assay.gc().runs == 1
    with pytest.raises(assay.AssayError, match="no path or case named"):
        assay.run("nowhere")
    with pytest.raises(TypeError, match="jbos"):
        assay.run(jbos=2)


def test_it_leaves_the_callers_own_children_alone_and_works_off_the_main_thread(here):
    here.suite("suite", run='sleep 60 & cat "$1"')
    reports = []
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        thread = threading.Thread(target=lambda: reports.append(assay.run()))
        thread.start()
        thread.join()
        assert child.poll() is None

    assert reports[0].exit_code == 0


def test_a_spec_is_frozen_and_survives_json_and_pickle(here):
    here.suite("suite", config="env.NAME=é\nrunner=persistent\nsubset=true")
    here.script("suite/setup.sh", "true")
    (spec,) = assay.collect().specs

    assert assay.TestSpec.from_json(spec.to_json()) == spec == pickle.loads(pickle.dumps(spec))
    assert hash(assay.TestSpec.from_json(spec.to_json())) == hash(spec)
    assert str(here.root) not in spec.to_json()
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.timeout_s = 1
    with pytest.raises(TypeError):
        spec.env["NAME"] = "other"


def test_the_api_is_typed(here):
    here.write("use.py", "import assay\nassay.run('tests', jobs='two').results[0].name + 1\n")

    checked = subprocess.run([sys.executable, "-m", "mypy", "--strict", "use.py"], capture_output=True, text=True)

    assert 'Argument "jobs" to "run" has incompatible type' in checked.stdout
    assert 'Unsupported operand types for + ("str" and "int")' in checked.stdout


def test_records_behave_as_frozen_dataclasses():
    spec = assay.TestSpec("id", "name", "tc", "suite", "path", tags=("a",))

    assert pickle.loads(pickle.dumps(spec)) == spec == copy.deepcopy(spec)
    assert len({spec, dataclasses.replace(spec), dataclasses.replace(spec, name="other")}) == 2
    assert type(spec) is assay.TestSpec
    assert repr(spec).startswith("TestSpec(id='id', name='name', ")
    assert list(inspect.signature(assay.TestSpec).parameters) == [field.name for field in dataclasses.fields(spec)]
    with pytest.raises(TypeError, match="'path'"):
        assay.TestSpec("id", "name", "tc", "suite")
    with pytest.raises(dataclasses.FrozenInstanceError):
        del spec.name
