// The wheel's regions, tracks and covers, fetched as they come into view.

import { get } from "./api.js";

const BLOCK = 40;
const LOADING_AT_ONCE = 3;
const MAX_CACHED = 400;
const RETRY_MS = 3000;

export class Circle {
  #blocks = new Map();
  #covers = new Map();
  #loading = 0;

  // `arrived` is called when more is known.
  constructor(outline, arrived) {
    Object.assign(this, outline, { arrived });
    this.root = {
      name: "Everything",
      address: "",
      level: -1,
      start: 0,
      size: this.size,
      children: this.regions,
    };
  }

  wrap(position) {
    return ((position % this.size) + this.size) % this.size;
  }

  // Returns a region's children, or none until they have been fetched.
  children(region) {
    if (region.parts && !region.asked && this.#loading < LOADING_AT_ONCE) {
      region.asked = true;
      const { level, start } = region;
      this.#await(
        get("/api/wheel/regions", { level, start }).then(
          ({ regions }) => (region.children = regions),
        ),
      );
    }
    return region.children ?? [];
  }

  // The regions around a position, from the whole wheel inward.
  path(position, region = this.root) {
    const child = this.children(region).find(
      ({ start, size }) => this.wrap(position - start) < size,
    );
    return [region, ...(child ? this.path(position, child) : [])];
  }

  track(position) {
    position = this.wrap(position);
    const start = position - (position % BLOCK);
    const tracks = this.#cached(this.#blocks, start, async () => {
      const { version, tracks } = await get("/api/wheel/tracks", { start, count: BLOCK });
      return version === this.version ? tracks : null; // the page is about to get the new wheel
    });
    return tracks?.find((track) => track.position === position);
  }

  cover(position) {
    return this.#cached(this.#covers, position, async () => {
      const image = new Image();
      image.src = `/covers/at/${position}?small=1&wheel=${this.version}`;
      await image.decode();
      return image;
    });
  }

  // Fetches a few at a time, so that a fast turn leaves no backlog. Each arrival redraws.
  #cached(cache, key, fetch) {
    if (!cache.has(key) && this.#loading < LOADING_AT_ONCE) {
      if (cache.size > MAX_CACHED) cache.delete(cache.keys().next().value);
      cache.set(key, null);
      const forget = () => setTimeout(() => cache.delete(key) && this.arrived(), RETRY_MS);
      this.#await(fetch().then((value) => cache.set(key, value), forget));
    }
    return cache.get(key);
  }

  #await(promise) {
    this.#loading++;
    promise.finally(() => {
      this.#loading--;
      this.arrived();
    });
  }
}
