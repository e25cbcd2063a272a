// What the console's pages do in the browser. Each of them also works without it.

const POLL_MILLIS = 1500;
const PROBE_MILLIS = 10_000;
const TYPING_MILLIS = 700;
const DRAG_PIXELS = 4;
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** How far the server's clock is ahead of this one. */
const SKEW_MILLIS = Number(document.documentElement.dataset.now) - Date.now();

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
const all = (parent, selector) => Array.from(parent.querySelectorAll(selector));

/**
 * @param {HTMLElement} it
 * @returns {boolean}
 */
function isChanged(it) {
  if (it instanceof HTMLSelectElement) {
    const first = Array.from(it.options).findLastIndex((option) => option.defaultSelected);
    return it.selectedIndex > -1 && it.selectedIndex !== Math.max(first, 0);
  }
  if (it instanceof HTMLInputElement && it.checked !== it.defaultChecked) return true;
  const isField = it instanceof HTMLInputElement || it instanceof HTMLTextAreaElement;
  return isField && it.form !== null && it.type !== "checkbox" && it.value !== it.defaultValue;
}

/**
 * Whether somebody has typed or chosen anything in it. A newer copy of the page must not replace that.
 * @param {ParentNode} parent
 * @returns {boolean}
 */
const hasTypedText = (parent) => all(parent, "input, textarea, select").some(isChanged);

/**
 * Without what is new in each copy of a page.
 * @param {HTMLElement} region
 * @returns {string}
 */
const contentOf = (region) => region.outerHTML.replaceAll(/name="showing" value="\w+"/g, "");

/** What the server last sent for each region. The page's own copy differs once it is used. */
const sent = new Map(
  all(document, "[data-region]").map((it) => [it.dataset.region, contentOf(it)]),
);

/**
 * Takes the regions that have changed from a newer copy of this page.
 * @param {Response} response
 * @returns {Promise<void>}
 */
async function refresh(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of all(page, "[data-region]")) {
    const name = fresh.dataset.region;
    const [shown] = all(document, `[data-region="${name}"]`);
    if (!shown || sent.get(name) === contentOf(fresh)) continue;
    if (shown.querySelector("input:focus, select:focus, textarea:focus")) continue;
    if (hasTypedText(shown)) continue;
    sent.set(name, contentOf(fresh));
    const focused = all(shown, "a, summary, button").findIndex((it) => it.matches(":focus"));
    const opened = new Map(all(shown, "details[id]").map((it) => [it.id, it.hasAttribute("open")]));
    for (const fold of all(fresh, "details[id]")) {
      fold.toggleAttribute("open", opened.get(fold.id) ?? fold.hasAttribute("open"));
    }
    shown.replaceWith(fresh);
    equip(fresh);
    all(fresh, "a, summary, button")[focused]?.focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event("refreshed"));
}

/**
 * The page says so while the server does not answer.
 * @param {URL | string} url
 * @returns {Promise<Response | null>}
 */
async function probe(url) {
  const signal = AbortSignal.timeout(PROBE_MILLIS);
  const response = await fetch(url, { redirect: "manual", signal }).catch(() => null);
  document
    .querySelector("#offline")
    ?.toggleAttribute("hidden", !!response && response.status < 500);
  return response;
}

/** @returns {Promise<void>} */
async function followChanges() {
  // After a form that was refused, this address is no page.
  const isRefused = !!document.querySelector("[data-region=notice] [role=alert]");
  const [live] = isRefused ? [] : all(document, "[data-live]");
  if (!document.hidden && live) {
    const url = new URL(location.href);
    if (live.dataset.live) url.searchParams.set("seen", live.dataset.live);
    const response = await probe(url);
    if (response?.type === "opaqueredirect" && !hasTypedText(document)) return location.reload();
    if (response?.status === 200) await refresh(response).catch(() => {});
  } else if (!document.hidden) {
    await probe("/readyz");
  }
  all(document, "time[datetime]").forEach(tellAge);
  setTimeout(followChanges, live ? POLL_MILLIS : PROBE_MILLIS);
}

/**
 * In the server's words.
 * @param {HTMLElement} time
 * @returns {void}
 */
function tellAge(time) {
  const at = time.getAttribute("datetime") ?? "";
  const age = Date.now() + SKEW_MILLIS - Date.parse(at);
  let words = at.slice(0, 10);
  if (age < MINUTE) words = "just now";
  else if (age < HOUR) words = `${Math.floor(age / MINUTE)} min ago`;
  else if (age < DAY) words = `${Math.floor(age / HOUR)} h ago`;
  else if (age < 7 * DAY) words = `${Math.floor(age / DAY)} d ago`;
  if (time.textContent !== words) time.textContent = words;
}

/**
 * @param {HTMLElement} text
 * @returns {void}
 */
function offerCopy(text) {
  const button = Object.assign(document.createElement("button"), {
    type: "button",
    textContent: "Copy",
  });
  button.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(text);
    // A page without HTTPS has no `clipboard`.
    if (navigator.clipboard) await navigator.clipboard.writeText(text.textContent);
    else document.execCommand("copy");
    button.textContent = "Copied";
  });
  const row = Object.assign(document.createElement("div"), { className: "copyable" });
  text.replaceWith(row);
  row.append(text, button);
}

