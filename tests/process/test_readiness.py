"""Staying awake misses nothing, and is soon given up where it does not pay."""

import os
import select

import pytest

from assay.process.readiness import Readiness


@pytest.fixture
def watched():
    reader, writer = os.pipe()
    readiness = Readiness()
    readiness.register(reader, select.POLLIN)
    yield readiness, reader, writer
    os.close(reader)
    os.close(writer)


def test_what_arrives_while_it_is_awake_is_given(watched, monkeypatch):
    readiness, reader, writer = watched
    monkeypatch.setattr(os, "sched_yield", lambda: os.write(writer, b"!"))

    assert readiness.wait(5) == [(reader, select.POLLIN)]


def test_a_silent_program_is_ever_more_seldom_waited_for_awake(watched, monkeypatch):
    readiness, awake = watched[0], set()
    for number in range(100):
        monkeypatch.setattr(os, "sched_yield", lambda number=number: awake.add(number))
        assert readiness.wait(0.002) == []

    assert awake == {0, 2, 6, 14, 30, 62}
