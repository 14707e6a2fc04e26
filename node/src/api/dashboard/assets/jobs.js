// The newest jobs, as they run.

import { watch } from "./data.js";
import { h, heading, meter, number, searchBox, searcher, when } from "./dom.js";
import { table } from "./table.js";

const progress = ({ ended, open }) =>
  h(
    "span",
    { class: "progress" },
    meter(open ? [["busy", ended], ["plain", open]] : [["done", 1]]),
    open ? `${number(ended)} of ${number(ended + open)} ended` : `${number(ended)} ended`,
  );

const COLUMNS = [
  { title: "Started", width: "11.5rem", value: (job) => job.jid, cell: (job) => when(job.time) },
  { title: "Function", width: "minmax(8rem, 1fr)", value: (job) => job.function, cell: (job) => h("code", {}, job.function) },
  { title: "Target", width: "minmax(6rem, 1fr)", value: (job) => job.target },
  { title: "User", width: "6.5rem", value: (job) => job.user },
  { title: "Targets", width: "16rem", value: (job) => job.open, cell: progress },
  { title: "Job", width: "14rem", value: (job) => job.jid },
];

export function jobs(page) {
  let all = [];
  const list = table({ label: "Jobs", columns: COLUMNS, keyOf: (job) => job.jid, open: (job) => (location.hash = `/jobs/${job.jid}`) });
  const search = searchBox("Search jobs", filter);

  function filter() {
    const matches = searcher(search.value);
    const shown = all.filter((job) => matches(job.jid, job.function, job.target, job.user));
    list.show(shown, all.length ? "None of the newest jobs fits the search." : "No job is in the cache.");
  }

  watch(page, "jobs", 1000, (rows) => {
    all = rows;
    filter();
  });
  return [heading("Jobs", search, h("a", { class: "button primary", href: "#/run" }, "Run a job")), list.element];
}
