// Conveniences only: every page can be read, and every form sent, without this script.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const reveal = (root) => all("[data-copy], [data-fills]", root).forEach((one) => (one.hidden = false));
// The server's clock, so that a device with a wrong one still shows the right ages.
const skew = Date.parse(document.documentElement.dataset.now) - Date.now();

async function fetchPage(address) {
  const reply = await fetch(address, { headers: { accept: "text/html", "x-refresh": "1" } });
  if (!reply.ok || reply.redirected) throw new Error(`the server answered ${reply.status}`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

function relative(time) {
  const seconds = (Date.now() + skew - Date.parse(time)) / 1000;
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]]) {
    const amount = Math.floor(Math.abs(seconds) / size);
    if (amount) return seconds > 0 ? `${amount}${unit} ago` : `in ${amount}${unit}`;
  }
  return "now";
}

// What someone is reading or using is left alone. A fold with an id is moved into the fresh page.
function isInUse(region) {
  const selection = getSelection();
  return (
    region.querySelector("details[open]:not([id]), :focus-visible:not(details[id] *), :active") ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

function refresh(region, page) {
  const fresh = page.getElementById(region.id);
  if (!fresh || isInUse(region)) return;
  const focused = document.activeElement;
  for (const fold of all("details[id]", region)) page.getElementById(fold.id)?.replaceWith(fold);
  region.replaceWith(fresh);
  if (fresh.contains(focused)) focused.focus({ preventScroll: true });
}

async function keepLive() {
  for (let regions; (regions = all("[data-live]")).length; ) {
    const seconds = Math.min(...regions.map((region) => region.dataset.live));
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden || regions.every(isInUse)) continue;
    const page = await fetchPage(location.href).catch(() => null);
    document.getElementById("stale").hidden = Boolean(page);
    // The page's buttons follow its state, unless a filter is typed among them.
    const buttons = all("#actions:not(:has(select, input:not([type=hidden])))");
    for (const region of page ? [...regions, ...buttons] : []) refresh(region, page);
    reveal(document);
  }
}

async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that came over plain HTTP from another machine has no clipboard.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

// The last row of each list is blank as it comes, and so is the pattern for more.
function manageRows(list) {
  const add = list.querySelector(":scope > [name=add]");
  const pattern = add.previousElementSibling.cloneNode(true);
  const first = Number(pattern.querySelector("input").value);
  let index = first;
  add.addEventListener("click", (event) => {
    event.preventDefault();
    const row = pattern.cloneNode(true);
    row.querySelector("input").value = ++index;
    row.ariaLabel = row.ariaLabel.replace(/\d+$/, index + 1);
    for (const { attributes } of all("*", row)) {
      for (const one of attributes) {
        one.value = one.value.replace(`${add.value}[${first}]`, `${add.value}[${index}]`);
      }
    }
    add.before(row);
    row.querySelector("input:not([type=hidden]), select").focus();
  });
  list.addEventListener("click", (event) => {
    if (event.target.name !== "remove") return;
    event.preventDefault();
    event.target.closest(".row").remove();
    add.focus();
  });
}

async function loadPayload({ target: details }) {
  const place = details.open && details.dataset.load && details.querySelector("[data-loaded]:empty");
  if (!place) return;
  try {
    place.replaceChildren(...(await fetchPage(details.dataset.load)).querySelector("[data-loadable]").children);
    reveal(place);
  } catch (error) {
    place.textContent = `The payload could not be loaded: ${error.message}.`;
  }
}

document.addEventListener("toggle", loadPayload, true);
document.addEventListener("click", ({ target }) => target.matches("[data-copy]") && copy(target));
document.addEventListener("change", async ({ target }) => {
  if (target.dataset.fills && target.files.length) {
    document.getElementById(target.dataset.fills).value = await target.files[0].text();
  }
});
// Discover and a test send can take a while, and a second press would do them twice.
document.addEventListener("submit", (event) => {
  if ("download" in event.target.dataset) return; // the page stays
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
  event.submitter?.classList.add("busy");
  setTimeout(() => (event.target.ariaBusy = null), 5000);
});
addEventListener("pageshow", () => all(".busy").forEach((button) => button.classList.remove("busy")));
setInterval(() => {
  for (const age of all("[data-relative]")) age.textContent = relative(age.parentNode.dateTime);
}, 5000);
all(".rows").forEach(manageRows);
reveal(document);
document.querySelector("[aria-invalid]")?.focus();
keepLive();
