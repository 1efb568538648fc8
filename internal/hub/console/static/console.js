// Keeps a page live: it fetches the page again when the hub says that something
// changed, and alters only what differs. Forms are sent without leaving the page.

/** @typedef {{thread: string, text: string}} Draft */

const REFRESH_GAP_MS = 400;
const IDLE_REFRESH_MS = 20_000;
const SETTLE_MS = 700;

/** @type {EventSource | undefined} */
let source;
/** @type {Draft[]} */
let drafts = [];
let refreshing = false;
let stale = false;
let toastTimer = 0;
/** When the requests that wait for approval last changed. */
let requestsChanged = -Infinity;
/** Forms leave in the order in which they were sent. */
let sending = Promise.resolve();

/**
 * Makes the children of one element like those of another. Elements with an ID
 * are matched by it and never replaced, so focus, scroll and selection survive.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphChildren(shown, fresh) {
  const wanted = new Set(Array.from(fresh.children, idOf));
  /** @type {Map<string, Element>} */
  const byID = new Map();
  for (const child of Array.from(shown.children)) {
    const id = idOf(child);
    if (id && wanted.has(id)) byID.set(id, child);
    else if (id) child.remove();
  }
  /** @type {ChildNode | null} */
  let next = shown.firstChild;
  for (const node of Array.from(fresh.childNodes)) {
    const match = idOf(node) ? byID.get(idOf(node)) : next && !idOf(next) && next.nodeName === node.nodeName ? next : undefined;
    if (!match) {
      shown.insertBefore(node, next);
      continue;
    }
    // Moving a node would take its focus, so what stands before it goes instead.
    while (next && next !== match) {
      /** @type {ChildNode | null} */
      const after = next.nextSibling;
      next.remove();
      next = after;
    }
    if (next) next = match.nextSibling;
    else shown.append(match);
    morph(match, node);
  }
  while (next) {
    /** @type {ChildNode | null} */
    const after = next.nextSibling;
    next.remove();
    next = after;
  }
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? (node.getAttribute("id") ?? "") : "";
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("[data-keep]") || shown.isEqualNode(fresh)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  morphChildren(shown, fresh);
}

/**
 * Makes a change, and keeps at their end the panes that were there.
 * @param {() => void} change
 */
function following(change) {
  const panes = () => Array.from(document.querySelectorAll("[data-follow]"));
  const reading = panes().filter((pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight > 24);
  change();
  for (const pane of panes()) if (!reading.includes(pane)) pane.scrollTop = pane.scrollHeight;
}

/**
 * Shows times in the reader's own zone.
 * @param {Document} page
 */
function localise(page) {
  const today = new Date().toDateString();
  for (const time of page.querySelectorAll("time")) {
    const when = new Date(time.dateTime);
    time.title = when.toLocaleString();
    if (!time.matches(".clock")) continue;
    const day = when.toDateString() === today ? "" : when.toLocaleDateString([], { month: "short", day: "numeric" }) + ", ";
    time.textContent = day + when.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  }
}

function showDrafts() {
  for (const box of document.querySelectorAll("[data-drafts]")) {
    const about = box.getAttribute("data-drafts");
    const own = drafts.filter((draft) => draft.thread === about);
    box.replaceChildren(...own.map((draft) => Object.assign(document.createElement("p"), { className: "draft", textContent: draft.text })));
  }
}

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale) {
    stale = false;
    try {
      await fetchPage();
    } catch {
      // The stream's own error has marked the page as offline.
    }
    await new Promise((resume) => setTimeout(resume, REFRESH_GAP_MS));
  }
  refreshing = false;
}

async function fetchPage() {
  const answer = await fetch(location.href);
  if (answer.status >= 500) return;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const [shown, fresh] = [document, page].map((from) => from.getElementById("page"));
  if (!shown || !fresh) return;
  if (answer.status === 401) return location.reload();
  localise(page);
  document.title = page.title;
  if (requestsIn(page) !== requestsIn(document)) requestsChanged = performance.now();
  following(() => {
    morph(shown, fresh);
    showDrafts();
  });
}

/** @param {Document} page */
function requestsIn(page) {
  return Array.from(page.querySelectorAll(".request"), (request) => request.textContent).join();
}

