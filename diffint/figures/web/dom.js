// Builds elements. Strings among the children become text nodes, never markup.
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Sizes and clears a canvas. Its context draws in CSS pixels, in the page's font and ink.
export function prepare(canvas, width, height) {
  const ratio = window.devicePixelRatio || 1;
  canvas.width = Math.round(width * ratio);
  canvas.height = Math.round(height * ratio);
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.fillStyle = context.strokeStyle = getComputedStyle(canvas).color;
  context.font = font(canvas, 12);
  context.textBaseline = "middle";
  return context;
}

export function font(canvas, pixels) {
  return `${pixels}px ${getComputedStyle(canvas).fontFamily}`;
}

export function textWidths(canvas, texts) {
  const context = canvas.getContext("2d");
  context.font = font(canvas, 12);
  return texts.map((text) => context.measureText(text).width);
}

export const SLANT = -0.6;

export function write(context, text, x, y, align, angle = 0, room = undefined) {
  context.save();
  context.translate(x, y);
  context.rotate(angle);
  context.textAlign = align;
  context.fillText(text, 0, 0, room);
  context.restore();
}
