// The bar at the foot of every page, and the same track and controls on the lock screen.

import { address, byId, toast } from "./api.js";
import { onKeys } from "./keys.js";
import { player } from "./player.js";
import { fill, linkArtist, trackRow } from "./rows.js";

// Each mode's name, and the command that ends it.
const MODES = {
  shuffle: ["Shuffle", "shuffle off"],
  radio: ["Radio", "radio off"],
  album: ["Album", "album"],
  list: ["List", "list off"],
};
const TICK_MS = 250;
const session = navigator.mediaSession;

const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

let shown;

function showTrack(track) {
  shown = JSON.stringify(track);
  byId("bar-title").textContent = track.title;
  linkArtist(byId("bar-artist"), track);
  byId("bar-cover").href = address("/", { at: track.position });
  byId("bar-cover").firstElementChild.src = `/covers/${track.id}?small=1`;
  byId("length").textContent = clock(track.seconds);
  byId("seek").max = Math.floor(track.seconds);
  const artwork = [{ src: `/covers/${track.id}` }];
  if (session) session.metadata = new MediaMetadata({ ...track, artwork });
}

function showTime() {
  if (!player.state.track) return;
  byId("elapsed").textContent = clock(player.seconds);
  if (!byId("seek").dataset.held) byId("seek").value = player.seconds;
}

function showOutput() {
  const { name, state, pushed, soundsElsewhere } = player;
  const isGone = name === "remote" && !state.running;
  const hasChoice = name === "remote" || pushed.remote.running || soundsElsewhere;
  const trouble = !player.isConnected
    ? "The connection to Tonewheel is lost. Trying again…"
    : isGone
      ? "The player has stopped. Start it again, or play in this browser."
      : "";
  if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
  byId("bar").hidden = !state.track && !hasChoice;
  byId("bar").classList.toggle("idle", !state.track);
  const where = byId("where");
  where.hidden = !hasChoice;
  where.options[1].hidden = !soundsElsewhere;
  where.options[2].hidden = name !== "remote" && !pushed.remote.running;
  where.value = name === "browser" && soundsElsewhere ? "other" : name;
}

function showQueue({ upcoming, queued }) {
  const rows = () =>
    upcoming.map((track, index) => {
      const item = trackRow(track, `upcoming-${index}`);
      item.lastElementChild.remove();
      return item;
    });
  const ids = upcoming.map(({ id }) => id);
  fill("upcoming", ids, rows);
  byId("clear-queue").hidden = !queued;
  byId("clear-queue").textContent = `Clear ${queued.toLocaleString("en")} queued`;
}

function show() {
  const { state, paused } = player;
  showOutput();
  if (session) session.playbackState = !state.track ? "none" : paused ? "paused" : "playing";
  if (!state.track) return;
  if (JSON.stringify(state.track) !== shown) showTrack(state.track);
  session?.setPositionState({ duration: state.track.seconds, position: player.seconds });
  showTime();
  showQueue(state);
  byId("pause").ariaLabel = paused ? "Play" : "Pause";
  byId("pause").querySelector("use").href.baseVal = paused ? "#icon-play" : "#icon-pause";
  byId("like").ariaPressed = state.liked;
  byId("ban").ariaPressed = state.banned;
  byId("radio").ariaPressed = state.mode === "radio";
  const mode = [MODES[state.mode]?.[0], state.name].filter(Boolean).join(": ");
  Object.assign(byId("mode"), { hidden: !MODES[state.mode], ariaLabel: `End ${mode}` });
  byId("mode").firstElementChild.textContent = mode;
  if (!byId("volume").dataset.held) byId("volume").value = state.volume;
  byId("percent").textContent = `${Math.round(state.volume)}%`;
}

// A slider that is being moved is left alone until the player has taken its value.
function slider(id, command) {
  byId(id).oninput = () => (byId(id).dataset.held = "yes");
  byId(id).onchange = async () => {
    await player.send(`${command} ${byId(id).value}`);
    delete byId(id).dataset.held;
    show();
  };
}

// These are meant for the track that is shown. If they come late or twice, they hit no other.
const step = (command) => player.send(command, { track: player.state.track?.id });
const rate = (verdict, isOn) =>
  player.send(`rate #${player.state.track.id} ${isOn ? "off" : verdict}`);

async function ban() {
  const { track, banned } = player.state;
  if (banned) player.send(`unban #${track.id}`);
  else if (await rate("ban")) toast(`Banned “${track.title}”. Undo brings it back.`);
}

const clicks = {
  previous: () => step("previous"),
  pause: () => player.pause(),
  next: () => step("next"),
  like: () => rate("like", player.state.liked),
  // The second half of a double click would ban the next track.
  ban: ({ detail }) => detail > 1 || ban(),
  undo: () => player.send("undo"),
  radio: () => player.send(player.state.mode === "radio" ? "radio off" : "radio"),
  mode: () => player.send(MODES[player.state.mode][1]),
  "clear-queue": () => player.send("queue clear"),
};
for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;

const lockScreen = {
  play: () => player.pause(false),
  pause: () => player.pause(true),
  previoustrack: clicks.previous,
  nexttrack: clicks.next,
  seekto: ({ seekTime }) => player.send(`seek ${seekTime}`),
};
for (const [action, handler] of Object.entries(lockScreen))
  session?.setActionHandler(action, handler);

slider("seek", "seek");
slider("volume", "volume");
byId("where").onchange = ({ target }) => player.choose(target.value);
onKeys({ " ": () => player.state.track && player.pause() });
player.addEventListener("change", show);
setInterval(showTime, TICK_MS);
new ResizeObserver(([{ contentRect }]) =>
  document.documentElement.style.setProperty("--foot", `${contentRect.height}px`),
).observe(byId("foot"));
