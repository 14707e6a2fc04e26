// The login form. The token stays in a cookie that scripts cannot read.

import { request } from "./data.js";
import { field, h, notice, put } from "./dom.js";

export function login(proceed) {
  const username = h("input", { name: "username", autocomplete: "username", autocapitalize: "none", required: true });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const eauth = h("select", { name: "eauth", required: true });
  const trouble = h("div");
  const complain = (text) => put(trouble, notice("bad", text));

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await request("../login", { body: { username: username.value, password: password.value, eauth: eauth.value } });
      proceed();
    } catch (refusal) {
      complain(refusal.message.startsWith("Authentication failure") ? "The name or the password is wrong." : refusal.message);
      password.select();
    }
  }

  request("data/systems").then(
    ({ value: systems }) => {
      put(eauth, systems.map((name) => h("option", {}, name)));
      if (!systems.length) complain("Nobody can log in until the masters have the setting external_auth.");
    },
    (refusal) => complain(refusal.message),
  );
  queueMicrotask(() => username.focus());
  const form = h(
    "form",
    { class: "card", onsubmit },
    h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), h("h1", {}, "Log in to Brine")),
    field("Name", username),
    field("Password", password),
    field("Checked by", eauth),
    trouble,
    h("button", { class: "primary" }, "Log in"),
  );
  return h("main", { class: "login" }, form);
}
