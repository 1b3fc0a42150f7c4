/**
 * The server's answers.
 *
 * @typedef {{id: number, name: string, digest: string, label: string | null, guess: string,
 *   test: boolean}} Photo
 * @typedef {{status: "running" | "done" | "failed", share: number | null, lines: string[],
 *   commands: string[]}} Training
 * @typedef {{version: number, folder: string, file: string,
 *   classes: {name: string, count: number}[], without: number, read: number, total: number,
 *   waiting: number, started: boolean, undoable: boolean, searchable: boolean, notice: string,
 *   problems: string[], training: Training | null}} State
 * @typedef {{accuracy: number, interval: [number, number], tested: number,
 *   course: [number, number][]}} Test
 * @typedef {{test: Test | null, folders: string[]}} Summary
 * @typedef {"label" | "confirm" | "check" | "done" | "like" | "search"} View
 * @typedef {{action: string, text?: string, to?: string, photos?: number[], wrong?: number[]}} Act
 */

/** @type {() => Promise<State>} */
export const state = () => post("state", {});

/** @type {() => Promise<Summary>} */
export const summary = () => post("summary", {});

/** @type {(act: Act) => Promise<State>} */
export const act = (act) => post("act", act);

/**
 * @type {(ask: {view: View, count: number, text: string, photos: number[]})
 *   => Promise<{photos: Photo[], counts?: [string, number][]}>}
 */
export const photos = (ask) => post("photos", ask);

/** @type {(photo: Photo, size: "small" | "large") => string} */
export const picture = (photo, size) => `photo/${photo.id}/${size}?${photo.digest}`;

/** @type {(photo: Photo) => string} */
export const heatmap = (photo) =>
  `photo/${photo.id}/heatmap?class=${encodeURIComponent(photo.guess)}`;

/**
 * @param {string} name
 * @param {object} body
 */
async function post(name, body) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(`api/${name}`, request).catch(() => null);
  if (response?.ok) return response.json();
  if (!response || response.status === 404) {
    throw new Error(
      "The server has stopped. All that was shown as done is saved. Run randms label again, " +
        "and open its new address.",
    );
  }
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? `The server failed (${response.status}). Its terminal says why.`);
}
