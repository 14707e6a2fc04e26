// The frame around the pages: the login, the way between pages, the theme and the keys.

import { agents } from "./agents.js";
import { audit } from "./audit.js";
import { contact, get, pause, request } from "./data.js";
import { button, h, notice, put, svg } from "./dom.js";
import { job } from "./job.js";
import { jobs } from "./jobs.js";
import { keys } from "./keys.js";
import { login } from "./login.js";
import { masters } from "./masters.js";
import { mesh } from "./mesh.js";
import { run } from "./run.js";

/** By path: the title, what draws the page, and the outline of its icon. Each has a digit as its key. */
const PAGES = {
  mesh: ["Mesh", mesh, "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4"],
  masters: ["Masters", masters, "M3 4h18v7H3zM3 13h18v7H3zM7 7.5h1M7 16.5h1"],
  agents: ["Agents", agents, "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z"],
  keys: ["Keys", keys, "M11 13a4.5 4.5 0 1 1-.1-.1L20 4M16 8l3 3"],
  jobs: ["Jobs", (page) => (page.item ? job(page) : jobs(page)), "M3 12h4l3-8 4 16 3-8h4"],
  run: ["Run a job", run, "M7 4l13 8-13 8z"],
  audit: ["Audit trail", audit, "M5 3h14v18H5zM9 8h6M9 12h6M9 16h3"],
};
const THEMES = ["auto", "light", "dark"];

const banner = h("p", { class: "banner", role: "alert", hidden: true });
const main = h("main");
const links = Object.entries(PAGES).map(([path, [title, , outline]], place) =>
  h(
    "a",
    { href: `#/${path}`, "aria-keyshortcuts": place + 1 },
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: outline })),
    h("span", {}, title),
    h("kbd", { "aria-hidden": "true" }, place + 1),
  ),
);
let leaving = new AbortController();
let session = null;

function themeButton() {
  const set = (theme) => {
    document.documentElement.dataset.theme = localStorage.theme = theme;
    put(element, `Theme: ${theme}`);
  };
  const element = button("", () => set(THEMES[(THEMES.indexOf(localStorage.theme) + 1) % THEMES.length]));
  set(localStorage.theme ?? THEMES[0]);
  return element;
}
const theme = themeButton();

async function logOut() {
  try {
    await request("../logout", { body: {} });
  } catch (refusal) {
    if (refusal.status !== 401) return warn(`You are still logged in. ${refusal.message}`);
  }
  showLogin();
}

function warn(text) {
  put(banner, text).hidden = !text;
}

function showPage() {
  if (!session) return;
  const address = new URL(location.hash.slice(1) || "/", "brine://page");
  const [, named, item] = address.pathname.split("/");
  const path = Object.hasOwn(PAGES, named) ? named : "mesh";
  const [title, draw] = PAGES[path];
  const trouble = h("div", { class: "trouble" });
  const complain = (refusal) => {
    if (trouble.textContent !== (refusal?.message ?? "")) put(trouble, refusal && notice("bad", refusal.message));
  };
  leaving.abort();
  leaving = new AbortController();
  const [top, ...rest] = draw({ item, query: address.searchParams, signal: leaving.signal, complain });
  put(main, top, trouble, rest);
  document.title = `${title} · ${session.cluster || "Brine"}`;
  links.forEach((link) => link.setAttribute("aria-current", link.hash === `#/${path}` ? "page" : "false"));
  (main.querySelector("[autofocus]") ?? main.querySelector("h1")).focus();
}

function showLogin() {
  leaving.abort();
  session = null;
  document.title = "Log in · Brine";
  put(document.body, login(start));
}

async function start() {
  try {
    session = await get("session");
  } catch (refusal) {
    if (refusal.status === 401) return showLogin();
    put(document.body, banner);
    return pause(1000).then(start);
  }
  const brand = h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), h("b", {}, "Brine"), h("span", {}, session.cluster));
  const foot = h("footer", {}, h("span", {}, "Logged in as ", h("b", {}, session.user)), theme, button("Log out", logOut));
  put(document.body, h("aside", {}, brand, h("nav", { "aria-label": "Pages" }, links), foot), h("div", { class: "stage" }, banner, main));
  showPage();
}

function onKey(event) {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog");
  const search = main.querySelector("[type=search]");
  if (!session) return;
  if (event.key === "ArrowDown" && event.target === search) main.querySelector(".table")?.focus();
  else if (isTaken) return;
  else if (event.key === "/" && search) search.focus();
  else if (links[event.key - 1]) links[event.key - 1].click();
  else return;
  event.preventDefault();
}

contact.addEventListener("lost", ({ detail }) => warn(`Out of contact, and trying again. What you see may be stale. ${detail}`));
contact.addEventListener("found", () => warn(""));
contact.addEventListener("expired", () => session && showLogin());
addEventListener("hashchange", showPage);
addEventListener("keydown", onKey);
start();
