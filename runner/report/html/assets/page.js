"use strict";

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
});

function unfold(element) {
  for (let at = element; at; at = at.parentElement) {
    if (at.tagName === "DETAILS") at.open = true;
  }
}

function unfoldTarget() {
  unfold(document.querySelector(":target"));
}
addEventListener("hashchange", unfoldTarget);
unfoldTarget();

// A judge says why at the end of its output.
for (const output of document.querySelectorAll("details[open] > .output")) {
  output.scrollTop = output.scrollHeight;
}

const players = new Map();

async function load(replay) {
  const bytes = Uint8Array.from(atob(replay.dataset.cast), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  // As elsewhere on the page, nothing may change the order in which text reads.
  const data = (await new Response(stream).text()).replace(/[\u202a-\u202e\u2066-\u2069]/g, "");
  const player = AsciinemaPlayer.create({ data }, replay, {
    preload: true,
    controls: true,
    fit: "width",
    terminalFontFamily: getComputedStyle(replay).getPropertyValue("--mono"),
    terminalLineHeight: 1.25,
  });
  // Not `poster`: the first seek after one draws only part of the screen.
  await player.seek(Number(replay.dataset.opensAt));
  return player;
}

function playerOf(replay) {
  if (!players.has(replay)) players.set(replay, load(replay));
  return players.get(replay);
}

// A player can only size itself while it shows, and fifty need not all load.
function showReplays() {
  for (const replay of document.querySelectorAll(".replay")) {
    if (!replay.closest("details:not([open])")) playerOf(replay);
  }
}
addEventListener("toggle", showReplays, true);
showReplays();

const lanes = document.getElementById("lanes");
lanes?.addEventListener("click", async (event) => {
  const name = event.target.closest("[data-seat]")?.dataset.seat;
  const replay = document.getElementById(`seat-${name}`)?.querySelector(".replay");
  if (!name || !replay) return;
  const box = lanes.getBoundingClientRect();
  unfold(replay);
  replay.closest("details").scrollIntoView();
  const player = await playerOf(replay);
  await player.seek((lanes.dataset.length * (event.clientX - box.left)) / box.width);
});

const filter = document.getElementById("filter");
if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of document.querySelectorAll("[data-cell]")) {
      row.hidden = !row.dataset.cell.toLowerCase().includes(wanted);
    }
  });
}
