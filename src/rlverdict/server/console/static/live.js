// Keeps a page current: asks whether its version still holds, and swaps the live part when it does not.
const PERIOD_MS = 1500;

async function refresh(live) {
  const answer = await fetch(location.href, { headers: { "X-Page-Version": live.dataset.version } });
  if (answer.redirected) return location.reload();
  if (answer.status !== 200) return;
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("live");
  const focusable = (root) => [...root.querySelectorAll("a, [tabindex]")];
  const focused = focusable(live).indexOf(document.activeElement);
  live.replaceWith(fresh);
  focusable(fresh)[focused]?.focus({ preventScroll: true });
}

async function follow() {
  const live = document.getElementById("live");
  const started = performance.now();
  // A swap would drop the text that someone is selecting.
  if (!document.hidden && getSelection().isCollapsed) {
    await refresh(live).catch(() => {});
  }
  // A slow page is asked for less often.
  setTimeout(follow, Math.max(PERIOD_MS, 4 * (performance.now() - started)));
}

if (document.getElementById("live")) setTimeout(follow, PERIOD_MS);
