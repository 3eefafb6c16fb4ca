// Differences: expected above actual, or a line diff. differences.py has found the changed words.

const SHOWN_DIFFERENCES = 10;
const LINE_KINDS = { "-": "expected", "+": "actual", "@": "position", "\\": "remark" };

const WHERE_THE_REST_IS = "The rest is in the test's files and the program's output.";

const isExcerpt = (pieces = []) => /^"…|…"$/.test(pieces.join(""));
const marked = (pieces) => pieces.map((piece, index) => (index % 2 ? make("mark", {}, piece) : piece));

function sideRow(kind, pieces) {
  const value = pieces ? marked(pieces) : make("i.quiet", {}, "absent");
  return make(`div.row.side.${kind}`, {}, make("span", {}, kind), make("span.value", {}, value));
}

function lineRow([first, pieces]) {
  const kind = LINE_KINDS[first] ?? "context";
  const isPosition = kind === "position";
  return make(
    `div.row.${kind}`, {},
    make("span", {}, isPosition ? " " : first), make("span.value", {}, isPosition && first, marked(pieces)),
  );
}

function differenceBox({ path, note, expected, actual, lines }) {
  const remarks = [note, lines && "- expected  + actual"].map((text) => text && make("span.quiet", {}, text));
  return make(
    "div.diff.code", {},
    make("div.path", {}, make("b", {}, path), remarks),
    lines ? lines.map(lineRow) : [sideRow("expected", expected), sideRow("actual", actual)],
    [expected, actual].some(isExcerpt) && make("p.cut", {}, `A … stands for what is cut. ${WHERE_THE_REST_IS}`),
  );
}

function differenceList({ differences }) {
  const remark = `Only the first ${run.mostDifferences} differences are kept. ${WHERE_THE_REST_IS}`;
  return make(
    "div.differences", {},
    make("h3", {}, "What differs"),
    batches(differences, SHOWN_DIFFERENCES, differenceBox),
    differences.length === run.mostDifferences && make("p.cut", {}, remark),
  );
}
