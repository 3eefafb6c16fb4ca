// A case's measurements, each with its bounds and a plot of its values over the stored runs.

const PLOT = { width: 280, height: 112, left: 48, right: 272, top: 10, bottom: 90 };

/** Short, but with enough digits to tell the ends of an axis apart. */
function axisLabels(low, high) {
  for (let digits = 3; ; digits++) {
    const options = { notation: "compact", maximumSignificantDigits: digits };
    const labels = [low, high].map((value) => value.toLocaleString("en-US", options));
    if (labels[0] !== labels[1] || low === high || digits === 17) return labels;
  }
}

function plot(name, history, [least, most]) {
  const { width, height, left, right, top, bottom } = PLOT;
  const values = history.map(([, value]) => value);
  const bounds = [least, most].filter((bound) => bound !== null);
  const [low, high] = [Math.min(...values, ...bounds), Math.max(...values, ...bounds)];
  const x = (index) => left + 4 + ((right - left - 4) * index) / (values.length - 1);
  const y = (value) => bottom - (bottom - top) * (high === low ? 0.5 : (value - low) / (high - low));
  const rule = (kind, value) => make(`line.${kind}`, { x1: left, x2: right, y1: y(value), y2: y(value) });
  const label = (text, across, down, anchor) => make("text", { x: across, y: down, "text-anchor": anchor }, text);
  const point = ([runNumber, value], index) => {
    const { id, started } = storedRuns[runNumber];
    const isOutside = value < (least ?? -Infinity) || value > (most ?? Infinity);
    return make(
      isOutside ? "circle.outside" : "circle", { cx: x(index), cy: y(value), r: index === values.length - 1 ? 4 : 2.5 },
      make("title", {}, `${value} in run ${id}, ${dateAndTime(started)}`),
    );
  };
  const [lowLabel, highLabel] = axisLabels(low, high);
  const description = `${name} in ${plural(values.length, "run")}, oldest first: ${values.join(", ")}`;
  return make(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    rule("grid", low), rule("grid", high), bounds.map((bound) => rule("bound", bound)),
    label(lowLabel, left - 5, y(low) + 3, "end"), high > low && label(highLabel, left - 5, y(high) + 3, "end"),
    label(dateAndTime(storedRuns[history[0][0]].started), left, height - 4, "start"),
    label("this run", right, height - 4, "end"),
    make("polyline", { points: values.map((value, index) => `${x(index)},${y(value)}`).join(" ") }),
    history.map(point),
  );
}

function measurementItem([name, value, bounds, history]) {
  const [least, most] = bounds;
  const limits = [least !== null && `at least ${least}`, most !== null && `at most ${most}`].filter(Boolean);
  return make(
    "div", {},
    make("dt", {}, texts[name]),
    make("dd", {}, make("b", {}, texts[value]), limits.length && make("span.quiet", {}, ` (${limits.join(", ")})`)),
    history.length > 1 && make("dd.plot", {}, plot(texts[name], history, bounds)),
  );
}

const measurementList = (measurements) => make("dl.measurements", {}, measurements.map(measurementItem));
