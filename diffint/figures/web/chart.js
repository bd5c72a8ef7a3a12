// Paints a panel's axes, then its layers.
import { SLANT, font, prepare, textWidths, write } from "./dom.js";
import { paintLayer } from "./layers.js";

const TALLEST = 320;

// Where the axes go, and whether the labels along the bottom must slant to fit.
function measure(canvas, chart, width) {
  const [across, up] = [chart.x, chart.y].map(({ ticks }) =>
    textWidths(canvas, ticks.map(([, text]) => text)),
  );
  const gutter = Math.max(22, ...up) + (chart.y.label ? 28 : 8);
  const room = Math.max(40, width - gutter - 14);
  const height = chart.aspect
    ? Math.min(room * chart.aspect, TALLEST)
    : Math.min(0.55 * room + 55, 280);
  const box = { top: 8, bottom: 8 + height, height };
  box.width = chart.aspect ? height / chart.aspect : room;
  box.left = gutter + (room - box.width) / 2;
  const places = chart.x.ticks.map(([place]) => place * box.width);
  const slanted = places.some(
    (place, i) => i > 0 && Math.abs(place - places[i - 1]) < (across[i] + across[i - 1]) / 2 + 4,
  );
  const below = slanted ? 20 - Math.sin(SLANT) * Math.max(...across) : 22;
  return { box, gutter, slanted, below, across };
}

function rule(context, opacity, x0, y0, x1, y1) {
  const crisp = (value) => Math.round(value) + 0.5;
  context.globalAlpha = opacity;
  context.beginPath();
  context.moveTo(crisp(x0), crisp(y0));
  context.lineTo(crisp(x1), crisp(y1));
  context.stroke();
  context.globalAlpha = 1;
}

export function paintChart(canvas, chart, width) {
  const { box, gutter, slanted, below, across } = measure(canvas, chart, width);
  const context = prepare(canvas, width, box.bottom + below + (chart.x.label ? 20 : 0));
  const right = box.left + box.width;

  chart.x.ticks.forEach(([place, text], i) => {
    const x = box.left + place * box.width;
    rule(context, 0.1, x, box.top, x, box.bottom);
    if (slanted) write(context, text, x + 3, box.bottom + 10, "right", SLANT);
    else write(context, text, Math.min(x, width - across[i] / 2), box.bottom + 13, "center");
  });
  for (const [place, text] of chart.y.ticks) {
    const y = box.bottom - place * box.height;
    rule(context, 0.1, box.left, y, right, y);
    write(context, text, box.left - 6, y, "right");
  }
  rule(context, 0.45, box.left, box.top, box.left, box.bottom);
  rule(context, 0.45, box.left, box.bottom, right, box.bottom);

  context.font = font(canvas, 13);
  const [middleX, middleY] = [box.left + box.width / 2, box.top + box.height / 2];
  write(context, chart.x.label, middleX, box.bottom + below + 10, "center", 0, box.width + 24);
  write(context, chart.y.label, box.left - gutter + 9, middleY, "center", -Math.PI / 2, box.height);

  for (const layer of chart.layers) paintLayer(context, layer, box);
}
