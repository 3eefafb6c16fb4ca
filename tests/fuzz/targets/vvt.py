"""A `.vvt` header, up to its cases."""

import math

from assay.formats.canary.expanding.variants import expand
from assay.formats.canary.reading import vvt_computed
from assay.formats.canary.reading.vvt import Header
from assay.formats.canary.sources import VvtFile
from fuzz.scratch import collection, leads_outside, source_of
from fuzz.verdicts import refusal

PARSER = ["formats/canary/reading/vvt*.py"]
EXAMPLES = "vvt/*.vvt"
RUNS = 4_000
SEEDS = [
    b"""#VVT: name : a
#VVT: testname : b (depends on=a, result="pass or diff", expect=1)
#VVT: parameterize (int, float, testname=a) : n,x = 1,0.5 2,1e3  # two
#VVT:: 3,2
#VVT: keywords (parameters="n>1 and not x=2") : fast "two words"
#VVT: timeout (options="mpi or not dbg") : 1h 30m
#VVT: analyze (testname=a) : --check
pass
""",
    b'''"""A docstring."""
#VVT: include (platforms=any) : common.txt
#VVT: parameterize (staged, autotype) : np = 1 2
#VVT: copy (rename) : common.txt,in.{np:03d}
#VVT: link : *.txt $NP.dat
#VVT: baseline : out.txt,gold.{m}.txt
#VVT: depends on (expect=*) : other.np={np} 'b*'
#VVT: artifact (save_on=failure) : *.log
pass
''',
    b"""#VVT: parameterize (int) : n = 1
#VVT: set_id : abcdef0{n}
#VVT: execution_path : run.{n}
#VVT: set_attribute : k=v,l="w x"
#VVT: xfail (code=3)
#VVT: enable (options=mpi) : true
#VVT: gpus : 2
#VVT: load_module (use=m) : gcc
#VVT: source : env.sh
#VVT: exclusive
""",
]
_MOST_VARIANTS = 64


def check(data):
    if leads_outside(data):
        return
    source, context = source_of(VvtFile, "a.vvt", data), collection(extra={"options": ("mpi",)})
    header, problem = refusal(Header, source.file, source.root, lambda statement: True)
    # What the fuzzer writes is never executed.
    if problem or any(map(vvt_computed.runs_code, header.statements)):
        return
    declared, problem = refusal(source.read, context)
    if problem:
        return
    # A product of tables is work that the file asks for.
    if math.prod(len(one.value.rows) for one in declared.directives if one.kind == "parameterize") <= _MOST_VARIANTS:
        specs, problem = refusal(lambda: list(expand(source, declared, context)))
        assert problem or specs, "it has no case, and no error"
