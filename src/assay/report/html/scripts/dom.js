// Building elements. Strings only ever become text nodes: nothing here parses markup.

const find = (selector) => document.querySelector(selector);

const SVG_TAGS = new Set(["svg", "line", "polyline", "circle", "text", "title"]);

/** `kind` is a tag with classes, such as "td.quiet". Attributes named on... are listeners. */
function make(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces the children, passing over false and null. Focus stays on the child with the same data-key. */
function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return element;
}

function button(kind, attributes, ...children) {
  return make(`button${kind}`, { type: "button", ...attributes }, children);
}

/** Calls `action` once, when the element first has a size. */
function whenShown(element, action) {
  const observer = new ResizeObserver(() => {
    if (!element.clientHeight) return;
    observer.disconnect();
    action();
  });
  observer.observe(element);
}

function copyButton(source) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      fill(control, "Copied");
    } catch {
      // Pages served over plain HTTP have no clipboard.
      getSelection().selectAllChildren(source);
      fill(control, "Selected");
    }
  };
  const control = button("", { "aria-live": "polite", onclick: copy, onblur: () => fill(control, "Copy") }, "Copy");
  return control;
}

function commandLine(command, title) {
  const code = make("code", {}, command);
  return make("div.rerun", { title }, code, copyButton(code));
}

/** A <details> whose content is made when it is first opened. */
function fold(summary, content, open = false) {
  const details = make("details", { open: open ? "" : null }, make("summary", {}, summary));
  const load = () => details.append(make("div.folded", {}, content()));
  if (open) load();
  else details.addEventListener("toggle", load, { once: true });
  return details;
}

/** The first items as elements, and a button for each further batch. */
function batches(items, size, render) {
  const box = make("div");
  const add = (from) => {
    box.append(...items.slice(from, from + size).map(render));
    const left = items.length - from - size;
    if (left <= 0) return;
    const more = button(".more", {}, `Show more (${number(left)} left)`);
    more.addEventListener("click", () => {
      add(from + size);
      more.nextElementSibling.tabIndex = -1;
      more.nextElementSibling.focus();
      more.remove();
    });
    box.append(more);
  };
  add(0);
  return box;
}