/** A hidden tab lets go of its stream, as a browser allows only six to one host. */
function listen() {
  source?.close();
  if (document.hidden || !document.getElementById("page")?.dataset.version) return;
  source = new EventSource("/ui/live");
  source.onmessage = (message) => {
    /** @type {{version: string, drafts: Draft[]}} */
    const news = JSON.parse(message.data);
    document.body.dataset.stream = "live";
    const outdated = news.version !== document.getElementById("page")?.dataset.version;
    const finished = news.drafts.length < drafts.length;
    drafts = news.drafts;
    // A finished draft stays until the refresh brings the reply itself.
    if (outdated || finished) refresh();
    if (!finished) following(showDrafts);
  };
  source.onerror = () => {
    document.body.dataset.stream = "offline";
    if (source?.readyState === EventSource.CLOSED) refresh().then(() => setTimeout(listen, 2000));
  };
}

/**
 * @param {string} text
 * @param {boolean} bad
 */
function toast(text, bad) {
  const box = document.getElementById("toast");
  if (!box) return;
  box.textContent = text;
  box.className = bad ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), bad ? 12_000 : 4000);
}

/**
 * Gives a form a new idempotency key.
 * @param {HTMLFormElement | null} form
 */
function renewKey(form) {
  form?.querySelector("[name=key]")?.setAttribute("value", crypto.getRandomValues(new Uint32Array(4)).join("-"));
}

/**
 * Sends a form. A message leaves its box at once, so that the next can be typed,
 * and comes back with its key if it could not be sent.
 * @param {HTMLFormElement} form
 * @param {string} address
 */
function send(form, address) {
  const body = new URLSearchParams(Array.from(new FormData(form), ([name, value]) => [name, String(value)]));
  const box = form.matches(".compose") ? form.querySelector("textarea") : null;
  if (box) box.value = "";
  renewKey(form);
  sending = sending.then(async () => {
    const answer = await fetch(address, { method: "POST", body, headers: { Accept: "text/plain" } }).catch(() => undefined);
    const text = answer?.status === 401 ? "You are signed out. Reload the page." : await answer?.text().catch(() => "");
    toast(text ?? "The hub cannot be reached. Try again.", !answer?.ok);
    if (answer?.ok) {
      if (!box) form.reset();
      form.closest("details")?.removeAttribute("open");
      form.closest(".chat")?.querySelector("[data-follow]")?.scrollTo(0, 1e9);
      refresh();
    } else if (box) {
      if (!box.value) form.querySelector("[name=key]")?.setAttribute("value", body.get("key") ?? "");
      box.value = [body.get("text"), box.value].join("\n").trim();
    }
  });
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  const address = form.getAttribute("action") ?? "";
  if (!address.startsWith("/ui/do/")) return;
  event.preventDefault();
  // A click that was aimed at one request must not approve the one that took its place.
  if (address.endsWith("/approve") && performance.now() - requestsChanged < SETTLE_MS) return toast("The list has just changed. Look again.", true);
  if (!form.dataset.confirm || confirm(form.dataset.confirm)) send(form, address);
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) renewKey(target.form);
});

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.isComposing || event.altKey || !(target instanceof Element)) return;
  if (target instanceof HTMLTextAreaElement && target.form?.matches(".compose")) {
    // A phone has no Shift+Enter, so there Enter stays a line break.
    if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    if (target.value.trim()) target.form.requestSubmit();
  } else if (!target.matches("input, textarea") && !event.ctrlKey && !event.metaKey && /^[/c]$/.test(event.key)) {
    const field = document.querySelector(event.key === "/" ? "#search" : ".compose textarea");
    if (!(field instanceof HTMLElement)) return;
    event.preventDefault();
    field.focus();
  }
});

document.addEventListener("visibilitychange", listen);
window.addEventListener("pageshow", listen);
window.addEventListener("pagehide", () => source?.close());
setInterval(() => source?.readyState === EventSource.OPEN && refresh(), IDLE_REFRESH_MS);
localise(document);
const section = document.querySelector(".top [aria-current]");
section?.parentElement?.scrollTo(section.getBoundingClientRect().right - innerWidth + 60, 0);
for (const pane of document.querySelectorAll("[data-follow]")) pane.scrollTop = pane.scrollHeight;
