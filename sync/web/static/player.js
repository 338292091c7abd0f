// The player as the server last described it. The page sends commands, and decides nothing itself.
// There are two to choose from: the "remote" one beside the server, and the one for browsers.

import { RETRY_MS, Unreachable, address, data, pause, post, request, toast } from "./api.js";
import { Speaker } from "./speaker.js";

const POLL_TIMEOUT_MS = 22_000; // the server answers within 15 seconds
const COMMAND_TIMEOUT_MS = 8000;
const INSIST_MS = 2000;
const MOST_LISTED = 400; // a command's line has room for so many IDs

class Player extends EventTarget {
  isConnected = true;
  pushed = { version: "", marks: {}, remote: {}, browser: { deck: {} } };
  ready = new Promise((resolve) => this.addEventListener("change", () => this.name && resolve()));
  // Which of the two this page shows. Only the user's choice leads away from the remote one,
  // so that no fault makes a phone start to sound.
  name = null;
  #tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #speaker = new Speaker(() => this.#report());
  #number = 0;
  #pushedAt = 0;
  #sending = Promise.resolve();
  #isReportDue = false;

  get state() {
    return this.pushed[this.name] ?? {};
  }

  get #hasSound() {
    return this.pushed.browser.deck.tab === this.#tab;
  }

  get soundsElsewhere() {
    const { running, paused } = this.pushed.browser;
    return Boolean(running && !paused && !this.#hasSound);
  }

  get #soundsHere() {
    return this.#hasSound && !this.pushed.browser.deck.paused && !this.#speaker.isHushed;
  }

  get paused() {
    return this.name === "browser" && this.#hasSound ? !this.#soundsHere : this.state.paused;
  }

  get seconds() {
    const since = this.paused ? 0 : (performance.now() - this.#pushedAt) / 1000;
    const isLive = this.name === "browser" && !this.pushed.browser.deck.paused;
    const own = isLive ? this.#speaker.seconds : undefined;
    return Math.min(own ?? this.state.seconds + since, this.state.track.seconds);
  }

  // Commands go one at a time, so that they arrive in order. Resolves to whether it was done.
  // One that names a `track` is dropped if the player has left that track.
  send(command, more = {}) {
    const body = { command, player: this.name, ...more };
    return this.#inTurn(() => this.#insist({ ...body, number: ++this.#number })).then(
      () => true,
      (error) => (toast(error.message), false),
    );
  }

  play(ids) {
    const places = ids.slice(0, MOST_LISTED).map((id) => `#${id}`);
    return this.send(`${places.length > 1 ? "list" : "goto"} ${places.join(" ")}`);
  }

  async enqueue(id) {
    if (await this.send(`queue #${id}`)) toast("Added to the queue.");
  }

  // The sound here stops at once, with or without a connection.
  pause(paused = !this.paused) {
    if (paused && this.#soundsHere) return this.#speaker.hush();
    if (!paused) this.#speaker.isHushed = false;
    this.#update();
    return this.send(paused ? "pause on" : "pause off");
  }

  choose(where) {
    if (where === "remote" && this.#soundsHere) this.#speaker.hush();
    this.name = where === "remote" ? "remote" : "browser";
    if (where === "browser" && this.soundsElsewhere) this.send("", { take: true });
    this.#update();
  }

  async listen() {
    addEventListener("pagehide", () => {
      if (this.#soundsHere) this.#post({ command: "pause on" }, { keepalive: true });
    });
    for (let after = ""; ; ) {
      // A browser allows a site six connections, so a tab that nobody sees or hears holds none.
      while (document.hidden && this.name && !this.#hasSound) await shown();
      try {
        const url = address("/api/state", { after });
        const state = data(await request(url, { timeout: POLL_TIMEOUT_MS }));
        const isNews = state.version !== after;
        after = state.version;
        this.#take(state);
        if (this.#speaker.isHushed) this.#report();
        if (!isNews) await pause(RETRY_MS / 4); // the server may have too many to keep waiting
      } catch (error) {
        if (!(error instanceof Unreachable)) toast(error.message);
        // One lost request is no lost connection. The next asks for an answer at once.
        if (!after) this.#lose();
        await pause(after ? 0 : RETRY_MS);
        after = "";
      }
    }
  }

  #inTurn(task) {
    const result = this.#sending.then(task);
    this.#sending = result.catch(() => {});
    return result;
  }

  // The server carries out each number once, so a command whose answer was lost can be repeated.
  async #insist(body) {
    const deadline = performance.now() + INSIST_MS;
    for (;;) {
      try {
        return await this.#post(body);
      } catch (error) {
        if (!(error instanceof Unreachable) || performance.now() > deadline) throw error;
        await pause(RETRY_MS / 4);
      }
    }
  }

  async #post(body, options) {
    const number = body.number ?? ++this.#number;
    const all = { tab: this.#tab, number, reports: this.#speaker.reports(), ...body };
    this.#take(await post("/api/state", all, { timeout: COMMAND_TIMEOUT_MS, ...options }));
    this.#speaker.delivered(all.reports);
  }

  // Tells the player how far the sound has got, and of a pause, until that has arrived.
  #report() {
    this.dispatchEvent(new Event("change"));
    if (this.#isReportDue) return;
    this.#isReportDue = true;
    this.#inTurn(() => {
      this.#isReportDue = false;
      return this.#post({ command: this.#speaker.isHushed ? "pause on" : "" });
    }).catch(() => setTimeout(() => this.#speaker.reports().length && this.#report(), RETRY_MS));
  }

  #take(state) {
    const before = this.pushed;
    const [[oldRun, oldSerial], [run, serial]] = [before, state].map((s) => s.version.split("-"));
    this.isConnected = true;
    if (run !== oldRun || Number(serial) >= Number(oldSerial)) {
      [this.pushed, this.#pushedAt] = [state, performance.now()];
      const { notice } = this.state;
      if (notice && notice.id !== before[this.name].notice?.id) toast(notice.message);
      if (state.remote.running && !before.remote.running && !this.#soundsHere) this.name = "remote";
      this.name ??= "browser";
    }
    this.#update();
  }

  #lose() {
    this.isConnected = false;
    this.dispatchEvent(new Event("change"));
  }

  #update() {
    this.#speaker.obey(this.#hasSound ? this.pushed.browser.deck : null);
    this.dispatchEvent(new Event("change"));
  }
}

const shown = () =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

export const player = new Player();
player.listen();
