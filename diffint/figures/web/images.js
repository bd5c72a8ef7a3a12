// Paints a labelled grid of pictures.
import { SLANT, element, prepare, textWidths, write } from "./dom.js";

const WIDEST_CELL = 124;

// All the pictures, one above another.
function strip({ shape: [count, height, width, channels], values }) {
  const image = new ImageData(width, count * height);
  for (let pixel = 0; pixel < count * height * width; pixel++) {
    for (let c = 0; c < 3; c++) {
      image.data[4 * pixel + c] = values[channels * pixel + (c % channels)];
    }
    image.data[4 * pixel + 3] = 255;
  }
  const canvas = element("canvas", { width, height: count * height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function paintImages(canvas, grid, width) {
  const [count, tall, wide] = grid.pixels.shape;
  const labelled = Math.max(-8, ...textWidths(canvas, grid.rowLabels)) + 8;
  const gutter = Math.min(labelled, width / 3);
  const cell = Math.min((width - gutter) / grid.columns, WIDEST_CELL);
  const gap = Math.max(1, Math.round(cell / 16));
  const rowHeight = ((cell - gap) * tall) / wide + gap;
  const left = gutter + (width - gutter - cell * grid.columns) / 2;
  const longest = Math.max(0, ...textWidths(canvas, grid.columnLabels));
  const slanted = longest > cell - 3;
  const top = slanted ? 18 - Math.sin(SLANT) * longest : longest ? 20 : 4;

  const context = prepare(canvas, width, Math.ceil(top + rowHeight * grid.rows));
  grid.rowLabels.forEach((text, row) =>
    write(context, text, left - 6, top + (row + 0.5) * rowHeight, "right", 0, gutter - 6),
  );
  grid.columnLabels.forEach((text, column) => {
    if (slanted) write(context, text, left + column * cell + 4, top - 8, "left", SLANT);
    else write(context, text, left + (column + 0.5) * cell - gap / 2, top - 10, "center");
  });

  const source = strip(grid.pixels);
  context.imageSmoothingEnabled = cell * window.devicePixelRatio < wide;
  for (let i = 0; i < count; i++) {
    const x = left + (i % grid.columns) * cell;
    const y = top + Math.floor(i / grid.columns) * rowHeight;
    context.drawImage(source, 0, i * tall, wide, tall, x, y, cell - gap, rowHeight - gap);
  }
}
