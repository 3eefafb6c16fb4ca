// What each worker ran, and when. Bad attempts are drawn last and taller, so that they show among thousands.

const AXIS_HEIGHT = 18;
// Past this, bars overlap. Else results that all began at once would take quadratic time, and a lane each.
const MOST_LANES_OF_A_WORKER = 64;
const canvas = find("#timeline canvas");

const timed = [...retried, ...results].filter((result) => result.start !== null && result.worker !== null);
const timelineFrom = timed.reduce((first, result) => Math.min(first, result.start), Infinity);
const timelineSpan = timed.reduce((last, result) => Math.max(last, result.start + result.ms - timelineFrom), 1);
const lanes = packLanes();
const laneHeight = Math.max(4, Math.min(24, Math.floor(96 / lanes.length)));

/** One lane for each worker. Merged runs reuse workers' numbers, so what overlaps gets a further lane. */
function packLanes() {
  const byWorker = new Map();
  for (const result of timed.toSorted((a, b) => a.worker - b.worker || a.start - b.start)) {
    if (!byWorker.has(result.worker)) byWorker.set(result.worker, []);
    const own = byWorker.get(result.worker);
    // Times are rounded, and starts and durations come from different clocks.
    const free = own.find((lane) => lane.at(-1).start + lane.at(-1).ms * 0.99 <= result.start + 2);
    if (free) free.push(result);
    else if (own.length < MOST_LANES_OF_A_WORKER) own.push([result]);
    else own.at(-1).push(result);
  }
  return [...byWorker.values()].flat();
}

function drawTimeline() {
  const width = canvas.clientWidth;
  if (!width) return;
  const height = lanes.length * laneHeight + AXIS_HEIGHT;
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawAxis(pen, width, height);
  const scale = width / timelineSpan;
  // Known failures can be so many that, a pixel wide each, they would hide all else.
  const narrowest = { bad: 2, known: timed.length > width ? 0.1 : 2 };
  const box = (result, lane, inset) => {
    const length = Math.max(result.ms * scale - 1, result === opened ? 4 : (narrowest[result.tone] ?? 1));
    const x = Math.min((result.start - timelineFrom) * scale, width - length - 0.5);
    return [x, lane * laneHeight + inset, length, laneHeight - 1 - 2 * inset];
  };
  for (const tone of ["neutral", "good", "known", "warn", "bad"]) {
    pen.fillStyle = colour(`--${tone}-fill`);
    const inset = tone === "bad" ? 0 : Math.floor(laneHeight / 5);
    lanes.forEach((own, lane) => {
      let drawnTo = -1;
      for (const result of own) {
        if (result.tone !== tone || !isWanted(result)) continue;
        const place = box(result, lane, inset);
        if (place[0] + place[2] < drawnTo + 0.5) continue;
        pen.fillRect(...place);
        drawnTo = place[0] + place[2];
      }
    });
  }
  const lane = lanes.findIndex((own) => own.includes(opened));
  pen.strokeStyle = colour("--text");
  if (lane < 0) return;
  pen.fillStyle = colour(`--${opened.tone}-fill`);
  pen.fillRect(...box(opened, lane, 1));
  pen.strokeRect(...box(opened, lane, 1));
}

/** A canvas cannot read light-dark(), so the browser resolves it on an element. */
function colour(property) {
  canvas.style.color = `var(${property})`;
  return getComputedStyle(canvas).color;
}

function drawAxis(pen, width, height) {
  const least = (timelineSpan * 80) / width;
  const unit = least > 3600000 ? 3600000 : least > 20000 ? 60000 : 1;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least / unit)));
  const step = [1, 2, 5, 10].map((n) => n * unit * power).find((n) => n >= least);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  for (let ms = 0; ms < timelineSpan; ms += step) {
    const x = Math.round((ms * width) / timelineSpan);
    pen.fillStyle = colour("--line");
    pen.fillRect(x, 0, 1, height);
    pen.fillStyle = colour("--quiet");
    if (x + 4 + pen.measureText(duration(ms)).width < width) pen.fillText(duration(ms), x + 4, height - 3);
  }
}

function pointedAt({ offsetX, offsetY }) {
  const perPixel = timelineSpan / canvas.clientWidth;
  const ms = timelineFrom + offsetX * perPixel;
  const within = (result, slack) => result.start - slack <= ms && ms <= result.start + result.ms + slack;
  const near = (lanes[Math.floor(offsetY / laneHeight)] ?? []).filter((r) => within(r, 2 * perPixel) && isWanted(r));
  return near.find((result) => result.bad) ?? near.find((result) => within(result, 0)) ?? near[0];
}

function startTimeline() {
  find("#timeline").hidden = !timed.length;
  const busy = timed.reduce((sum, result) => sum + result.ms, 0) / (timelineSpan * lanes.length);
  const overall = `${plural(lanes.length, "worker")}, ${Math.min(100, Math.round(100 * busy))}% busy`;
  const describe = (result) => fill(find("#timeline .quiet"), result ? [
    result.case.name, hasTargets && ` [${targetTitle(result.target)}]`, `: ${result.status}, ${duration(result.ms)}`,
  ] : overall);
  describe(null);
  canvas.setAttribute("aria-label", `${plural(timed.length, "attempt")} in ${duration(timelineSpan)} on ${overall}`);
  canvas.addEventListener("pointermove", (event) => {
    const result = pointedAt(event);
    canvas.style.cursor = result ? "pointer" : "";
    describe(result);
  });
  canvas.addEventListener("pointerleave", () => describe(null));
  canvas.addEventListener("click", (event) => {
    const result = pointedAt(event);
    if (result) location.hash = linkTo(result);
  });
  new ResizeObserver(() => requestAnimationFrame(drawTimeline)).observe(canvas);
}
