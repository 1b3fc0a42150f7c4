/** All but the photos: counts, classes, messages, accuracy and training. */

import { $, element, find, percent, shape } from "./dom.js";

/** @import { State, Summary, Training } from "./api.js" */

/**
 * @param {State} state
 * @param {(name: string) => void} give
 * @param {(name: string) => void} rename
 */
export function drawState(state, give, rename) {
  const labelled = state.classes.reduce((sum, { count }) => sum + count, 0);
  document.title = `${state.folder} · randms label`;
  $("folder").textContent = state.folder;
  $("counts").textContent =
    `${labelled} of ${state.total} labelled` +
    (state.without ? `, ${state.without} set aside` : "") +
    (state.waiting ? ` · reading ${state.waiting} more` : ` · saved in ${state.file}`);
  Object.assign($("reading"), { hidden: !state.waiting, max: state.total || 1, value: state.read });
  find("undo", HTMLButtonElement).disabled = !state.undoable;
  $("search").hidden = !state.searchable;

  const list = $("classes");
  const names = JSON.stringify(state.classes.map(({ name }) => name));
  if (list.dataset.names !== names) {
    list.dataset.names = names;
    list.replaceChildren(...state.classes.map(({ name }, i) => classRow(name, i, give, rename)));
  }
  for (const [i, cell] of list.querySelectorAll("small").entries()) {
    cell.textContent = `${state.classes[i].count}`;
  }
  if (state.training) drawTraining(state.training);
}

/** @type {(notice: string, problems: string[]) => void} */
export const drawMessages = (notice, problems) => {
  const lines = [...problems, notice].filter(Boolean);
  if (lines.join("") === $("messages").textContent) return;
  const kind = (/** @type {string} */ text) => (text === notice ? "" : "problem");
  $("messages").replaceChildren(
    ...lines.map((text) => element("p", { className: kind(text) }, text)),
  );
};

/** @param {Summary} summary */
export function drawSummary({ test, folders }) {
  $("folders").hidden = !folders.length;
  $("folders").textContent = `Take labels from folders (${folders.slice(0, 2).join(", ")}, …)`;
  const chart = find("course", SVGSVGElement);
  if (!test) {
    $("accuracy").replaceChildren();
    chart.replaceChildren();
    $("tested").textContent = "After every five labels, a random photo is kept as a test.";
    return;
  }
  const [low, high] = test.interval.map(percent);
  const interval = element("small", {}, ` 95% interval ${low} to ${high}`);
  $("accuracy").replaceChildren(element("b", {}, percent(test.accuracy)), interval);
  $("tested").textContent =
    `On ${test.tested} that it did not learn from. Stop when this levels off.`;
  const most = test.course[test.course.length - 1][0];
  const points = test.course.map(([count, share]) => [(100 * count) / most, 40 - 40 * share]);
  chart.replaceChildren(
    shape("path", { d: "M0 0H100M0 20H100M0 40H100" }),
    shape("polyline", { points: points.join(" ") }),
    ...points.map(([cx, cy]) => shape("circle", { cx, cy, r: 1.4 })),
    ...[100, 50, 0].map((n) =>
      shape("text", { x: -3, y: 42 - 0.4 * n, "text-anchor": "end" }, `${n}`),
    ),
    shape("text", { x: 100, y: 49, "text-anchor": "end" }, `${most} labels`),
  );
}

/**
 * @param {string} name
 * @param {number} place
 * @param {(name: string) => void} give
 * @param {(name: string) => void} rename
 */
function classRow(name, place, give, rename) {
  const key = place < 10 ? element("kbd", {}, `${(place + 1) % 10}`) : "";
  const giving = { className: "give", title: name, onclick: () => give(name) };
  const renaming = {
    className: "rename",
    ariaLabel: `Rename or merge ${name}`,
    onclick: () => rename(name),
  };
  const button = element("button", giving, key, element("span", {}, name), element("small", {}));
  return element("li", {}, button, element("button", renaming, "✎"));
}

/** @param {Training} training */
function drawTraining({ status, share, lines, commands }) {
  const titles = { running: "Training", done: "The model is ready", failed: "Training failed" };
  const title = titles[status] + (status === "running" && share ? ` (${percent(share)})` : "");
  $("train-title").textContent = title;
  $("train").replaceChildren(element("kbd", {}, "T"), ` ${title}`);
  $("train-progress").hidden = status !== "running";
  $("train-again").hidden = status === "running";
  if (share === null) $("train-progress").removeAttribute("value");
  else $("train-progress").setAttribute("value", `${share}`);
  for (const [id, text] of Object.entries({ "train-lines": lines, "train-commands": commands })) {
    if ($(id).textContent !== text.join("\n")) $(id).textContent = text.join("\n"); // Keeps a selection.
  }
}
