// Who did what, newest first.

import { watch } from "./data.js";
import { dialog, facts, h, heading, searchBox, when } from "./dom.js";
import { table } from "./table.js";

const TYPING_PAUSE_MS = 200;

const COLUMNS = [
  { title: "Time", width: "11.5rem", value: (record) => record.number, cell: (record) => when(record.time) },
  { title: "User", width: "8rem", value: (record) => record.user || "a master" },
  { title: "Event", width: "9.5rem", value: (record) => record.event, cell: (record) => h("code", {}, record.event) },
  { title: "Subject", width: "minmax(8rem, 1fr)", value: (record) => record.subject },
  { title: "Detail", width: "minmax(14rem, 3fr)", value: (record) => record.detail },
];

function open(record) {
  const jid = record.event === "job.publish" && /^job (\d{20})/.exec(record.detail)?.[1];
  dialog(
    `Record ${record.number}`,
    "sheet",
    facts(COLUMNS.map((column) => [column.title, (column.cell ?? column.value)(record)])),
    jid && h("footer", {}, h("a", { class: "button primary", href: `#/jobs/${jid}` }, "Show the job")),
  );
}

export function audit(page) {
  let timer;
  const list = table({ label: "Audit trail", columns: COLUMNS, keyOf: (record) => record.number, open });
  const search = searchBox("Search the whole trail", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  const show = (records) => list.show(records, search.value ? "No record fits the search." : "Nothing has been recorded yet.");
  const refresh = watch(page, "audit", 5000, show, () => ({ search: search.value }));
  return [heading("Audit trail", search), list.element];
}