/**
 * On a phone each row becomes a card, whose cells carry their column's name.
 * @param {HTMLElement} table
 * @returns {void}
 */
function labelCells(table) {
  const names = all(table, "thead tr > *").map((it) => it.textContent);
  for (const row of all(table, "tbody tr")) {
    for (const [column, cell] of all(row, "td").entries()) cell.dataset.label = names[column] ?? "";
  }
  table.classList.add("cards");
}

/**
 * @param {ParentNode} parent
 * @returns {void}
 */
function equip(parent) {
  all(parent, ".copy").forEach(offerCopy);
  // One with columns that a phone leaves out fits as it is.
  all(parent, "section table:has(thead):not(:has(.roomy))").forEach(labelCells);
}

/**
 * The server acts on a form once, but a second click would hang up on the answer to the first.
 * @returns {void}
 */
function guardForms() {
  let lastSent = Number.NEGATIVE_INFINITY;
  document.addEventListener("submit", (event) => {
    if (!(event.target instanceof Element) || !event.target.matches("[method=post]")) return;
    if (event.timeStamp - lastSent < PROBE_MILLIS) event.preventDefault();
    else lastSent = event.timeStamp;
  });
  window.addEventListener("pageshow", () => {
    lastSent = Number.NEGATIVE_INFINITY;
  });
  // Then a reload opens the page, and does not offer to send the form again. An editor's text would be lost.
  const isDone =
    document.querySelector(".notice[role=status]") && !document.querySelector("[data-editor]");
  if (isDone) history.replaceState(null, "", location.href);
}

/**
 * A refusal names a field as the API does. Its label says it in the page's words.
 * @param {HTMLElement} name
 * @returns {void}
 */
function nameByLabel(name) {
  const key = CSS.escape(name.textContent);
  const labels = all(document, `label:has([name="${key}"]), label[data-field="${key}"]`);
  const words = new Set(labels.map((it) => it.dataset.field ?? it.firstChild?.textContent?.trim()));
  const [only] = words;
  if (words.size !== 1 || !only) return;
  const label = labels.length === 1 ? labels[0] : undefined;
  label?.querySelector("[name]")?.setAttribute("aria-invalid", "true");
  label?.closest("details")?.setAttribute("open", "");
  name.replaceWith(Object.assign(document.createElement("q"), { textContent: only }));
}

/**
 * A link to a timeline's entry opens it.
 * @returns {void}
 */
const unfoldTarget = () => document.querySelector("details:target")?.setAttribute("open", "");

/**
 * Pan, zoom and find.
 * @param {HTMLElement} frame
 * @returns {void}
 */
