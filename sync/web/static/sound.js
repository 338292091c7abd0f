// The two outputs for music: this browser, or a player beside the server.
// Both outputs have `track`, `seconds` and `paused`, and follow the same calls.

import { address, get, post, toast } from "./api.js";

const REMEMBERED = 50;
const MAX_FAILURES = 5;
const POLL_MS = 1000;

class Browser {
  track = null;
  #audio = document.querySelector("audio");
  #played = [];
  #queue = [];
  #shuffle = null;
  #failures = 0;
  #from = 0;

  constructor() {
    for (const name of ["play", "pause", "timeupdate"]) this.#audio.addEventListener(name, changed);
    this.#audio.addEventListener("playing", () => (this.#failures = 0));
    this.#audio.addEventListener("ended", () => this.next());
    this.#audio.addEventListener("error", () => this.#recover());
  }

  get seconds() {
    return this.#audio.currentTime;
  }

  get paused() {
    return this.#audio.paused;
  }

  // `queue` holds the IDs to go on with. After them, play goes on along the wheel.
  play(track, queue = [], from = 0) {
    [this.#queue, this.#shuffle] = [queue, null];
    this.#start(track, from);
  }

  point(track) {
    this.play(track, [], track.preview);
  }

  async shuffle(region, decade) {
    const order = { region, decade, seed: Math.floor(Math.random() * 2 ** 32), skip: 0 };
    [this.#queue, this.#shuffle] = [await this.#fetchShuffle(order), order];
    await this.next();
  }

  async next() {
    if (!this.#queue.length && this.#shuffle) this.#queue = await this.#fetchShuffle(this.#shuffle);
    const track = this.#queue.length
      ? await get("/api/track", { id: this.#queue.shift() })
      : (await get("/api/next", { after: this.#played.map(({ id }) => id) })).tracks[0];
    if (track) this.#start(track);
  }

  previous() {
    if (this.seconds > 3 || this.#played.length < 2) return this.seek(0);
    this.#queue.unshift(this.#played.pop().id);
    this.#start(this.#played.pop());
  }

  pause(paused = !this.paused) {
    // A play is refused before the first click, or overtaken by the next. Both leave it paused.
    if (paused) this.#audio.pause();
    else this.#audio.play().catch(changed);
  }

  seek(seconds) {
    this.#audio.currentTime = seconds;
  }

  async #fetchShuffle(order) {
    const { tracks } = await get("/api/shuffle", order);
    order.skip += tracks.length;
    return tracks.map(({ id }) => id);
  }

  #start(track, from = 0) {
    [this.track, this.#from] = [track, from];
    this.#played = [...this.#played, track].slice(-REMEMBERED);
    this.#load();
    changed();
  }

  #load(decode) {
    this.#audio.src = `${address(`/audio/${this.track.id}`, { decode })}#t=${this.#from}`;
    this.pause(false);
  }

  // Asks the server to decode what this browser can't, such as ALAC.
  #recover() {
    this.#from = Math.max(this.#from, this.seconds);
    if (!this.#audio.src.includes("decode")) return this.#load(1);
    toast(`“${this.track.title}” can't be played.`);
    this.pause(true);
    if (++this.#failures < MAX_FAILURES) this.next();
  }
}

class Remote {
  running = false;
  #sent = 0;

  play = (track) =>
    this.#send(`goto #${track.id}`)
      .then(() => this.seek(0))
      .then(() => this.pause(false));
  point = (track) => this.#send(`goto #${track.id}`);
  shuffle = (region, decade) =>
    this.#send(`shuffle ${region || "all"}${decade && ` decade:${decade}`}`);
  next = () => this.#send("next");
  previous = () => this.#send("previous");
  pause = (paused = !this.paused) => this.#send(paused ? "pause on" : "pause off");
  seek = (seconds) => this.#send(`seek ${seconds}`);
  setVolume = (percent) => this.#send(`volume ${percent}`);

  async poll() {
    const sent = this.#sent;
    const state = document.hidden ? {} : await get("/api/remote").catch(() => ({ running: false }));
    if (sent === this.#sent) this.#take(state);
    setTimeout(() => this.poll(), this.running ? POLL_MS : 5 * POLL_MS);
  }

  async #send(command) {
    this.#sent++;
    this.#take(await post("/api/remote", { command }).finally(() => this.#sent++));
  }

  #take(state) {
    Object.assign(this, state);
    changed();
  }
}

function changed() {
  sound.dispatchEvent(new Event("change"));
}

class Sound extends EventTarget {
  browser = new Browser();
  remote = new Remote();

  // A running player is steered, unless the user chose otherwise or is listening here already.
  get output() {
    const chosen = localStorage.output ?? (this.browser.track ? "browser" : "remote");
    return chosen === "remote" && this.remote.running ? this.remote : this.browser;
  }

  choose(name) {
    localStorage.output = name;
    this.browser.pause(true);
    changed();
  }
}

export const sound = new Sound();
sound.remote.poll();
