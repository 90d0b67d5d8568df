// Makes an image of a drawing as the training data was made: a digit is scaled to fill 32 by 32
// cells, and each pixel is the inked share of 4 by 4 of them.

/** @typedef {[x: number, y: number][]} Stroke */

const CELLS = 32;
const SIDE = 8;
const BLOCK = CELLS / SIDE;
/** In cells, as in the training data. */
const PEN_WIDTH = 5.5;
const WIDEST_DIGIT = 22;

/** @param {CanvasRenderingContext2D | OffscreenCanvasRenderingContext2D} pen
 * @param {Stroke[]} strokes @param {number} lineWidth */
export function drawStrokes(pen, strokes, lineWidth) {
  pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
  Object.assign(pen, { lineWidth, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    pen.beginPath();
    for (const [x, y] of stroke) pen.lineTo(x, y);
    pen.stroke();
  }
}

/** @param {number[]} values */
function rangeOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return { middle: (low + high) / 2, length: Math.max(high - low, 1) };
}

/** @param {Stroke[]} strokes @returns {Stroke[]} */
function fitted(strokes) {
  const [across, down] = [0, 1].map((axis) => rangeOf(strokes.flat().map((point) => point[axis])));
  const scaleY = (CELLS - PEN_WIDTH) / down.length;
  const scaleX = Math.min(scaleY, (WIDEST_DIGIT - PEN_WIDTH) / across.length);
  return strokes.map((stroke) =>
    stroke.map(([x, y]) => [
      CELLS / 2 + (x - across.middle) * scaleX,
      CELLS / 2 + (y - down.middle) * scaleY,
    ]),
  );
}

/** @param {Stroke[]} strokes */
export function toImage(strokes) {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(CELLS, CELLS).getContext("2d")
  );
  drawStrokes(pen, fitted(strokes), PEN_WIDTH);
  const { data } = pen.getImageData(0, 0, CELLS, CELLS);
  const image = new Float32Array(SIDE * SIDE);
  for (let y = 0; y < CELLS; ++y)
    for (let x = 0; x < CELLS; ++x) {
      const opacity = data[4 * (y * CELLS + x) + 3] / 255;
      image[Math.floor(y / BLOCK) * SIDE + Math.floor(x / BLOCK)] += opacity / BLOCK ** 2;
    }
  return image;
}
