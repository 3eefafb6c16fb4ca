// What a case left: its logs, and what a format attached to its result.

// What assay puts in place of the part of a text that it did not keep.
const CUT = /^\[\.\.\. .* left out \.\.\.\]$/m;
const FAULT = /(?:error|exception)\b|(?<!\b0 )\b(?:fatal|panic(?:ked)?|fail(?:ed|ure)?|aborted|segmentation)\b/i;

// Focusable, so that the keyboard can scroll it.
const textBlock = (text) => make("pre", { tabindex: 0 }, text);

const cutNote = (text, rest) => CUT.test(text) && make("p.cut", {}, `Part of this is left out. ${rest}`);

function jsonBlock(text) {
  // Colouring costs an element for each key.
  if (text.length > 50000) return textBlock(text);
  const parts = text.split(/^( *"(?:[^"\\\n]|\\.)*")(?=:)/m);
  return textBlock(parts.map((part, index) => (index % 2 ? make("span.key", {}, part) : part)));
}

function restOf({ directory }) {
  return directory ? `The files that the case left are in ${directory}.` : "It was dropped when the case ran.";
}

/** It opens at its end or, for a bad case, at the last line that speaks of a fault. */
function logBlock(text, result) {
  const lines = text.split(/(?<=\n)/);
  const at = result.bad ? lines.findLastIndex((line) => FAULT.test(line)) : -1;
  const fault = at >= 0 && make("mark.fault", {}, lines[at]);
  const block = textBlock(fault ? [lines.slice(0, at).join(""), fault, lines.slice(at + 1).join("")] : text);
  whenShown(block, () => {
    block.scrollTop = fault ? fault.offsetTop - block.clientHeight / 2 : block.scrollHeight;
  });
  return [block, cutNote(text, restOf(result))];
}

const hasFailed = (item) => item[4];

function evidenceBody([kind, titleNumber, textNumber, images], result) {
  const [title, text] = [texts[titleNumber], texts[textNumber]];
  const caption = text && textBlock(text);
  if (kind === "pair" && images.length === 2) return [caption, pairViewer(...images.map(image), title)];
  if (images.length) return [caption, images.map((index) => imageViewer(image(index), title))];
  if (kind === "log") return logBlock(text, result);
  return [kind === "json" ? jsonBlock(text) : textBlock(text), cutNote(text, restOf(result))];
}
