// Keeps the page current, and leaves what is open, scrolled, focused or selected as it is.
const EVERY_MS = 3000;
const all = (selector) => [...document.querySelectorAll(selector)];
const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;

function show(fresh) {
  const open = new Map(all("details").map((each) => [each.id, each.open]));
  const scrolled = new Map(all(".log").map((log) => [log.id, atEnd(log) ? null : log.scrollTop]));
  const focusable = "#page :is(a, summary, .log)";
  const focused = all(focusable).indexOf(document.activeElement);
  document.getElementById("page").replaceWith(fresh.getElementById("page"));
  document.title = fresh.title;
  for (const each of all("details")) each.open = open.get(each.id) ?? each.open;
  for (const log of all(".log")) log.scrollTop = scrolled.get(log.id) ?? log.scrollHeight;
  all(focusable)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden) {
    let reached = false;
    try {
      // Not `location.href`: fetch refuses an address that holds a password.
      const address = location.origin + location.pathname;
      const reply = await fetch(address, { signal: AbortSignal.timeout(10000) });
      const text = await reply.text();
      reached = reply.ok;
      if (reached && getSelection().isCollapsed) {
        show(new DOMParser().parseFromString(text, "text/html"));
      }
    } catch {
      // The notice says so.
    }
    document.getElementById("offline").hidden = reached;
  }
  setTimeout(refresh, EVERY_MS);
}

for (const log of all(".log")) log.scrollTop = log.scrollHeight;
setTimeout(refresh, EVERY_MS);
