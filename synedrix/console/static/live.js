// Keeps a page current: fetches it again, and swaps the regions marked `data-live` that have changed.
const main = document.querySelector("main");
// What the server last sent for each region, before scripts and people changed it.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region.id, region.innerHTML]));
const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = clock.format(new Date(time.dateTime));
  }
}

export async function load(url) {
  const answer = await fetch(url);
  // The session has ended, and a reload leads to signing in.
  if (answer.redirected) location.reload();
  if (!answer.ok) throw new Error(answer.statusText);
  return answer.status === 204 ? null : new DOMParser().parseFromString(await answer.text(), "text/html");
}

export function swap(page) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const region = document.getElementById(fresh.id), html = fresh.innerHTML;
    if (!region || sent.get(fresh.id) === html || region.querySelector("select:focus")) continue;
    sent.set(fresh.id, html);
    const opened = [...region.querySelectorAll("details[open]")].map((details) => details.id);
    region.replaceChildren(...fresh.childNodes);
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    localize(region);
    region.dispatchEvent(new Event("swapped"));
  }
}

async function refresh() {
  const url = location.href, began = performance.now(), page = await load(url);
  // Someone has chosen another task meanwhile.
  if (url !== location.href) return;
  swap(page);
  Object.assign(main.dataset, page.querySelector("main").dataset);
  // A large page rests for as long as it took, so that it stays usable while its goal is busy.
  await pause(Math.max(0.25, (performance.now() - began) / 1000));
}

export async function follow() {
  while (main.dataset.news || main.dataset.every) {
    let failed = false;
    try {
      // A browser has only six connections to a server, so a hidden tab holds none.
      if (document.hidden || !main.dataset.news) await pause(Number(main.dataset.every ?? 1));
      if (document.hidden) continue;
      if (!main.dataset.news || await load(`${main.dataset.news}?after=${main.dataset.after}`)) await refresh();
    } catch {
      failed = true;
      await pause(3);
    }
    document.getElementById("offline").hidden = !failed;
  }
}
