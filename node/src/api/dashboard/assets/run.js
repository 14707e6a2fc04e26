// The form that runs a job, beside the agents that it would reach.

import { get, send } from "./data.js";
import { chips, counted, field, h, heading, notice, number, put } from "./dom.js";

const TYPING_PAUSE_MS = 250;
const KINDS = {
  glob: "Glob of ids",
  list: "List of ids",
  pcre: "Regular expression",
  grain: "Grain",
  pillar: "Pillar",
  ipcidr: "Subnet",
  nodegroup: "Nodegroup",
  compound: "Compound",
  grain_pcre: "Grain, by expression",
  pillar_pcre: "Pillar, by expression",
};
const COMMON_FUNCTIONS = ["state.apply", "test.ping", "cmd.run", "grains.items", "pkg.install", "service.restart", "disk.usage"];
/** Any other function would ignore `test=True`, and act. */
const HAS_DRY_RUN = /^state\.(apply|highstate|sls|sls_id|single|top|high|template|template_str|test)$/;

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function matchesOf({ agents, absent, warnings }) {
  const away = new Set(absent);
  return [
    h("h2", {}, agents.length ? `${counted(agents.length, "agent")} ${agents.length === 1 ? "matches" : "match"}` : "No agent matches"),
    away.size > 0 && notice("warn", `${number(away.size)} of them ${away.size === 1 ? "is" : "are"} disconnected.`),
    warnings.map((warning) => notice("warn", warning)),
    chips(agents, (name) => (away.has(name) ? "away" : "")),
  ];
}

export function run(page) {
  const given = (name) => page.query.get(name) ?? "";
  const words = given("arg").split("\n");
  const typed = { required: true, autocomplete: "off", spellcheck: "false", class: "code" };
  const target = h("input", { ...typed, name: "tgt", value: given("tgt"), placeholder: "web*", autofocus: true, oninput: previewSoon });
  const options = Object.entries(KINDS).map(([value, title]) => h("option", { value, selected: value === given("tgt_type") }, title));
  const kind = h("select", { name: "tgt_type", onchange: previewSoon }, options);
  const fun = h("input", { ...typed, name: "fun", value: given("fun"), placeholder: "state.apply", list: "functions", oninput: relabel });
  const args = h("textarea", { ...typed, name: "arg", required: false, rows: 4 }, words.filter((word) => word !== "test=true").join("\n"));
  const dryRun = h("input", { type: "checkbox", name: "test", checked: true, onchange: relabel });
  const dryRunHint = h("small");
  const submit = h("button", { class: "primary" });
  const [preview, trouble] = [h("section", { class: "card stack", "aria-live": "polite" }), h("div")];
  const targeting = () => ({ tgt: target.value.trim(), tgt_type: kind.value });
  const isDry = () => dryRun.checked && !dryRun.disabled;
  let timer, asked = 0;

  function relabel() {
    dryRun.disabled = !HAS_DRY_RUN.test(fun.value.trim());
    put(dryRunHint, dryRun.disabled ? "Only state runs can be tried first." : "Shows what would change, and changes nothing.");
    put(submit, isDry() ? "Start the dry run" : "Run");
  }

  function previewSoon() {
    clearTimeout(timer);
    timer = setTimeout(showPreview, TYPING_PAUSE_MS);
  }

  async function showPreview() {
    const mine = ++asked;
    const content = targeting().tgt
      ? await get("preview", targeting()).then(matchesOf, (refusal) => notice("bad", refusal.message))
      : [h("h2", {}, "Targets"), h("p", { class: "hint" }, "The agents that the target matches appear here as you type.")];
    if (mine === asked) put(preview, content);
  }

  async function onsubmit(event) {
    event.preventDefault();
    const arg = args.value.split("\n").filter((line) => line.trim());
    submit.disabled = true;
    try {
      const job = { ...targeting(), fun: fun.value.trim(), arg, kwarg: isDry() ? { test: true } : {}, request: randomId() };
      location.hash = `/jobs/${await send("jobs", job)}`;
    } catch (refusal) {
      put(trouble, notice("bad", refusal.isPassing ? `${refusal.message} The job may have started; look under Jobs.` : refusal.message));
      submit.disabled = false;
    }
  }

  relabel();
  showPreview();
  const form = h(
    "form",
    { class: "card stack", onsubmit },
    h("div", { class: "pair" }, field("Target", target), field("Read as", kind)),
    field("Function", fun),
    h("datalist", { id: "functions" }, COMMON_FUNCTIONS.map((value) => h("option", { value }))),
    field("Arguments", args, "One a line, as on the command line. Write name=value for a named one."),
    h("label", { class: "check" }, dryRun, h("span", {}, "Dry run, with ", h("code", {}, "test=True")), dryRunHint),
    trouble,
    h("footer", {}, submit),
  );
  return [heading("Run a job"), h("div", { class: "halves" }, form, preview)];
}
