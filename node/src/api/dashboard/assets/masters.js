// The masters of this site: who leads, who lags, and how far an upgrade has come.

import { watch } from "./data.js";
import { badge, counted, facts, h, heading, meter, notice, number, put, tile } from "./dom.js";

const ORDER = new Intl.Collator("en", { numeric: true });

function card(master, report, furthest) {
  const lag = furthest - master.applied;
  const flags = [
    master.reachable ? badge(master.role === "leader" ? "busy" : "plain", master.role) : badge("bad", "unreachable"),
    master.draining && badge("warn", "draining"),
    master.behind && badge("warn", "catching up"),
  ];
  const known = [
    ["Version", `${master.version}, feature level ${master.level}`],
    ["Lag", lag ? `${number(lag)} log ${lag === 1 ? "entry" : "entries"}` : "none"],
    ["Agents", number(master.agents)],
    ["Free disk", `${(master.free_bytes / 2 ** 30).toFixed(1)} GiB`],
  ];
  return h(
    "section",
    { class: `card master ${master.reachable ? master.role : "lost"}`, "aria-label": master.name },
    h("header", {}, h("h2", {}, master.name), flags),
    facts([["Address", master.address], ...(master.reachable ? known : [])]),
    master.name === report.asked && h("small", {}, "This master is answering the page."),
  );
}

function upgrade(report, running) {
  const versions = [...new Set(running.map((master) => master.version))].sort(ORDER.compare);
  const done = running.filter((master) => master.version === versions.at(-1)).length;
  const all = report.masters.length;
  if (versions.length > 1) {
    const text = `An upgrade is under way: ${done} of ${counted(all, "master")} ${done === 1 ? "runs" : "run"} ${versions.at(-1)}.`;
    return notice("busy", [text, meter([["busy", done], ["plain", all - done]])]);
  }
  const canRise = running.length === all && running.every((master) => master.level > report.level);
  return canRise && notice("busy", "Every master speaks a higher feature level. To move to it, run: brine cluster upgrade finalize");
}

export function masters(page) {
  const content = h("div", { class: "stack" });
  watch(page, "masters", 1000, (report) => {
    const running = report.masters.filter((master) => master.reachable);
    const furthest = Math.max(...running.map((master) => master.applied));
    put(
      content,
      h(
        "div",
        { class: "tiles" },
        tile("Quorum", report.problem ? "Lost" : "Held", `${running.length} of ${counted(report.masters.length, "master")} up`, report.problem && "bad"),
        tile("Leader", report.leader || "None", `term ${report.term}`),
        tile("Can still lose", counted(report.spare, "master"), report.spare ? "and go on working" : "the next loss stops the cluster", report.spare ? "" : "warn"),
        tile("Feature level", report.level, "of the cluster"),
      ),
      report.problem && notice("bad", report.problem),
      report.warnings.map((warning) => notice("warn", warning)),
      upgrade(report, running),
      h("div", { class: "cards" }, report.masters.map((master) => card(master, report, furthest))),
    );
  });
  return [heading("Masters"), content];
}
