// Keeps the page current. It changes only what differs, so the focus, a selection and each scroll
// position stay as they are.
"use strict";

const INTERVAL_MS = 3000;
const TIMEOUT_MS = 15000;
const BLOCKS = ".why, .timeline > li, tbody > tr, #state > p, .identity, pre";

/**
 * @param {Document} page
 * @param {string} selector
 * @returns {HTMLElement}
 */
function part(page, selector) {
  const element = page.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * @param {Response} response An answer that is not one of the collector's pages.
 * @returns {string}
 */
function explain(response) {
  if (response.status === 401) return "The collector wants the read token. Reload the page to sign in again.";
  return `The collector, or a proxy before it, answers with status ${response.status} and no page.`;
}

/**
 * Brings `main` up to date, but for the blocks that hold selected text. Those would lose the
 * selection, or keep it around another machine's words.
 * @param {Document} fresh
 */
function morphAroundSelection(fresh) {
  const selection = getSelection();
  const range = selection && !selection.isCollapsed ? selection.getRangeAt(0).cloneRange() : undefined;
  /** @type {Node[]} */
  const held = [...document.querySelectorAll(BLOCKS)].filter((block) => range?.intersectsNode(block));
  const ends = range && { start: range.startContainer, from: range.startOffset, end: range.endContainer, to: range.endOffset };
  Idiomorph.morph(part(document, "main"), [...part(fresh, "main").childNodes], {
    morphStyle: "innerHTML",
    callbacks: {
      beforeNodeMorphed: (node) => !held.includes(node),
      beforeNodeRemoved: (node) => !held.some((block) => node.contains(block)),
    },
  });
  // A card that moves up or down loses its selection on the way.
  if (ends && held.length > 0 && held.every((block) => block.isConnected)) {
    selection?.setBaseAndExtent(ends.start, ends.from, ends.end, ends.to);
  }
}

/** @returns {Promise<string>} Why the page is out of date, or nothing if it is not. */
async function refresh() {
  // Built from parts, because fetch refuses an address that holds a password.
  const address = location.origin + location.pathname + location.search;
  const request = new AbortController();
  setTimeout(() => request.abort(), TIMEOUT_MS);
  const response = await fetch(address, { signal: request.signal, headers: { "X-Requested-With": "fetch" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("updated")) return explain(response);

  document.title = fresh.title;
  Idiomorph.morph(part(document, "#updated"), [...part(fresh, "#updated").childNodes], { morphStyle: "innerHTML" });
  morphAroundSelection(fresh);
  return "";
}

/** @returns {Promise<void>} */
async function keepRefreshing() {
  const why = await refresh().catch(() => "The collector does not answer.");
  const notice = part(document, "#stale");
  const text = why && `${why} This page is out of date.`;
  // A screen reader would say it again each time that it is set.
  if (notice.textContent !== text) notice.textContent = text;
  notice.hidden = !why;
  setTimeout(keepRefreshing, INTERVAL_MS);
}

setTimeout(keepRefreshing, INTERVAL_MS);
