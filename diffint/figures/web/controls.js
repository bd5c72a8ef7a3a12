// The sliders and the play button.
import { element } from "./dom.js";

const SWEEP_MS = 4000;

// Steps a slider to its end, starting again if it is already there.
function playButton(input, label, moved) {
  const button = element("button", { type: "button", class: "diffint-play" });
  const pause = Math.min(700, Math.max(50, SWEEP_MS / input.max));
  let timer = null;

  function setPlaying(playing) {
    clearInterval(timer);
    timer = playing ? setInterval(step, pause) : null;
    button.dataset.playing = playing;
    button.setAttribute("aria-label", `${playing ? "Pause" : "Play"} ${label}`);
  }

  function step() {
    input.value = input.value === input.max ? 0 : input.valueAsNumber + 1;
    if (input.value === input.max || !input.isConnected) setPlaying(false);
    moved();
  }

  button.addEventListener("click", () => {
    setPlaying(timer === null);
    if (timer !== null) step();
  });
  input.addEventListener("input", () => setPlaying(false));
  setPlaying(false);
  return button;
}

export function buildControls(sliders, onMove) {
  const root = element("div", { class: "diffint-controls" });
  // The book turns the page on an arrow key, and JupyterLab changes cell.
  root.dataset.lmSuppressShortcuts = "true";
  root.addEventListener("keydown", (event) => {
    if (event.key.startsWith("Arrow")) event.stopPropagation();
  });

  const moved = () => onMove(rows.map(({ input }) => input.valueAsNumber));
  const rows = sliders.map(({ label, texts, play }) => {
    const max = texts.length - 1;
    const input = element("input", { type: "range", min: 0, max, "aria-label": label });
    const value = element("span", { class: "diffint-value", "aria-hidden": true });
    // Room for the longest value, so that the track keeps its length under the pointer.
    value.dataset.longest = texts.reduce((a, b) => (b.length > a.length ? b : a));
    input.addEventListener("input", moved);
    const name = element("span", { "aria-hidden": true }, label);
    root.append(name, input, value, play ? playButton(input, label, moved) : element("span"));
    return { input, value, texts };
  });

  function show(index) {
    rows.forEach(({ input, value, texts }, i) => {
      input.value = index[i];
      input.setAttribute("aria-valuetext", texts[index[i]]);
      value.textContent = texts[index[i]];
    });
  }

  return { root, show };
}
