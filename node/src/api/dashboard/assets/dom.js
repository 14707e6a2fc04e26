// Building pages. Text only ever becomes text nodes, so nothing that an agent says can turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const isShown = (child) => child !== null && child !== undefined && child !== false && child !== "";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

/** Replaces what is in an element. */
export function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(isShown)) element.append(child);
  return element;
}

/** A tone is `good`, `warn`, `bad`, `busy` or `plain`. */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);
export const notice = (tone, text) => h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);
export const button = (text, onclick, kind = "") => h("button", { type: "button", class: kind, onclick }, text);
export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

export const heading = (title, ...tools) =>
  h("header", { class: "heading" }, h("h1", { tabindex: -1 }, title), h("div", { class: "tools" }, tools));

export const tile = (label, value, remark, tone = "") =>
  h("div", { class: `tile ${tone}` }, h("span", {}, label), h("strong", {}, value), h("small", {}, remark));

export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.filter(([, value]) => isShown(value)).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

export const searchBox = (label, oninput) =>
  h("input", { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", spellcheck: "false", oninput });

/** Whether each word of the search is in one of the texts. */
export function searcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => {
    const all = words.length ? texts.join(" ").toLowerCase() : "";
    return words.every((word) => all.includes(word));
  };
}

/** A bar with one part for each `[tone, count]`. */
export function meter(parts) {
  const part = ([tone, count]) => {
    const element = h("span", { class: tone });
    element.style.flexGrow = count;
    return element;
  };
  return h("span", { class: "meter", "aria-hidden": "true" }, parts.filter(([, count]) => count > 0).map(part));
}

const CHIPS_AT_FIRST = 24;

/** Names in a row. Each press of the button shows ten times as many. */
export function chips(names, toneOf = () => "") {
  const row = h("div", { class: "chips" });
  const show = (count) => {
    const more = button(`${number(names.length - count)} more`, () => show(count * 10).lastElementChild?.focus(), "link");
    const shown = names.slice(0, count).map((name) => h("span", { class: `chip ${toneOf(name)}` }, name));
    return put(row, shown, names.length > count && more);
  };
  return show(CHIPS_AT_FIRST);
}

/** Opens a modal dialog, which Escape closes. */
export function dialog(title, kind, ...content) {
  const close = () => element.close();
  const element = h(
    "dialog",
    { class: kind, "aria-label": title, onclose: () => element.remove(), onclick: (event) => event.target === element && close() },
    h("div", {}, h("header", {}, h("h2", {}, title), button("Close", close)), content),
  );
  document.querySelector("main").append(element);
  element.showModal();
  return element;
}

const NUMBERS = new Intl.NumberFormat("en");
export const number = (count) => NUMBERS.format(count);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A time in microseconds, in the viewer's zone. */
export function when(micros) {
  if (!micros) return "";
  const moment = new Date(micros / 1000);
  const local = new Date(moment.getTime() - moment.getTimezoneOffset() * 60_000);
  return h("time", { datetime: moment.toISOString(), title: moment.toISOString() }, local.toISOString().slice(0, 19).replace("T", " "));
}
