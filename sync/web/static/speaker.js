// The browser's end of the player's deck: it plays the cues that it is given, and chooses nothing.

import { RETRY_MS, address, data, request } from "./api.js";

const REPORT_MS = 3000;

export class Speaker {
  // Silent against the orders: paused here or by the system, before the player knows of it.
  isHushed = false;
  #audio = document.querySelector("audio");
  #orders = null;
  #cue = null;
  #reports = new Map();
  #reportedAt = 0;

  // `report` is called when the player should hear from this tab.
  constructor(report) {
    const audio = this.#audio;
    this.report = report;
    audio.addEventListener("timeupdate", () => {
      if (performance.now() - this.#reportedAt > REPORT_MS) report();
    });
    audio.addEventListener("ended", () => this.#end("finished"));
    audio.addEventListener("error", () => this.#recover());
    audio.addEventListener("pause", () => {
      if (audio.paused && !audio.ended && !audio.error && this.#shouldSound) this.hush();
    });
  }

  get seconds() {
    return this.#cue && this.#audio.readyState ? this.#audio.currentTime : undefined;
  }

  get #shouldSound() {
    return this.#cue && !this.#orders.paused && !this.isHushed;
  }

  // Returns how far each cue has got. They are totals, so a lost report is made good by the next.
  reports() {
    this.#measure();
    this.#reportedAt = performance.now();
    return [...this.#reports.values()].map((report) => ({ ...report }));
  }

  // Forgets the cues that are over, once the player has their last `reports`.
  delivered(reports) {
    for (const { cue, end, left } of reports)
      if ((end || left) && !this.#orders?.cues.some(({ id }) => id === cue))
        this.#reports.delete(cue);
  }

  hush() {
    this.isHushed = true;
    this.obey();
    this.report();
  }

  // `orders` is null while the sound belongs elsewhere.
  obey(orders = this.#orders) {
    const [audio, cues] = [this.#audio, orders?.cues ?? []];
    this.#orders = orders;
    if (!orders || orders.paused) this.isHushed = false;
    const cue = cues.find(({ id }) => !this.#reports.get(id)?.end) ?? null;
    if (cue?.id !== this.#cue?.id) this.#changeTo(cue);
    if (cue) audio.volume = Math.min(1, (orders.volume / 100) ** 2 * cue.gain);
    if (!this.#shouldSound) audio.pause();
    else if (audio.paused && !audio.error && !audio.ended)
      // A browser refuses to sound before the first click on the page.
      audio.play().catch(({ name }) => name === "NotAllowedError" && this.hush());
  }

  #changeTo(cue) {
    this.#measure();
    const before = this.#reports.get(this.#cue?.id);
    if (before) before.left = true;
    this.#cue = cue;
    if (cue) {
      const report = this.#reports.get(cue.id) ?? { cue: cue.id, seconds: cue.seconds, heard: 0 };
      this.#reports.set(cue.id, { ...report, left: false });
      this.#load();
    }
    if (before?.heard) this.report();
  }

  #load(decode) {
    const report = this.#reports.get(this.#cue.id);
    this.#cue.before = report.heard;
    this.#cue.decode = decode;
    this.#audio.src = `${address(`/audio/${this.#cue.track}`, { decode })}#t=${report.seconds}`;
  }

  #measure() {
    const report = this.#reports.get(this.#cue?.id);
    if (!report || !this.#audio.readyState) return;
    const { played, currentTime } = this.#audio;
    let heard = this.#cue.before;
    for (let i = 0; i < played.length; i++) heard += played.end(i) - played.start(i);
    if (played.length) Object.assign(report, { seconds: currentTime, heard });
  }

  #end(end, problem = "") {
    if (!this.#cue) return;
    this.#measure();
    Object.assign(this.#reports.get(this.#cue.id), { end, problem });
    this.obey();
    this.report();
  }

  // The element doesn't say whether the file, its format or the connection failed, so this asks.
  async #recover() {
    const cue = this.#cue;
    if (!cue) return;
    this.#measure();
    const headers = { Range: "bytes=0-0" };
    const reply = await request(`/audio/${cue.track}?decode=1`, { headers }).catch(() => null);
    if (cue !== this.#cue) return;
    try {
      if (reply && !reply.ok) data(reply);
    } catch ({ message }) {
      return this.#end("failed", message);
    }
    // The server can play it, so have it decode what this browser can't, such as ALAC.
    const retry = () => {
      if (cue !== this.#cue) return;
      this.#load(reply ? 1 : cue.decode);
      this.obey();
    };
    setTimeout(retry, reply && !cue.decode ? 0 : RETRY_MS);
  }
}
