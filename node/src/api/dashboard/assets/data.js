// Asking a master. Any of them can give the next answer, so a page outlives the one that served it.

const PATIENCE_MS = 20_000;
const RETRY_MS = 1000;
const SENDING_TRIES = 20;

/** Fires `lost` and `found` as the masters stop and start answering, and `expired` when the login has ended. */
export const contact = new EventTarget();

export class Refusal extends Error {
  /** `status` is 0 if nothing answered. */
  constructor(status, message) {
    super(message.replace("Authorization error occurred: ", "Not allowed: "));
    this.status = status;
    this.isPassing = status === 0 || status >= 502;
  }
}

export async function request(path, { body, tag } = {}) {
  const headers = { Accept: "application/json", "Content-Type": "application/json", ...(tag && { "If-None-Match": tag }) };
  let response, value;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal });
    value = response.status === 304 ? undefined : await response.json();
  } catch {
    throw new Refusal(0, "No master answers.");
  }
  if (response.status >= 400) throw new Refusal(response.status, value.return);
  return { value, tag: response.headers.get("ETag") ?? tag };
}

async function ask(topic, query, options) {
  try {
    const answer = await request(`data/${topic}?${new URLSearchParams(query)}`, options);
    contact.dispatchEvent(new Event("found"));
    return answer;
  } catch (refusal) {
    const news = refusal.isPassing ? "lost" : refusal.status === 401 ? "expired" : "found";
    contact.dispatchEvent(new CustomEvent(news, { detail: refusal.message }));
    throw refusal;
  }
}

export const get = async (topic, query = {}) => (await ask(topic, query)).value;

/** Tries again while no master answers, so `body` must be safe to send twice. */
export async function send(topic, body) {
  for (let left = SENDING_TRIES; ; left--) {
    try {
      return (await ask(topic, {}, { body })).value;
    } catch (refusal) {
      if (!refusal.isPassing || left === 0) throw refusal;
      await pause(RETRY_MS);
    }
  }
}

/** Waits, and then for as long as nobody is looking. */
export async function pause(milliseconds) {
  await new Promise((resume) => setTimeout(resume, milliseconds));
  while (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
}

/**
 * Calls `show` with each new state of a topic, until the page is left. `show` may return how long to wait
 * for the next, or `Infinity`. The result is a function that asks again at once.
 */
export function watch(page, topic, everyMs, show, query = () => ({})) {
  let round = 0;
  async function follow() {
    const mine = ++round;
    const isCurrent = () => mine === round && !page.signal.aborted;
    let tag;
    while (isCurrent()) {
      let wait = everyMs;
      try {
        const answer = await ask(topic, query(), { tag });
        if (!isCurrent()) return;
        page.complain(null);
        if (answer.value !== undefined) wait = show(answer.value) ?? everyMs;
        tag = answer.tag;
      } catch (refusal) {
        if (!(refusal instanceof Refusal)) throw refusal;
        if (refusal.isPassing) wait = RETRY_MS;
        else if (isCurrent()) page.complain(refusal);
      }
      if (wait === Infinity) return;
      await pause(wait);
    }
  }
  follow();
  return follow;
}
