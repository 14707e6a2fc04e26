// The keys that are not accepted, and what to do with them.

import { send, watch } from "./data.js";
import { badge, button, chips, counted, dialog, facts, h, heading, notice, put, searchBox, searcher, when } from "./dom.js";
import { table } from "./table.js";

const DONE = { accept: "Accepted", reject: "Rejected", delete: "Deleted" };
const stateOf = (key) => badge(key.state === "pending" ? "busy" : "bad", key.state);

const COLUMNS = [
  { title: "Id", width: "minmax(10rem, 1fr)", value: (key) => key.id, cell: (key) => [key.id, " ", key.is_site && badge("plain", "site")] },
  { title: "State", width: "7rem", value: (key) => key.state, cell: stateOf },
  { title: "Fingerprint", width: "minmax(12rem, 2fr)", value: (key) => key.fingerprint, cell: (key) => h("code", {}, key.fingerprint) },
  { title: "From", width: "9rem", value: (key) => key.address },
  { title: "Since", width: "11.5rem", value: (key) => key.since, cell: (key) => when(key.since) },
];

export function keys(page) {
  let all = [], pending = [];
  const list = table({ label: "Keys", columns: COLUMNS, keyOf: (key) => key.handle, open });
  const search = searchBox("Search keys", filter);
  const acceptAll = button("", openAll, "primary");
  const outcome = h("div");

  function action(name, title, chosen, kind) {
    async function act({ target }) {
      target.closest("dialog").close();
      try {
        const count = await send("keys", { action: name, keys: chosen.map((key) => key.handle) });
        const left = count < chosen.length ? ` ${counted(chosen.length - count, "key")} had changed meanwhile.` : "";
        put(outcome, notice(left ? "warn" : "good", `${DONE[name]} ${counted(count, "key")}.${left}`));
      } catch (refusal) {
        put(outcome, notice("bad", refusal.message));
      }
      refresh();
    }
    return button(title, act, kind);
  }

  function open(key) {
    dialog(
      key.id,
      "sheet",
      key.state === "denied" && notice("warn", "Another key has this id. Accepting this one locks that one out."),
      facts(COLUMNS.slice(1).map((column) => [column.title, (column.cell ?? column.value)(key)])),
      h("p", { class: "hint" }, key.is_site ? "Compare with salt-key -F master at that site." : "Compare with salt-call --local key.finger on that machine."),
      h("footer", {}, action("accept", "Accept", [key], "primary"), key.state === "pending" && action("reject", "Reject", [key]), action("delete", "Delete", [key], "danger")),
    );
  }

  function openAll() {
    dialog(
      `Accept ${counted(pending.length, "key")}?`,
      "sheet",
      h("p", {}, "Each of these machines will get its pillar, and can read all file roots."),
      chips(pending.map((key) => key.id)),
      h("footer", {}, action("accept", "Accept", pending, "primary")),
    );
  }

  function filter() {
    const matches = searcher(search.value);
    const shown = all.filter((key) => matches(key.id, key.state, key.fingerprint, key.address));
    pending = shown.filter((key) => key.state === "pending");
    put(acceptAll, `Accept ${counted(pending.length, "pending key")}…`).hidden = !pending.length;
    list.show(shown, all.length ? "No key fits the search." : "No key is waiting.");
  }

  acceptAll.hidden = true;
  const refresh = watch(page, "keys", 2000, (rows) => {
    all = rows;
    filter();
  });
  return [heading("Keys", acceptAll, search), outcome, list.element];
}
