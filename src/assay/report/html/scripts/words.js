// How statuses and quantities are written. A status always has a sign and a word beside its colour.

// Worst first.
const SIGNS = {
  error: "!", fail: "✕", diff: "≠", timeout: "◷", cancelled: "■", blocked: "⊘",
  flaky: "↻", xfail: "≈", xdiff: "≈", skip: "–", pass: "✓", reused: "=",
};
const STATUSES = Object.keys(SIGNS);

function toneOf({ status, bad, flaky }) {
  if (bad) return "bad";
  if (flaky) return "warn";
  return { pass: "good", xfail: "known", xdiff: "known" }[status] ?? "neutral";
}

const sign = (status) => make("span.sign", { "aria-hidden": "true" }, SIGNS[status]);

function statusLabel(result) {
  const word = result.flaky && result.status === "pass" ? "flaky" : result.status;
  const mark = result.flaky && word !== "flaky"
    && make("span.status.warn", { role: "img", "aria-label": "flaky", title: "flaky" }, SIGNS.flaky);
  return make(`span.status.${result.tone}`, {}, sign(word), word, mark);
}

const number = (value) => value.toLocaleString("en-US");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const dateAndTime = (seconds) => (
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })
);

function duration(ms) {
  if (ms < 999.5) return `${ms < 10 ? +ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 60000) return `${+(ms / 1000).toFixed(ms < 10000 ? 2 : 1)} s`;
  const minutes = Math.floor(ms / 60000);
  const text = minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return text.replace(/ 0 \w+$/, "");
}

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
