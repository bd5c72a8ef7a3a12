// Assembles an explorer, and repaints it when a slider, its width or the theme changes.
import { paintChart } from "./chart.js";
import { buildControls } from "./controls.js";
import { element } from "./dom.js";
import { paintImages } from "./images.js";
import { unpack } from "./unpack.js";

function legendKeys(layers) {
  const labelled = layers.filter(
    ({ label }, i) => label && layers.findIndex((other) => other.label === label) === i,
  );
  return labelled.map(({ label, color, dashed, kind }) => {
    const swatch = element("i", { class: `diffint-key-${dashed ? "dashed" : kind}` });
    swatch.style.color = color;
    return element("span", {}, swatch, label);
  });
}

function buildPanel() {
  const title = element("div", { class: "diffint-title" });
  const canvas = element("canvas", { role: "img" });
  const legend = element("div", { class: "diffint-legend" });
  const root = element("div", { class: "diffint-panel" }, title, canvas, legend);

  function show(panel) {
    title.textContent = panel.title;
    canvas.setAttribute("aria-label", panel.description);
    legend.replaceChildren(...legendKeys(panel.layers ?? []));
    // A folded or detached figure has no width yet.
    if (!canvas.clientWidth) return;
    (panel.pixels ? paintImages : paintChart)(canvas, panel, canvas.clientWidth);
  }

  return { root, show };
}

function watchSurroundings(node, repaint) {
  let width = 0;
  const size = new ResizeObserver(() => {
    // Painting changes the height, which an observer may not do within its own frame.
    if (node.clientWidth !== width) requestAnimationFrame(repaint);
    width = node.clientWidth;
  });
  size.observe(node);
  // See figure.css. The book changes theme in view; JupyterLab hides the page while it does.
  for (const type of ["transitionend", "animationend"]) {
    node.addEventListener(type, (event) => event.target === node && repaint());
  }
  return () => size.disconnect();
}

// A caller that passes `onMove` keeps the sliders' state, and answers by calling `show`.
export async function mount(host, spec, start, onMove) {
  const { columns, frame } = await unpack(spec.packed);
  const controls = buildControls(spec.sliders, onMove ?? show);
  const panels = frame(0).panels.map(buildPanel);
  const grid = element("div", { class: "diffint-panels" }, ...panels.map(({ root }) => root));
  grid.style.setProperty("--columns", columns);
  const readouts = element("div", { class: "diffint-readouts", role: "status" });
  const classes = "diffint-figure diffint-explorer tex2jax_ignore mathjax_ignore";
  const figure = element("figure", { class: classes }, controls.root, readouts, grid);
  if (spec.caption) figure.append(element("figcaption", {}, spec.caption));
  let index = start;

  function show(wanted) {
    index = wanted;
    const number = index.reduce((sum, place, i) => sum * spec.sliders[i].texts.length + place, 0);
    const shown = frame(number);
    controls.show(index);
    readouts.replaceChildren(...shown.readouts.map((text) => element("span", {}, text)));
    panels.forEach((panel, i) => panel.show(shown.panels[i]));
  }

  host.replaceChildren(figure);
  show(index);
  return { show, dispose: watchSurroundings(figure, () => show(index)) };
}
