// Paints the five kinds of layer that layers.py defines.

const PAINTERS = {
  line(context, rows) {
    for (const row of rows) {
      context.beginPath();
      for (const run of runs(row, drawable)) {
        context.moveTo(...run[0]);
        for (const point of run) context.lineTo(...point);
      }
      context.stroke();
    }
  },

  band(context, [lower, upper]) {
    const pairs = lower.map((point, i) => [point, upper[i]]);
    for (const run of runs(pairs, (pair) => pair.every(drawable))) {
      context.beginPath();
      for (const [low] of run) context.lineTo(...low);
      for (const [, high] of run.reverse()) context.lineTo(...high);
      context.fill();
    }
  },

  dots(context, rows, { size }) {
    for (const [x, y] of rows.flat().filter(drawable)) {
      context.beginPath();
      context.arc(x, y, size / 2, 0, 2 * Math.PI);
      context.fill();
    }
  },

  arrows(context, rows, { size }) {
    for (const [[x0, y0], [x1, y1]] of rows) {
      const length = Math.hypot(x1 - x0, y1 - y0);
      if (!(length > 0)) continue;
      const head = Math.min(4 + 1.6 * size, 0.6 * length);
      const [dx, dy] = [(head * (x1 - x0)) / length, (head * (y1 - y0)) / length];
      context.beginPath();
      context.moveTo(x0, y0);
      context.lineTo(x1 - dx, y1 - dy);
      context.stroke();
      context.beginPath();
      context.moveTo(x1, y1);
      context.lineTo(x1 - dx - 0.45 * dy, y1 - dy + 0.45 * dx);
      context.lineTo(x1 - dx + 0.45 * dy, y1 - dy - 0.45 * dx);
      context.fill();
    }
  },

  rects(context, rows, { size, opacity }) {
    for (const [[x0, y0], [x1, y1]] of rows.filter((row) => row.every(drawable))) {
      context.globalAlpha = opacity;
      context.fillRect(x0, y0, x1 - x0, y1 - y0);
      context.globalAlpha = 1;
      if (size) context.strokeRect(x0, y0, x1 - x0, y1 - y0);
    }
  },
};

function drawable([x, y]) {
  return !Number.isNaN(x + y);
}

// The stretches of consecutive items that pass a test.
function runs(items, passes) {
  const found = [[]];
  for (const item of items) {
    if (passes(item)) found.at(-1).push(item);
    else found.push([]);
  }
  return found.filter((run) => run.length);
}

function pixelRows({ x, y }, box) {
  const [count, length] = y.shape;
  const stride = x.shape[0] === 1 ? 0 : length;
  return Array.from({ length: count }, (_, row) =>
    Array.from({ length }, (_, i) => [
      box.left + box.width * x.values[row * stride + i],
      box.bottom - box.height * y.values[row * length + i],
    ]),
  );
}

export function paintLayer(context, layer, box) {
  context.save();
  // A little slack keeps a curve that runs along an edge whole.
  context.beginPath();
  const slack = layer.kind === "line" ? 1 : 0;
  context.rect(box.left, box.top - slack, box.width, box.height + 2 * slack);
  context.clip();
  if (layer.color !== "currentColor") context.fillStyle = context.strokeStyle = layer.color;
  context.globalAlpha = layer.opacity;
  context.lineWidth = layer.size;
  context.lineJoin = "round";
  if (layer.dashed) context.setLineDash([3.5 * layer.size, 2.5 * layer.size]);
  PAINTERS[layer.kind](context, pixelRows(layer, box), layer);
  context.restore();
}
