/** What each key and button does. */

import * as api from "./api.js";
import { $, element, find } from "./dom.js";
import { Grid } from "./grid.js";
import { drawMessages, drawState, drawSummary } from "./panels.js";

/** @import { Act, Photo, State, View } from "./api.js" */

/** @type {Record<View, {count: number, instruction: string, empty: string}>} */
const VIEWS = {
  label: {
    count: 12,
    instruction: "These teach the model most. Press a class's key, or pick several photos first.",
    empty: "No photo is left to label.",
  },
  confirm: {
    count: 32,
    instruction: "Pick out those that are wrong, and confirm the rest.",
    empty: "No predictions here. The model needs labels of two classes, and photos that are left.",
  },
  check: {
    count: 24,
    instruction: "The model doubts these labels. Press the right class's key.",
    empty: "The model doubts no label.",
  },
  done: {
    count: 96,
    instruction: "The latest decisions. Press a class's key to change one.",
    empty: "Nothing here yet.",
  },
  like: { count: 32, instruction: "Unlabelled photos like that one.", empty: "None is left." },
  search: {
    count: 32,
    instruction: "Unlabelled photos that fit the phrase.",
    empty: "None is left.",
  },
};

const grid = new Grid($("grid"), open);
const which = find("which", HTMLSelectElement);
const dialog = (/** @type {string} */ id) => find(id, HTMLDialogElement);

/** @type {State | undefined} */
let state;
/** @type {{view: View, text: string, photos: number[]}} */
let screen = { view: "label", text: "", photos: [] };
let failure = "";
let isStale = true; // The screen is yet to be filled.
let changes = Promise.resolve();
let pending = 0;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let summaryTimer;

/**
 * Runs tasks one after another, so that decisions reach the disk in the order of the keys.
 * @param {() => Promise<unknown>} task
 */
function inTurn(task) {
  pending += 1;
  changes = changes
    .then(task)
    .then(
      () => "",
      (error) => error.message,
    )
    .then((message) => {
      pending -= 1;
      failure = message || failure;
      drawMessages(state?.notice ?? "", [...new Set([failure, ...(state?.problems ?? [])])]);
    });
}

/** @param {State} fresh */
function adopt(fresh) {
  if (fresh.version !== state?.version || fresh.read !== state.read) {
    clearTimeout(summaryTimer);
    summaryTimer = setTimeout(() => api.summary().then(drawSummary, () => {}), 300);
  }
  state = fresh;
  drawState(state, give, askForName);
}

/** @param {Act} act */
async function send(act) {
  failure = "";
  adopt(await api.act(act));
}

/** Fills the screen afresh. */
async function fill() {
  const { view } = screen;
  const names = state?.classes.map(({ name }) => name) ?? [];
  const isByClass = view === "confirm" || view === "done";
  if (view === "done") names.push("");
  if (isByClass && !names.includes(screen.text)) screen.text = names[0] ?? "";
  isStale = !state?.started;
  const found = isStale
    ? { photos: [] }
    : await api.photos({ ...screen, count: VIEWS[view].count });
  const counts = new Map(found.counts?.filter(([, count]) => count));
  if (counts.size && !found.photos.length) {
    [screen.text] = counts.keys(); // This class has none left, and another has.
    return fill();
  }
  const title = (/** @type {string} */ name) =>
    (name || "Skipped, or of no class") + (view === "confirm" ? ` (${counts.get(name) ?? 0})` : "");
  which.replaceChildren(...names.map((name) => element("option", { value: name }, title(name))));
  Object.assign(which, { value: screen.text, hidden: !isByClass || !names.length });
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaCurrent = `${button.getAttribute("data-view") === view}`;
  }
  grid.root.classList.toggle("dense", view !== "label" && view !== "check");
  grid.root.classList.toggle("confirming", view === "confirm");
  grid.show(found.photos);
}

function describeScreen() {
  const { instruction, empty } = VIEWS[screen.view];
  const first = "Name your classes first. These photos are a varied, typical sample of the folder.";
  const noPhotos = "There are no photos in this folder. Add some, and they appear here.";
  $("instruction").textContent = state?.classes.length ? instruction : first;
  $("empty").hidden = grid.photos.length > 0;
  $("empty").textContent = isStale ? "Reading the first photos…" : state?.total ? empty : noPhotos;
  $("confirm").hidden = screen.view !== "confirm" || !grid.photos.length;
  const rest = grid.photos.length - grid.picked.size;
  $("confirm").replaceChildren(element("kbd", {}, "Enter"), ` Confirm ${rest} as ${screen.text}`);
}

/** @type {(view: View, text?: string, photos?: number[]) => void} */
const go = (view, text = "", photos = []) => {
  grid.root.focus();
  inTurn(() => {
    screen = { view, text, photos };
    return fill();
  });
};

/**
 * A photo leaves the screen only once its decision is on disk.
 * @param {Photo[]} photos
 * @param {Act} act
 * @param {() => Promise<unknown>} then
 */
function save(photos, act, then) {
  inTurn(async () => {
    try {
      await send({ photos: photos.map(({ id }) => id), ...act });
      await then();
    } finally {
      for (const photo of photos) grid.saving.delete(photo);
      grid.draw();
    }
  });
}

/** @param {Act} act */
function decide(act) {
  dialog("viewer").close();
  grid.root.focus();
  const taken = grid.take();
  if (!taken.length) return;
  save(taken, act, async () => {
    const others = grid.photos.filter((photo) => !taken.includes(photo)).map(({ id }) => id);
    const more = { ...screen, count: taken.length, photos: others };
    grid.replace(taken, screen.view === "label" ? (await api.photos(more)).photos : []);
    if (!grid.photos.length) await fill();
  });
}

