// time_module.mjs NAME.mjs TENSORS.json SECONDS runs a module on the raw files that TENSORS.json
// lists, writes its outputs beside them, and prints the median time of a run and the outputs' shapes.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const MIN_RUNS = 5;
const ARRAYS = { float32: Float32Array, int64: BigInt64Array };
const [loader, listing, seconds] = process.argv.slice(2);

const model = await (await import(pathToFileURL(loader))).load();
const inputs = {};
for (const { name, file, dtype, shape } of JSON.parse(readFileSync(listing, "utf8")))
  inputs[name] = { data: new ARRAYS[dtype](new Uint8Array(readFileSync(file)).buffer), shape };
const outputs = Object.values(model.run(inputs));
for (const [i, { data }] of outputs.entries()) writeFileSync(`${listing}.${i}`, data);

/** @param {number} milliseconds */
function medianOver(milliseconds) {
  const times = [];
  const deadline = performance.now() + milliseconds;
  while (performance.now() < deadline || times.length < MIN_RUNS) {
    const start = performance.now();
    model.run(inputs);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

let median = 0;
if (seconds > 0) {
  // The engine optimizes each function once it has run for a while.
  medianOver(500 * seconds);
  median = medianOver(1000 * seconds);
}
console.log(JSON.stringify([median, outputs.map(({ shape }) => shape)]));
