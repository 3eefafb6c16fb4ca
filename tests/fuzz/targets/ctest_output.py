"""What a CTest test prints: its lines, measurements, labels and details."""

from types import SimpleNamespace

from assay import Secrets
from assay.formats.ctest.measurements import read_measurements
from assay.formats.ctest.output import _LONGEST_HELD_LINE, OutputLog
from fuzz.scratch import scratch

PARSER = ["formats/ctest/measurements.py", "formats/ctest/output.py"]
EXAMPLES = None
RUNS = 4_000
SEEDS = [
    b'<CTestMeasurement type="numeric/double" name="a &amp; b">1e3</CTestMeasurement>\r\n'
    b"<DartMeasurement name='t' type='text/string'><![CDATA[<b>]]></DartMeasurement>\0",
    b"x <CTestLabel>a</CTestLabel><CTestDetails>b</CTestDetails>\nrest",
    b'<CTestMeasurementFile type="file" name="f">common.txt</CTestMeasurementFile>\n',
]


def read(chunks):
    said = []
    case = SimpleNamespace(
        spec=SimpleNamespace(settings={}),
        request=SimpleNamespace(secrets=Secrets()),
        add_measurement=lambda name, value: said.append((name, repr(value))),
        add_tags=said.append,
        warn=said.append,
        attach=said.append,
        evidence=SimpleNamespace(add_image=lambda name, path: said.append(path)),
    )
    path = scratch() / "output.log"
    path.unlink(missing_ok=True)
    log = OutputLog(str(path), Secrets())
    for chunk in chunks:
        log.write(chunk)
    log.end_last_line()
    read_measurements(case, log, str(scratch()))
    log.close()
    return said, path.read_bytes()


def check(data):
    said, logged = read([data])
    assert not logged or logged.endswith(b"\n"), "the last line has no end"
    # A longer line is not held until its end, so a label in it may be missed.
    if len(data) > _LONGEST_HELD_LINE:
        return
    size = len(data) // 7 + 1
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert read(chunks) == (said, logged), "in chunks, it reads differently"