/** @param {string} name */
function give(name) {
  decide({ action: "label", text: name });
}

function confirm() {
  const wrong = [...grid.picked].map(({ id }) => id);
  const right = grid.photos.filter((photo) => !grid.picked.has(photo) && !grid.saving.has(photo));
  // A photo that has not appeared yet cannot have been looked at.
  const isSeen = [...grid.root.querySelectorAll("img")].every((image) => image.complete);
  if (screen.view !== "confirm" || !isSeen || !(right.length || wrong.length)) return;
  for (const photo of right) grid.saving.add(photo);
  grid.draw();
  save(right, { action: "confirm", text: screen.text, wrong }, fill);
}

/** @param {Act} act */
function change(act) {
  inTurn(() => send(act).then(fill));
}

/** @param {Photo | undefined} photo */
function open(photo) {
  if (!photo) return;
  grid.picked.clear();
  grid.current = photo;
  grid.draw();
  Object.assign($("large"), { src: api.picture(photo, "large"), alt: photo.name });
  $("caption").textContent = photo.name;
  $("why").hidden = !photo.guess;
  showHeatmap(Boolean(photo.label) && photo.label !== photo.guess);
  dialog("viewer").showModal();
}

/** @param {boolean} isWanted */
function showHeatmap(isWanted) {
  const photo = grid.current;
  $("evidence").hidden = !(isWanted && photo?.guess);
  $("heatmap").removeAttribute("src");
  if (!photo || $("evidence").hidden) return;
  $("heatmap").setAttribute("src", api.heatmap(photo));
  $("evidence-caption").textContent = `Where the model sees ${photo.guess}`;
}

function toggleHeatmap() {
  const isShown = dialog("viewer").open && !$("evidence").hidden;
  if (!dialog("viewer").open) open(grid.current);
  showHeatmap(!isShown);
}

function showLike() {
  dialog("viewer").close();
  if (grid.current) go("like", "", [grid.current.id]);
}

/** @param {string} name */
function askForName(name) {
  const input = find("new-name", HTMLInputElement);
  input.value = name;
  $("rename").onsubmit = () => change({ action: "rename", text: name, to: input.value });
  dialog("renamer").showModal();
  input.select();
}

function train(again = false) {
  inTurn(async () => {
    if (again || !state?.training) await send({ action: "train" });
    dialog("trainer").showModal();
  });
}

/** @param {number} step */
function turnClass(step) {
  const next = which.options[(which.selectedIndex + step + which.length) % which.length];
  if (!which.hidden) go(screen.view, next.value);
}

/** @type {Record<string, () => void>} */
const KEYS = {
  ArrowLeft: () => grid.move(-1, 0),
  ArrowRight: () => grid.move(1, 0),
  ArrowUp: () => grid.move(0, -1),
  ArrowDown: () => grid.move(0, 1),
  " ": () => grid.toggle(grid.current),
  Enter: confirm,
  "[": () => turnClass(-1),
  "]": () => turnClass(1),
  "/": () => $("phrase").focus(),
  "?": () => dialog("keys").showModal(),
  a: () => $("name").focus(),
  c: () => go("check"),
  d: () => go("done"),
  h: toggleHeatmap,
  l: () => go("label"),
  m: showLike,
  n: () => decide({ action: "none" }),
  o: () => open(grid.current),
  p: () => go("confirm"),
  s: () => decide({ action: "skip" }),
  t: () => train(),
  u: () => change({ action: "undo" }),
};
[..."1234567890"].forEach((digit, place) => {
  KEYS[digit] = () => state?.classes[place] && give(state.classes[place].name);
});

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const shown = document.querySelector("dialog[open]");
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  const isPressing = target instanceof HTMLButtonElement && [" ", "Enter"].includes(key);
  if (isTyping && key === "Escape" && !shown) grid.root.focus();
  if (isTyping || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (shown && !(shown.id === "viewer" && /^[\dhmns]$/.test(key))) return;
  if (!Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) KEYS[key](); // A held key must not label a screenful.
});

const BUTTONS = {
  undo: "u",
  help: "?",
  none: "n",
  skip: "s",
  train: "t",
  confirm: "Enter",
  like: "m",
  why: "h",
};
for (const [id, key] of Object.entries(BUTTONS)) $(id).onclick = KEYS[key];
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () =>
    go(/** @type {View} */ (button.getAttribute("data-view"))),
  );
}
$("folders").onclick = () => change({ action: "folders" });
$("train-again").onclick = () => train(true);
which.onchange = () => go(screen.view, which.value);
grid.root.addEventListener("change", describeScreen);

$("add").onsubmit = (event) => {
  event.preventDefault();
  const input = find("name", HTMLInputElement);
  const text = input.value.trim();
  input.value = "";
  if (state?.classes.some(({ name }) => name === text)) give(text);
  else if (text) inTurn(() => send({ action: "add", text }).then(describeScreen));
  else grid.root.focus();
};
$("search").onsubmit = (event) => {
  event.preventDefault();
  go("search", find("phrase", HTMLInputElement).value);
};
addEventListener("beforeunload", (event) => grid.saving.size && event.preventDefault());

/** Follows the reading of the photos, and what other tabs and programs do. */
async function watch() {
  const fresh = await api.state();
  const isChanged = state && fresh.version !== state.version && !grid.picked.size;
  const hasMore = !grid.photos.length && fresh.read !== state?.read;
  adopt(fresh);
  if (isStale || isChanged || hasMore) await fill();
}

grid.root.focus();
inTurn(watch);
setInterval(() => pending || inTurn(watch), 1000);
