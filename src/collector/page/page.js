// Keeps the page current without losing the scroll position, the focus or a selection.
"use strict";

const INTERVAL_MS = 3000;
const PATIENCE_MS = 15000;

async function refresh() {
  // Built from parts, because fetch refuses an address that holds a password.
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const [shown, latest] = [document, fresh].map((page) => page.querySelector("main"));
  if (!latest) throw new Error(`not a page: status ${response.status}`);

  document.title = fresh.title;
  const selection = getSelection();
  if (!selection.isCollapsed && shown.contains(selection.anchorNode)) return;
  document.getElementById("updated").replaceWith(fresh.getElementById("updated"));
  if (shown.isEqualNode(latest)) return;

  const focused = shown.contains(document.activeElement) && document.activeElement.getAttribute("href");
  shown.replaceWith(latest);
  const links = [...latest.querySelectorAll("a")];
  links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function keepRefreshing() {
  const answered = await refresh().then(() => true, () => false);
  document.getElementById("stale").hidden = answered;
  setTimeout(keepRefreshing, INTERVAL_MS);
}

setTimeout(keepRefreshing, INTERVAL_MS);
