// One job as it runs. Agents whose results are alike share one entry.

import { watch } from "./data.js";
import { badge, button, chips, counted, facts, h, heading, meter, number, put, searchBox, searcher, when } from "./dom.js";
import { judge, result } from "./results.js";

const GROUPS_AT_FIRST = 50;
const OPEN_AT_FIRST = 4;
/** What needs a look comes first. */
const TONES = ["bad", "warn", "busy", "changed", "good"];

const word = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const wordsOf = (job) => [...job.args.map(word), ...Object.entries(job.kwargs).map(([name, value]) => `${name}=${word(value)}`)];

function about(job) {
  const again = new URLSearchParams({ tgt: job.target, tgt_type: job.target_type, fun: job.function, arg: wordsOf(job).join("\n") });
  return [
    facts([
      ["Function", [h("code", {}, job.function), " ", job.kwargs.test === true && badge("warn", "dry run")]],
      ["Arguments", wordsOf(job).length > 0 && h("code", {}, wordsOf(job).join(" "))],
      ["Target", [h("code", {}, job.target), ` (${job.target_type})`]],
      ["Started", [when(job.time), job.user && ` by ${job.user}`]],
    ]),
    job.is_repeatable && h("a", { class: "button", href: `#/run?${again}` }, "Run again…"),
  ];
}

/** A group keeps its element, so that what the user has opened stays open while more results come. */
function drawGroup(group, names, startsOpen) {
  if (!group.element) {
    [group.title, group.chips] = [h("summary"), h("div")];
    const body = h("div");
    const ontoggle = () => body.firstChild ?? put(body, result(group.sample));
    group.element = h("details", { class: "card group", open: startsOpen, ontoggle }, group.title, group.chips, body);
  }
  const shown = names.join("\n");
  if (group.shown !== shown) {
    group.shown = shown;
    const who = names.length === 1 ? names[0] : counted(names.length, "agent");
    put(group.title, badge(group.tone, group.verdict), h("b", {}, who), h("span", { class: "hint" }, group.gist));
    put(group.chips, names.length > 1 && chips(names.toSorted()));
  }
  return group.element;
}

function tally(groups) {
  const counts = new Map();
  for (const { verdict, tone, ended, open } of groups) {
    counts.set(verdict, [tone, (counts.get(verdict)?.[1] ?? 0) + ended.length + open.length]);
  }
  const legend = [...counts].map(([verdict, [tone, count]]) => badge(tone, `${number(count)} ${verdict}`));
  return [meter([...counts.values()]), h("div", { class: "chips", role: "status" }, legend)];
}

export function job(page) {
  const groups = new Map();
  let cursor = 0, limit = GROUPS_AT_FIRST;
  const [summary, progress, list] = [h("div", { class: "about" }), h("div", { class: "stack" }), h("div", { class: "stack" })];
  const search = searchBox("Search agents", draw);
  const more = button("Show more results", () => draw((limit += GROUPS_AT_FIRST)));
  more.hidden = true;

  function take(target, hasEnded) {
    const { likeness, ...verdict } = judge(target);
    if (!groups.has(likeness)) groups.set(likeness, { ...verdict, sample: target, ended: [], open: [] });
    groups.get(likeness)[hasEnded ? "ended" : "open"].push(target.agent);
  }

  function draw() {
    const size = (group) => group.ended.length + group.open.length;
    const sorted = [...groups.values()].filter(size).sort((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone) || size(b) - size(a));
    const matches = searcher(search.value);
    const found = sorted.map((group) => [group, [...group.ended, ...group.open].filter((name) => matches(name))]).filter(([, names]) => names.length);
    const elements = found.slice(0, limit).map(([group, names], place) => drawGroup(group, names, place < OPEN_AT_FIRST && (group.tone !== "good" || found.length === 1)));
    // Moving an element takes the focus from it, so those that are in place stay.
    elements.forEach((element, place) => list.children[place] === element || list.insertBefore(element, list.children[place] ?? null));
    while (list.children.length > elements.length) list.lastChild.remove();
    more.hidden = found.length <= limit;
    put(progress, tally(sorted));
  }

  function show(news) {
    if (!summary.firstChild) put(summary, about(news));
    groups.forEach((group) => (group.open = []));
    news.targets.forEach((target, place) => take(target, cursor + place < news.cursor));
    cursor = news.cursor;
    draw();
    if (news.has_more) return 0;
    return news.open ? undefined : Infinity;
  }

  watch(page, "job", 700, show, () => ({ jid: page.item, cursor }));
  return [heading(`Job ${page.item}`, search), h("section", { class: "card stack job" }, summary, progress), list, more];
}
