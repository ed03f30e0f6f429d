// How long an item has been in view. It survives a reload, and stands still while the tab is hidden.
let key = null;
let since = null;

// Adds the time since the last call to the item's total, and returns that total.
export function seconds() {
  if (!key) return 0;
  const total = Number(localStorage.getItem(key)) + (since === null ? 0 : (performance.now() - since) / 1000);
  localStorage.setItem(key, total);
  since = document.hidden ? null : performance.now();
  return total;
}

export function start(lease) {
  seconds();
  key = `tocsin-seconds ${lease}`;
  since = document.hidden ? null : performance.now();
}

export function discard() {
  localStorage.removeItem(key);
  key = null;
}

document.addEventListener("visibilitychange", seconds);
addEventListener("pagehide", seconds);