function steerGraph(frame) {
  const [svg, find] = [frame.querySelector("svg"), frame.querySelector("input")];
  if (!svg || !find) return;
  const { width, height } = svg.viewBox.baseVal;
  const view = { x: width / 2, y: height / 2, scale: 1 };
  const fitting = () => Math.min(svg.clientWidth / width, svg.clientHeight / height, 1.2);
  let isSteered = false;

  /** @type {(dx: number, dy: number, factor?: number) => void} */
  const move = (dx, dy, factor = 1) => {
    view.x = Math.max(0, Math.min(width, view.x + dx / view.scale));
    view.y = Math.max(0, Math.min(height, view.y + dy / view.scale));
    view.scale = Math.max(fitting(), Math.min(3, view.scale * factor));
    const [w, h] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - w / 2} ${view.y - h / 2} ${w} ${h}`);
  };
  const fit = () => {
    Object.assign(view, { x: width / 2, y: height / 2 });
    move(0, 0, 0);
  };
  /** @type {(middle: number, extent: number, window: number) => number} */
  const inside = (middle, extent, window) =>
    extent < window ? extent / 2 : Math.max(window / 2, Math.min(extent - window / 2, middle));
  /** @type {(node: Element | null | undefined) => void} */
  const visit = (node) => {
    if (!(node instanceof SVGGElement)) return;
    const { e: left, f: top } = node.transform.baseVal.getItem(0).matrix;
    view.scale = Math.max(view.scale, 0.85);
    view.x = inside(left + node.getBBox().width / 2, width, svg.clientWidth / view.scale);
    view.y = inside(top, height, svg.clientHeight / view.scale);
    move(0, 0);
  };
  const settle = () => {
    if (isSteered) return move(0, 0);
    fit();
    // Too small to read, so the part that matters is shown instead.
    if (view.scale < 0.7) visit(svg.querySelector(".current") ?? svg.querySelector(".node"));
  };
  new ResizeObserver(settle).observe(svg);
  document.addEventListener("refreshed", settle);

  /** @type {typeof move} */
  const steer = (dx, dy, factor) => {
    isSteered = true;
    move(dx, dy, factor);
  };
  /** @type {(id: string) => void} */
  const mark = (id) => {
    isSteered = true;
    visit(all(svg, ".node").filter((it) => it.classList.toggle("found", it.dataset.id === id))[0]);
  };
  /** @type {PointerEvent | null} */
  let press = null;
  svg.addEventListener("pointerdown", (event) => {
    press = event;
    const post = event.target instanceof Element && event.target.closest(".signpost");
    if (post) mark(post.getAttribute("data-id") ?? "");
  });
  svg.addEventListener("pointermove", (event) => {
    if (!event.buttons) press = null;
    // Captured only once it is a drag, or a node would never get its click.
    const isDrag = press && Math.hypot(event.x - press.x, event.y - press.y) > DRAG_PIXELS;
    if (isDrag) svg.setPointerCapture(event.pointerId);
    if (svg.hasPointerCapture(event.pointerId)) steer(-event.movementX, -event.movementY);
  });
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && target.matches("a:focus-visible")) visit(target.parentElement);
  });
  const chosen = new URLSearchParams(location.search).get("show");
  if (chosen) mark(chosen);
  svg.addEventListener("wheel", (event) => {
    // The wheel scrolls the page until the graph has been chosen. A pinch comes with Ctrl.
    if (!event.ctrlKey && !event.metaKey && document.activeElement !== svg) return;
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) steer(0, 0, Math.exp(-event.deltaY / 200));
    else steer(event.deltaX, event.deltaY);
  });
  /** @type {Record<string, [number, number, number]>} */
  const keys = {
    ArrowLeft: [-80, 0, 1],
    ArrowRight: [80, 0, 1],
    ArrowUp: [0, -80, 1],
    ArrowDown: [0, 80, 1],
    "+": [0, 0, 1.25],
    "-": [0, 0, 0.8],
  };
  svg.addEventListener("keydown", (event) => {
    const change = keys[event.key];
    if (!change || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    steer(...change);
  });
  for (const button of all(frame, "[data-zoom]")) {
    button.addEventListener("click", () => {
      steer(0, 0, Number(button.dataset.zoom));
      if (button.dataset.zoom === "0") fit();
    });
  }

  let turn = 0;
  const search = () => {
    const wanted = find.value.trim().toLowerCase();
    const found = all(svg, ".node").filter((node) =>
      node.classList.toggle("found", !!wanted && !!node.dataset.id?.toLowerCase().includes(wanted)),
    );
    isSteered = true;
    visit(found[turn++ % found.length]);
  };
  find.addEventListener("input", () => {
    turn = 0;
    search();
  });
  find.addEventListener("keydown", (event) => event.key === "Enter" && search());
  frame.querySelector("[data-tools]")?.removeAttribute("hidden");
}

/**
 * Line numbers, and the validator's messages at their lines while one types.
 * @param {HTMLElement} form
 * @returns {void}
 */
function assistEditor(form) {
  const [source, margin] = [form.querySelector("textarea"), form.querySelector("pre")];
  if (!(form instanceof HTMLFormElement) || !source || !margin) return;
  const number = () => {
    const lines = source.value.split("\n").map((_, index) => {
      return Object.assign(document.createElement("span"), { textContent: String(index + 1) });
    });
    for (const remark of all(form, "[data-line]")) {
      const line = lines[Number(remark.dataset.line) - 1];
      line?.classList.add(remark.classList.contains("bad") ? "bad" : "warn");
      line?.setAttribute("title", remark.textContent.trim());
    }
    margin.replaceChildren();
    for (const line of lines) margin.append(line);
    margin.scrollTop = source.scrollTop;
  };
  const check = async () => {
    const body = new URLSearchParams({ check: "1" });
    for (const [name, value] of new FormData(form)) body.append(name, String(value));
    body.delete("showing");
    const response = await fetch(location.pathname, { method: "POST", body }).catch(() => null);
    if (response && body.get("source") === source.value) await refresh(response);
  };
  let timer = 0;
  source.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(check, TYPING_MILLIS);
    if (margin.childElementCount !== source.value.split("\n").length) number();
  });
  source.addEventListener("scroll", () => margin.scrollTo(0, source.scrollTop));
  form.addEventListener("submit", () => clearTimeout(timer));
  form.addEventListener("click", ({ target }) => {
    const line =
      target instanceof Element && target.closest("[data-line]")?.getAttribute("data-line");
    if (!line) return;
    const start = source.value.split("\n", Number(line) - 1).join("\n").length + 1;
    source.focus();
    source.setSelectionRange(start, `${source.value}\n`.indexOf("\n", start));
    source.scrollTop = (source.scrollHeight * (Number(line) - 6)) / margin.childElementCount;
  });
  document.addEventListener("refreshed", number);
  number();
}

if (document.querySelector("#offline")) setTimeout(followChanges, POLL_MILLIS);
equip(document);
guardForms();
window.addEventListener("hashchange", unfoldTarget);
all(document, "[role=alert] code").forEach(nameByLabel);
all(document, ".graph").forEach(steerGraph);
all(document, "[data-editor]").forEach(assistEditor);
