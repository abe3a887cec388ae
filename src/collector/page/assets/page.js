// Keeps the page current. It changes only what differs, so the focus, a selection and each scroll
// position stay as they are.
"use strict";

const INTERVAL_MS = 3000;
const PATIENCE_MS = 15000;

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

/** @returns {Promise<string>} Why the page is out of date, or nothing if it is not. */
async function refresh() {
  // Built from parts, because fetch refuses an address that holds a password.
  const address = location.origin + location.pathname + location.search;
  const patience = new AbortController();
  setTimeout(() => patience.abort(), PATIENCE_MS);
  const response = await fetch(address, { signal: patience.signal, headers: { "X-Requested-With": "fetch" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("updated")) return explain(response);

  document.title = fresh.title;
  for (const selector of ["#updated", "main"]) {
    Idiomorph.morph(part(document, selector), [...part(fresh, selector).childNodes], { morphStyle: "innerHTML" });
  }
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
