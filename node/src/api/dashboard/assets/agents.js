// Every agent, here and in lower sites.

import { get, watch } from "./data.js";
import { badge, counted, dialog, facts, h, heading, notice, number, put, searchBox, searcher, when } from "./dom.js";
import { data } from "./results.js";
import { table } from "./table.js";

const TONES = { connected: "good", disconnected: "warn", pending: "busy" };
const statusOf = (agent) => badge(TONES[agent.status] ?? "bad", agent.status);
const nameOf = (agent) => (agent.site && !agent.id.includes("/") ? `${agent.site}/${agent.id}` : agent.id);
const read = ([id, status, site, master, version, address, detail, lastSeen]) => ({ id, status, site, master, version, address, detail, lastSeen });

const COLUMNS = [
  { title: "Agent", width: "minmax(11rem, 2fr)", value: (agent) => agent.id },
  { title: "Status", width: "9rem", value: (agent) => agent.status, cell: statusOf },
  { title: "Site", width: "minmax(5rem, 1fr)", value: (agent) => agent.site },
  { title: "Master", width: "minmax(6rem, 1fr)", value: (agent) => agent.master },
  { title: "Address", width: "minmax(8rem, 1fr)", value: (agent) => agent.address },
  { title: "Version", width: "minmax(10rem, 1fr)", value: (agent) => agent.version },
  { title: "Last seen", width: "11.5rem", value: (agent) => agent.lastSeen, cell: (agent) => (agent.status === "connected" ? "now" : when(agent.lastSeen)) },
];

function open(agent) {
  const grains = h("div");
  const isAccepted = ["connected", "disconnected", "shared key"].includes(agent.status);
  dialog(
    agent.id,
    "drawer",
    agent.detail && notice("warn", agent.detail),
    facts(COLUMNS.slice(1).map((column) => [column.title, (column.cell ?? column.value)(agent)])),
    isAccepted && h("a", { class: "button primary", href: `#/run?${new URLSearchParams({ tgt: nameOf(agent), tgt_type: "list" })}` }, "Run a job on it"),
    grains,
  );
  if (!isAccepted) return;
  get("grains", { name: nameOf(agent) }).then(
    (value) => put(grains, h("h3", {}, "Grains"), data(value)),
    (refusal) => put(grains, notice("bad", refusal.message)),
  );
}

export function agents(page) {
  let all = [];
  const list = table({ label: "Agents", columns: COLUMNS, keyOf: (agent) => `${nameOf(agent)} ${agent.status}`, open });
  const search = searchBox("Search agents", filter);
  const kinds = { "": "Any status", connected: "Connected", disconnected: "Disconnected", other: "Needs attention" };
  const status = h("select", { "aria-label": "Status", onchange: filter }, Object.entries(kinds).map(([value, title]) => h("option", { value }, title)));
  const tally = h("span", { class: "hint", role: "status" });

  function filter() {
    const matches = searcher(search.value);
    const kindOf = (agent) => (Object.hasOwn(kinds, agent.status) ? agent.status : "other");
    const shown = all.filter(
      (agent) => (!status.value || kindOf(agent) === status.value) && matches(agent.id, agent.site, agent.master, agent.address, agent.version),
    );
    put(tally, shown.length < all.length && `${number(shown.length)} of `, counted(all.length, "agent"));
    list.show(shown, all.length ? "No agent fits the search." : "No agent has asked to join yet.");
  }

  watch(page, "agents", 3000, (rows) => {
    all = rows.map(read);
    filter();
  });
  return [heading("Agents", tally, status, search), list.element];
}
