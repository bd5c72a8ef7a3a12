// Reads the string that packing.py writes.

const TYPES = { uint8: Uint8Array, int16: Int16Array, float32: Float32Array };

export async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));

  function array(number) {
    const { type, start, shape } = header.arrays[number];
    const from = 4 + length + start;
    const size = shape.reduce((a, b) => a * b) * TYPES[type].BYTES_PER_ELEMENT;
    const stored = new TYPES[type](buffer.slice(from, from + size));
    if (type !== "int16") return { shape, values: stored };
    const values = new Float32Array(stored.length);
    stored.forEach((step, i) => (values[i] = step === header.gap ? NaN : step / header.steps));
    return { shape, values };
  }

  function panel(stored) {
    if ("pixels" in stored) return { ...stored, pixels: array(stored.pixels) };
    const layers = stored.layers.map((it) => ({ ...it, x: array(it.x), y: array(it.y) }));
    return { ...stored, x: header.axes[stored.x], y: header.axes[stored.y], layers };
  }

  function frame(number) {
    const { panels, readouts } = header.frames[number];
    return { panels: panels.map(panel), readouts };
  }

  return { columns: header.columns, frame };
}
