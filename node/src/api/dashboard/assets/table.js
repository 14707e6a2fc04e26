// A table that draws only the rows in sight, so that its length costs nothing.

import { h, put } from "./dom.js";

const ROW_HEIGHT = 38;
const SPARE_ROWS = 8;
const ORDER = new Intl.Collator("en", { numeric: true });

/**
 * Each column has a `title`, a CSS `width`, a `value` to sort by and perhaps a `cell` to show.
 * `keyOf` keeps the cursor on its row when the rows change, and `open` is called for a click or Enter.
 */
export function table({ label, columns, keyOf, open }) {
  let given = [], rows = [], cursor = 0, sorting = null;
  const body = h("div", { class: "rows", role: "rowgroup" });
  const empty = h("p", { class: "empty" }, "Loading…");
  const heads = columns.map((column) =>
    h("div", { role: "columnheader" }, h("button", { type: "button", onclick: () => sortBy(column) }, column.title)),
  );
  const element = h(
    "div",
    { class: `table ${open ? "opens" : ""}`, role: "grid", tabindex: 0, "aria-label": label, onscroll: draw, onkeydown: move },
    h("div", { class: "row head", role: "row", "aria-rowindex": 1 }, heads),
    body,
    empty,
  );
  element.style.setProperty("--columns", columns.map((column) => column.width).join(" "));
  element.style.setProperty("--row", `${ROW_HEIGHT}px`);
  new ResizeObserver(draw).observe(element);

  const drawn = new Map();

  function drawRow(place) {
    const row = rows[place];
    const cell = (column) => {
      const content = (column.cell ?? column.value)(row);
      return h("div", { role: "gridcell", title: typeof content === "string" && content }, content);
    };
    const onclick = () => {
      cursor = place;
      draw();
      if (getSelection().isCollapsed) open?.(row);
    };
    const line = h("div", { class: "row", role: "row", id: `row-${place}`, "aria-rowindex": place + 2, onclick }, columns.map(cell));
    line.style.top = `${place * ROW_HEIGHT}px`;
    return line;
  }

  function draw() {
    const first = Math.max(0, Math.floor(element.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(rows.length, first + Math.ceil(element.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    for (const [place, line] of drawn) {
      if (place < first || place >= end) {
        line.remove();
        drawn.delete(place);
      }
    }
    for (let place = end - 1; place >= first; place--) {
      if (!drawn.has(place)) drawn.set(place, body.insertBefore(drawRow(place), drawn.get(place + 1) ?? null));
      drawn.get(place).setAttribute("aria-selected", place === cursor);
    }
    element.setAttribute("aria-activedescendant", drawn.has(cursor) ? `row-${cursor}` : "");
  }

  function move(event) {
    if (event.target !== element || !rows.length) return;
    const screenful = Math.max(1, Math.floor(element.clientHeight / ROW_HEIGHT) - 1);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: screenful, PageUp: -screenful, End: Infinity, Home: -Infinity }[event.key];
    if (step === undefined && event.key !== "Enter") return;
    event.preventDefault();
    if (step === undefined) return open?.(rows[cursor]);
    cursor = Math.max(0, Math.min(rows.length - 1, cursor + step));
    const lowest = (cursor + 2) * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(cursor * ROW_HEIGHT, Math.max(element.scrollTop, lowest));
    draw();
  }

  function sortBy(column) {
    sorting = { column, sign: sorting?.column === column ? -sorting.sign : 1 };
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[columns.indexOf(column)].setAttribute("aria-sort", sorting.sign > 0 ? "ascending" : "descending");
    arrange();
  }

  function arrange() {
    // A row that is replaced under a pressed button would lose its click.
    if (body.matches(":active")) return void setTimeout(arrange, 100);
    const held = rows[cursor] && keyOf(rows[cursor]);
    const compare = (a, b) => sorting.sign * ORDER.compare(sorting.column.value(a), sorting.column.value(b));
    rows = sorting ? given.toSorted(compare) : given;
    cursor = Math.max(0, rows.findIndex((row) => keyOf(row) === held));
    element.setAttribute("aria-rowcount", rows.length + 1);
    body.style.height = `${rows.length * ROW_HEIGHT}px`;
    empty.hidden = rows.length > 0;
    put(body);
    drawn.clear();
    draw();
  }

  function show(newRows, ifNone) {
    given = newRows;
    put(empty, ifNone);
    arrange();
  }

  return { element, show };
}
