// Pictures that zoom, alone or as a pair of before and after.

const ZOOM_STEP = 2;
const MOST_ZOOM = 8;
// A pointer that moves further than this drags, and does not click.
const CLICK_PIXELS = 4;

function picture({ uri, problem }, description) {
  return uri ? make("img", { src: uri, alt: description }) : make("p.gone", {}, `${description}: ${problem}`);
}

/** Pictures laid over each other in a frame that scrolls. They share one scale, so a change of size shows as one. */
class Viewer {
  constructor(pictures, title) {
    this.pictures = pictures;
    this.layers = pictures.map((one) => make("div.layer", {}, one));
    this.stage = make("div.stage", {}, this.layers);
    const label = `${title}: + and - zoom, 0 fits`;
    this.frame = make("div.frame", { tabindex: 0, role: "group", "aria-label": label }, this.stage);
    this.scaleLabel = make("span.scale");
    for (const one of pictures) one.addEventListener("load", () => this.zoomTo(0));
    new ResizeObserver(() => fill(this.scaleLabel, `${Math.round(100 * this.scale) || 100}%`)).observe(this.stage);
    this.frame.addEventListener("keydown", (event) => this.onKey(event));
    this.frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.stage.addEventListener("pointerdown", (event) => this.onPress(event));
    this.stage.addEventListener("pointermove", (event) => this.onDrag(event));
    this.stage.addEventListener("click", (event) => this.onClick(event));
  }

  get width() {
    return Math.max(1, ...this.pictures.map((one) => one.naturalWidth));
  }

  get scale() {
    return this.stage.offsetWidth / this.width;
  }

  /** A scale below the one that fits gives that one. What is under `pointer`, or in the middle, stays there. */
  zoomTo(wanted, pointer = null) {
    const { frame, stage, width } = this;
    const box = frame.getBoundingClientRect();
    const x = pointer ? pointer.clientX - box.left : Math.min(frame.clientWidth, stage.offsetWidth) / 2;
    const y = pointer ? pointer.clientY - box.top : frame.clientHeight / 2;
    const [left, top, before] = [frame.scrollLeft + x, frame.scrollTop + y, this.scale];
    const isZoomed = wanted * width > Math.min(width, frame.offsetWidth);
    const scale = isZoomed ? Math.min(wanted, MOST_ZOOM) : 1;
    stage.classList.toggle("zoomed", isZoomed);
    stage.classList.toggle("enlarged", scale >= 2);
    stage.style.width = `${scale * width}px`;
    for (const one of this.pictures) one.style.width = `${(100 * one.naturalWidth) / width}%`;
    if (isZoomed) frame.scrollTo((left * scale) / before - x, (top * scale) / before - y);
  }

  zoomBy(factor, pointer = null) {
    this.zoomTo(this.scale * factor, pointer);
  }

  onKey(event) {
    const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
    if (factor === undefined || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.zoomBy(factor);
  }

  /** A pinch on a touchpad arrives as the wheel with Ctrl. */
  onWheel(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    this.zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2, event);
  }

  onPress({ clientX, clientY }) {
    this.press = { clientX, clientY, left: this.frame.scrollLeft, top: this.frame.scrollTop, hasMoved: false };
  }

  /** A finger scrolls the frame without help. */
  onDrag(event) {
    if (event.pointerType !== "mouse" || !(event.buttons & 1) || !this.press) return;
    const [across, down] = [event.clientX - this.press.clientX, event.clientY - this.press.clientY];
    this.press.hasMoved ||= Math.hypot(across, down) > CLICK_PIXELS;
    this.frame.scrollTo(this.press.left - across, this.press.top - down);
  }

  onClick(event) {
    if (this.press?.hasMoved) return;
    if (this.stage.classList.contains("zoomed")) this.zoomTo(0);
    else this.zoomTo(this.scale < 0.8 ? 1 : ZOOM_STEP, event);
  }

  element(...controls) {
    const zoom = make(
      "div", {},
      button("", { "aria-label": "Zoom out", onclick: () => this.zoomBy(1 / ZOOM_STEP) }, "−"),
      this.scaleLabel,
      button("", { "aria-label": "Zoom in", onclick: () => this.zoomBy(ZOOM_STEP) }, "+"),
      button("", { onclick: () => this.zoomTo(0) }, "Fit"),
    );
    return make("div", {}, make("div.controls", {}, zoom, controls), this.frame);
  }
}

function imageViewer(entry, title) {
  const shown = picture(entry, title);
  return entry.uri ? new Viewer([shown], title).element() : shown;
}

/** The slider fades from one picture to the other: each of its ends shows the picture that it names. */
function pairViewer(before, after, title) {
  const titles = [`${title}, before`, `${title}, after`];
  if (!before.uri || !after.uri) return [imageViewer(before, titles[0]), imageViewer(after, titles[1])];
  const viewer = new Viewer([picture(before, titles[0]), picture(after, titles[1])], title);
  const range = make("input", { type: "range", step: 5, value: 100, "aria-label": `${title}: from before to after` });
  const fadeTo = (value) => {
    range.value = value;
    viewer.layers[1].style.opacity = value / 100;
  };
  range.addEventListener("input", () => fadeTo(range.value));
  const end = (label, value) => button("", { onclick: () => fadeTo(value) }, label);
  return viewer.element(make("div.ends", {}, end("Before", 0), range, end("After", 100)));
}
