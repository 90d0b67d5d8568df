// Classifies what is drawn on the canvas, after each movement of the pointer.
import { load } from "./digits.mjs";
import { drawStrokes, toImage } from "./strokes.mjs";

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const answer = /** @type {HTMLOutputElement} */ (document.querySelector("output"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const meters = Array.from({ length: 10 }, () => document.createElement("meter"));
for (const meter of meters)
  document.querySelector("ol")?.appendChild(document.createElement("li")).append(meter);

/** @type {import("./strokes.mjs").Stroke[]} */
const strokes = [];
const model = await load().catch((error) => {
  answer.value = `Cannot load the model: ${error.message}`;
  throw error;
});

function update() {
  drawStrokes(pen, strokes, 20);
  if (strokes.length === 0) {
    for (const meter of meters) meter.value = 0;
    answer.value = "Draw in the square.";
    return;
  }
  const { data } = model.run({ image: toImage(strokes) }).probabilities;
  for (const [digit, meter] of meters.entries()) meter.value = data[digit];
  const best = Math.max(...data);
  answer.value = `That is a ${data.indexOf(best)}, with probability ${best.toFixed(2)}.`;
}

/** @param {PointerEvent} event */
function extendStroke(event) {
  if (!canvas.hasPointerCapture(event.pointerId)) return;
  strokes.at(-1)?.push([event.offsetX, event.offsetY]);
  update();
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  strokes.push([]);
  extendStroke(event);
});
canvas.addEventListener("pointermove", extendStroke);
document.querySelector("button")?.addEventListener("click", () => {
  strokes.length = 0;
  update();
});
update();
