/** The photos on the screen, with the current one and those that are picked. */

import { picture } from "./api.js";
import { element } from "./dom.js";

/** @import { Photo } from "./api.js" */

export class Grid {
  /** @type {Photo[]} */
  photos = [];
  /** @type {Set<Photo>} */
  picked = new Set();
  /** Those whose decision is on its way to the disk. @type {Set<Photo>} */
  saving = new Set();
  /** @type {Photo | undefined} */
  current;
  /** @type {WeakMap<Photo, HTMLElement>} */
  #tiles = new WeakMap();

  /**
   * @param {HTMLElement} root
   * @param {(photo: Photo) => void} open
   */
  constructor(root, open) {
    this.root = root;
    this.open = open;
  }

  /** @param {Photo[]} photos */
  show(photos) {
    this.photos = photos;
    this.current = photos[0];
    this.picked.clear();
    this.draw();
  }

  /**
   * Puts new photos in the places of old ones, so that nothing else moves.
   * @param {Photo[]} old
   * @param {Photo[]} fresh
   */
  replace(old, fresh) {
    const spare = [...fresh];
    const kept = this.photos.flatMap((photo) => (old.includes(photo) ? spare.splice(0, 1) : photo));
    const place = this.current ? this.photos.indexOf(this.current) : 0;
    this.photos = [...kept, ...spare];
    if (!this.current || !this.photos.includes(this.current)) {
      this.current = this.photos[Math.min(place, this.photos.length - 1)];
    }
    this.draw();
  }

  /** Hands over the picked photos, or else the current one, and moves on. */
  take() {
    const chosen = this.picked.size ? [...this.picked] : this.current ? [this.current] : [];
    const taken = chosen.filter((photo) => !this.saving.has(photo));
    for (const photo of taken) this.saving.add(photo);
    this.picked.clear();
    const start = this.current ? this.photos.indexOf(this.current) : 0;
    const onward = [...this.photos.slice(start), ...this.photos.slice(0, start)];
    this.current = onward.find((photo) => !this.saving.has(photo)) ?? this.current;
    this.draw();
    return taken;
  }

  /** @type {(across: number, down: number) => void} */
  move = (across, down) => {
    const columns = getComputedStyle(this.root).gridTemplateColumns.split(" ").length;
    const place = (this.current ? this.photos.indexOf(this.current) : 0) + across + down * columns;
    this.current = this.photos[place] ?? this.current;
    this.draw();
  };

  /** @param {Photo | undefined} photo */
  toggle(photo, range = false) {
    if (!photo) return;
    if (range && this.current) {
      const ends = [this.current, photo].map((end) => this.photos.indexOf(end));
      const between = this.photos.slice(Math.min(...ends), Math.max(...ends) + 1);
      for (const each of between) this.picked.add(each);
    } else if (!this.picked.delete(photo)) {
      this.picked.add(photo);
    }
    this.current = photo;
    this.draw();
  }

  draw() {
    const tiles = this.photos.map((photo) => this.#tile(photo));
    if (
      tiles.length !== this.root.children.length ||
      tiles.some((t, i) => t !== this.root.children[i])
    ) {
      this.root.replaceChildren(...tiles);
    }
    if (this.current) {
      this.root.setAttribute("aria-activedescendant", this.#tile(this.current).id);
      this.#tile(this.current).scrollIntoView({ block: "nearest" });
    }
    this.root.dispatchEvent(new Event("change"));
  }

  /** @param {Photo} photo */
  #tile(photo) {
    const tile = this.#tiles.get(photo) ?? this.#newTile(photo);
    this.#tiles.set(photo, tile);
    tile.classList.toggle("current", photo === this.current);
    tile.classList.toggle("saving", this.saving.has(photo));
    tile.ariaSelected = `${this.picked.has(photo)}`;
    return tile;
  }

  /** @param {Photo} photo */
  #newTile(photo) {
    const zoom = element("button", { ariaLabel: "Open at full size", tabIndex: -1 }, "⤢");
    zoom.addEventListener("click", (event) => {
      event.stopPropagation();
      this.open(photo);
    });
    const image = element("img", {
      src: picture(photo, "small"),
      alt: photo.name,
      draggable: false,
    });
    const properties = {
      className: "tile",
      id: `photo-${photo.id}`,
      role: "option",
      title: photo.name,
    };
    const tile = element("div", properties, image, element("p", {}, ...remark(photo)), zoom);
    tile.addEventListener("click", (event) => this.toggle(photo, event.shiftKey));
    return tile;
  }
}

/** @param {Photo} photo */
function remark({ label, guess, test }) {
  if (!label) return [test ? "Random test photo" : guess && `${guess}?`];
  return [element("b", {}, label), guess && guess !== label ? ` · ${guess}?` : ""];
}
