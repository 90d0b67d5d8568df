// Runs ./model.mjs on the tensors of input.raw; see foreign_library.cpp.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

const file = new Uint8Array(readFileSync("input.raw"));
let position = 0;

function take(Type, count) {
  const start = position;
  position += count * Type.BYTES_PER_ELEMENT;
  return new Type(file.buffer.slice(start, position));
}

const takeIntegers = (count) => Array.from(take(BigInt64Array, count), Number);
const product = (shape) => shape.reduce((a, b) => a * b, 1);

function read({ dtype }) {
  const shape = takeIntegers(takeIntegers(1)[0]);
  if (dtype !== "string") return { data: take(ARRAYS[dtype] ?? Uint8Array, product(shape)), shape };
  const width = shape.pop();
  const next = () => Buffer.from(take(Uint8Array, width)).toString().replace(/\0+$/, "");
  return { data: Array.from({ length: product(shape) }, next), shape };
}

function write({ data, shape }) {
  if (Array.isArray(data)) {
    const width = Math.max(1, ...data.map((text) => Buffer.byteLength(text)));
    const bytes = new Uint8Array(data.length * width);
    for (const [i, text] of data.entries()) bytes.set(Buffer.from(text), i * width);
    return write({ data: bytes, shape: [...shape, width] });
  }
  for (const array of [BigInt64Array.from([shape.length, ...shape], BigInt), data])
    process.stdout.write(new Uint8Array(array.buffer));
}

const model = await (await import(pathToFileURL("model.mjs"))).load();
for (let runs = takeIntegers(1)[0]; runs > 0; --runs) {
  const outputs = model.run(
    Object.fromEntries(model.inputs.map((port) => [port.name, read(port)])),
  );
  for (const { name } of model.outputs) write(outputs[name]);
}
