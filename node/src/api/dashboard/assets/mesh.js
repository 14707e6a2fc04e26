// The sites as a picture, from the parents on the left to the lowest sites on the right.

import { watch } from "./data.js";
import { badge, counted, h, heading, notice, number, put, svg, tile, when } from "./dom.js";

const BOX = { width: 216, height: 92 };
const GAP = { across: 132, down: 22 };
const NAME_LETTERS_MAX = 22;
const MASTER_DOTS_MAX = 7;

const toneOf = (link) => (!link.up ? "bad" : link.relay ? "warn" : "good");
const stateOf = (link) => (!link.up ? "down" : link.relay ? `relayed by ${link.relay}` : "up");
const roundTrip = (link) => (link.up && link.round_trip ? `${(link.round_trip / 1000).toFixed(1)} ms` : "");
const isReachable = (site) => !site.links.length || site.links.some((link) => link.up);

/** Gives each site a column and a row. A site with two parents is placed beside the first. */
function layOut(sites, parents) {
  const places = new Map();
  let rows = 0;
  function place(site, column) {
    places.set(site, null);
    const below = [];
    for (const child of sites) {
      if (!places.has(child) && child.links.some((link) => link.parent === site.name)) below.push(place(child, column + 1));
    }
    const row = below.length ? (below[0] + below.at(-1)) / 2 : rows++;
    places.set(site, { column, row });
    return row;
  }
  const own = place(sites[0], parents.length ? 1 : 0);
  parents.forEach((link, nth) => places.set(link, { column: 0, row: Math.max(0, own - (parents.length - 1) / 2) + nth }));
  const corner = ({ column, row }) => ({ x: column * (BOX.width + GAP.across), y: row * (BOX.height + GAP.down) });
  return new Map([...places].map(([thing, at]) => [thing, corner(at)]));
}

function wire(from, to, link) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  const bend = x1 + GAP.across / 3;
  const label = link.up ? (link.relay ? "relayed" : roundTrip(link)) : "down";
  return svg(
    "g",
    { class: `wire ${toneOf(link)}` },
    svg("path", { d: `M${x1} ${y1}C${bend} ${y1} ${x1 + 8} ${y2} ${bend + 20} ${y2}H${x2}` }),
    svg("text", { x: x2 - 10, y: y2 - 8 }, label),
  );
}

function box({ x, y }, name, kind, ...content) {
  const short = name.length > NAME_LETTERS_MAX ? `${name.slice(0, NAME_LETTERS_MAX - 1)}…` : name;
  return svg(
    "g",
    { class: `site ${kind}`, transform: `translate(${x} ${y})` },
    svg("title", {}, name),
    svg("rect", { ...BOX, rx: 10 }),
    svg("text", { class: "name", x: 16, y: 27 }, short),
    content,
  );
}

function siteBox(at, site, isOwn) {
  const [isUp, full] = [isReachable(site), BOX.width - 32];
  const dot = (_, nth) => svg("circle", { class: isUp && nth < site.masters_up ? "good" : "bad", cx: BOX.width - 20 - nth * 12, cy: 44, r: 4 });
  return box(
    at,
    site.name || "This site",
    isOwn ? "own" : isUp ? "" : "lost",
    svg("text", { x: 16, y: 48 }, isUp ? `${site.masters_up} of ${counted(site.masters, "master")}` : "out of contact"),
    Array.from({ length: Math.min(site.masters, MASTER_DOTS_MAX) }, dot),
    svg("text", { x: 16, y: 66 }, `${number(site.agents_connected)} of ${counted(site.agents, "agent")}`),
    svg("rect", { class: "track", x: 16, y: 74, width: full, height: 5, rx: 2.5 }),
    isUp && svg("rect", { class: "good", x: 16, y: 74, width: (full * site.agents_connected) / (site.agents || 1), height: 5, rx: 2.5 }),
  );
}

function picture({ sites, parents }) {
  const places = layOut(sites, parents);
  const placed = sites.filter((site) => places.has(site));
  const named = new Map(placed.map((site) => [site.name, places.get(site)]));
  const wiresOf = (site) => site.links.map((link) => named.has(link.parent) && wire(named.get(link.parent), places.get(site), link));
  const reach = (side) => Math.max(...[...places.values()].map((at) => at[side]));
  const [width, height] = [reach("x") + BOX.width + 4, reach("y") + BOX.height + 4];
  return svg(
    "svg",
    { width, height, viewBox: `-2 -2 ${width} ${height}`, role: "img", "aria-label": "The sites, and the links between them" },
    parents.map((link) => wire(places.get(link), places.get(sites[0]), link)),
    placed.map(wiresOf),
    parents.map((link) => box(places.get(link), link.parent, "parent", svg("text", { x: 16, y: 48 }, "parent site"))),
    placed.map((site) => siteBox(places.get(site), site, site === sites[0])),
  );
}

function linkTable(links) {
  const titles = ["Site", "Parent", "Link", "Round trip", "Waiting to cross", "Problem"];
  const cells = ([site, link]) => [
    site,
    link.parent,
    badge(toneOf(link), stateOf(link)),
    roundTrip(link),
    number(link.backlog),
    [!link.up && link.since > 0 && ["Since ", when(link.since), ". "], link.problem],
  ];
  return h(
    "table",
    { class: "card" },
    h("tr", {}, titles.map((title) => h("th", {}, title))),
    links.map((entry) => h("tr", {}, cells(entry).map((cell) => h("td", {}, cell)))),
  );
}

function totals(sites, links) {
  const reachable = sites.filter(isReachable);
  const sum = (some, name) => some.reduce((total, site) => total + site[name], 0);
  const share = (label, up, all, missing) =>
    tile(label, `${number(up)} of ${number(all)}`, up === all ? "all are up" : `${number(all - up)} ${missing}`, up === all ? "" : "warn");
  return [
    share("Sites", reachable.length, sites.length, "out of contact"),
    share("Masters", sum(reachable, "masters_up"), sum(sites, "masters"), "not answering"),
    share("Agents", sum(reachable, "agents_connected"), sum(sites, "agents"), "disconnected"),
    links.length > 0 && share("Links", links.filter(([, link]) => link.up).length, links.length, "down"),
  ];
}

export function mesh(page) {
  const [tiles, warnings, below] = [h("div", { class: "tiles" }), h("div"), h("div")];
  const canvas = h("div", { class: "card mesh", tabindex: 0 });
  watch(page, "mesh", 2000, (report) => {
    const { sites, parents } = report;
    const links = [...parents.map((link) => [sites[0].name, link]), ...sites.flatMap((site) => site.links.map((link) => [site.name, link]))];
    put(tiles, totals(sites, links));
    put(warnings, report.warnings.map((warning) => notice("warn", warning)));
    put(canvas, picture(report));
    put(below, links.length ? linkTable(links) : h("p", { class: "hint" }, "Sites that name this one as their syndic_master appear here."));
  });
  return [heading("Mesh"), tiles, warnings, canvas, below];
}
