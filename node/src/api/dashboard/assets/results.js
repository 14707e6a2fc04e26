// What an agent returned: state runs with their diffs, and any other data.

import { badge, button, counted, h, number, put } from "./dom.js";

const LINES_AT_FIRST = 300;
const LETTERS_A_LINE = 200;
const GIST_LETTERS = 160;
/** They differ between runs that did the same. */
const NOISE = ["duration", "start_time", "__run_num__", "pid"];

const isMap = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const isEmpty = (value) => value === null || value === undefined || (typeof value === "object" && !Object.keys(value).length);

/** The states in the order in which they ran, if this is the result of a state run. */
function statesIn(value) {
  const entries = isMap(value) ? Object.entries(value) : [];
  if (!entries.length || !entries.every(([key, state]) => key.includes("_|-") && isMap(state) && "result" in state)) return null;
  const read = ([key, state]) => {
    const parts = key.split("_|-");
    const [tone, verdict] =
      state.result === false ? ["bad", "failed"]
      : state.result === null ? ["warn", "would change"]
      : isEmpty(state.changes) ? ["good", "correct"]
      : ["changed", "changed"];
    return { ...state, id: parts[1], name: parts[2], fun: `${parts[0]}.${parts.at(-1)}`, tone, verdict };
  };
  return entries.map(read).sort((a, b) => a.__run_num__ - b.__run_num__);
}

/** How a target stands, in a tone, a word and a line. Targets with the same `likeness` are shown as one. */
export function judge({ status, reason, retcode, value }) {
  if (status !== "returned") {
    const tone = { queued: "busy", running: "busy", interrupted: "bad" }[status] ?? "warn";
    return { tone, verdict: status, gist: reason, likeness: `${status} ${reason}` };
  }
  const states = statesIn(value);
  const likeness = `${retcode} ${JSON.stringify(value, (key, inner) => (states && NOISE.includes(key) ? undefined : inner))}`;
  if (!states) {
    const gist = (typeof value === "string" ? value : JSON.stringify(value)).slice(0, GIST_LETTERS);
    return { tone: retcode ? "bad" : "good", verdict: retcode ? "failed" : "succeeded", gist, likeness };
  }
  const kinds = ["failed", "would change", "changed", "correct"].map((verdict) => states.filter((state) => state.verdict === verdict));
  const found = kinds.filter((kind) => kind.length);
  const gist = `${counted(states.length, "state")}: ${found.map((kind) => `${kind.length} ${kind[0].verdict}`).join(", ")}`;
  return { tone: found[0][0].tone, verdict: found[0][0].verdict, gist, likeness };
}

/** Text, of which a great deal is shown only on request. */
function block(text, drawLines = (lines) => lines.join("\n")) {
  const element = h("pre");
  const draw = (shown) => drawLines(shown.replace(/\n$/, "").split("\n"));
  const start = text.slice(0, LINES_AT_FIRST * LETTERS_A_LINE).split("\n").slice(0, LINES_AT_FIRST).join("\n");
  const rest = button(`Show ${number(text.length - start.length)} more characters`, () => put(element, draw(text)), "link");
  return put(element, draw(start), start.length < text.length && ["\n", rest]);
}

function diffLine(line, place) {
  const kind = (place < 2 ? /^(---|\+\+\+|@@)/ : /^@@/).test(line) ? "place" : { "+": "added", "-": "removed" }[line[0]];
  return h("span", { class: `line ${kind ?? ""}` }, line || " ");
}

/** Any value, indented as YAML would be. */
function outline(value, indent = "") {
  if (typeof value === "string") return value.replaceAll("\n", `\n${indent}`);
  if (typeof value !== "object" || isEmpty(value)) return JSON.stringify(value);
  const deeper = `${indent}  `;
  const isFlat = (inner) => (typeof inner === "string" ? !inner.includes("\n") : typeof inner !== "object" || isEmpty(inner));
  const lines = Array.isArray(value)
    ? value.map((item) => `- ${outline(item, deeper)}`)
    : Object.entries(value).map(([key, inner]) => `${key}:${isFlat(inner) ? " " : `\n${deeper}`}${outline(inner, deeper)}`);
  return lines.join(`\n${indent}`);
}

export const data = (value) => block(outline(value));

function changesOf(changes) {
  if (!isMap(changes) || typeof changes.diff !== "string") return !isEmpty(changes) && data(changes);
  const { diff, ...others } = changes;
  return [block(diff, (lines) => lines.map(diffLine)), !isEmpty(others) && data(others)];
}

function stateEntry(state) {
  const name = state.name !== state.id && h("span", { class: "hint" }, state.name);
  return h(
    "li",
    {},
    h("header", {}, badge(state.tone, state.verdict), h("b", {}, state.id), h("code", {}, state.fun), name),
    state.comment && h("p", {}, outline(state.comment)),
    changesOf(state.changes),
  );
}

export function result({ status, value }) {
  const states = statesIn(value);
  if (!states) return status === "returned" && data(value);
  const correct = states.filter((state) => state.verdict === "correct");
  const quiet = h("ol", { class: "states" });
  const ontoggle = () => quiet.firstChild ?? put(quiet, correct.map(stateEntry));
  return [
    h("ol", { class: "states" }, states.filter((state) => state.verdict !== "correct").map(stateEntry)),
    correct.length > 0 && h("details", { class: "quiet", ontoggle }, h("summary", {}, `${counted(correct.length, "state")} already correct`), quiet),
  ];
}
