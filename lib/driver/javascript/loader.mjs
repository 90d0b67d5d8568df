// Loads a model that modelc compiled to WebAssembly, in a browser or in Node. It calls the C API of
// modelc/runtime.h through the module's table of functions.

/**
 * @typedef {{name: string, dtype: string, shape: (number | string)[], labels?: unknown[]}} Port
 * @typedef {Port & {array: string, code: number, bits: number, isOwned: boolean}} Layout
 * @typedef {{file: string, header: string, address: number, bytes: number}} WeightsFile
 * @typedef {{data: any, shape: number[]}} Tensor
 * @typedef {URL | string | Response | Blob | BufferSource} Source
 * @type {{file: string, stamp: string, weights?: WeightsFile, inputs: Layout[], outputs: Layout[],
 *   states: Layout[], metadata: Record<string, string>}}
 */
const description = JSON.parse("@DESCRIPTION@");

// The layouts of runtime.h, with 32-bit pointers.
const FIRST_FUNCTION = 16;
const FUNCTIONS = `name graph_json port_count describe_port describe_axis create_model release_model
  create_context release_context output_shape workspace_size run wait owned_output run_options_size
  reset_state truncate_state state_length state_shape get_state set_state`.split(/\s+/);
const TENSOR = { data: 0, device: 4, rank: 12, code: 16, bits: 17, lanes: 18, shape: 20, size: 40 };
const RUN_OPTIONS = { seed: 56, size: 64 };
const ERROR_BYTES = 1024;
const WEIGHTS_HEADER_BYTES = 256;
const OUT_OF_MEMORY = 4;
const BAD_WEIGHTS = 10;

/** Other arrays that hold the same bytes. @type {Record<string, string>} */
const ALSO_TAKEN = { uint8: "Uint8ClampedArray", float16: "Float16Array" };

export class ModelError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.name = "ModelError";
    this.status = status;
  }
}

/** @param {number[]} extents */
const product = (extents) => extents.reduce((a, b) => a * b, 1);
/** Unlike instanceof, this also works across frames. @param {unknown} value */
const typeOf = (value) => Object.prototype.toString.call(value).slice(8, -1);
/** @param {Layout} port @returns {Uint8ArrayConstructor} */
const arrayOf = (port) => Reflect.get(globalThis, port.array);
/** A string's bytes lie along one more axis. @param {Layout} port */
const rankOf = (port) => port.shape.length + (port.dtype === "string" ? 1 : 0);

/** @param {ArrayBufferView} view */
const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** @param {Uint8Array} bytes */
function textOf(bytes) {
  const end = bytes.findLastIndex((byte) => byte !== 0) + 1;
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, end));
}

/** The one shape that this many elements can have. @param {Port} port @param {number} length */
function inferShape(port, length) {
  const known = port.shape.filter((extent) => typeof extent === "number");
  if (
    port.shape.length - known.length > 1 ||
    (product(known) === 0 && known.length < port.shape.length)
  )
    throw new TypeError(`'${port.name}' is [${port.shape}], so give it as {data, shape}`);
  const missing = Math.floor(length / product(known));
  const shape = port.shape.map((extent) => (typeof extent === "number" ? extent : missing));
  if (product(shape) !== length)
    throw new TypeError(`'${port.name}' has ${length} elements, which do not fill [${port.shape}]`);
  return shape;
}

/** @param {string[]} strings @param {number[]} shape @returns {Tensor} */
function encodeStrings(strings, shape) {
  const encoded = strings.map((text) => new TextEncoder().encode(text));
  const width = encoded.reduce((most, bytes) => Math.max(most, bytes.length), 1);
  const data = new Uint8Array(encoded.length * width);
  for (const [i, bytes] of encoded.entries()) data.set(bytes, i * width);
  return { data, shape: [...shape, width] };
}

/** @param {Tensor} tensor @returns {Tensor} */
function decodeStrings({ data, shape }) {
  const outer = shape.slice(0, -1);
  const width = shape[outer.length];
  const at = (/** @type {number} */ i) => textOf(data.subarray(i * width, (i + 1) * width));
  return { data: Array.from({ length: product(outer) }, (_, i) => at(i)), shape: outer };
}

/** Checks what the module cannot see. @param {Layout} port @param {any} given @returns {Tensor} */
function checkedTensor(port, given) {
  const data = given?.data ?? given;
  const isString = port.dtype === "string";
  const suits = isString
    ? Array.isArray(data) && data.every((text) => typeof text === "string")
    : [port.array, ALSO_TAKEN[port.dtype]].includes(typeOf(data));
  if (!suits) {
    const wanted = isString ? "an array of strings" : `a ${port.array}`;
    throw new TypeError(
      `'${port.name}' is ${port.dtype}, so it takes ${wanted}, not ${typeOf(data)}`,
    );
  }
  const shape = given.shape ?? given.dims ?? inferShape(port, data.length);
  if (
    !Array.isArray(shape) ||
    !shape.every((extent) => Number.isSafeInteger(extent) && extent >= 0)
  )
    throw new TypeError(`the shape of '${port.name}' must be an array of extents, not [${shape}]`);
  if (product(shape) !== data.length)
    throw new TypeError(`'${port.name}' has ${data.length} elements, but the shape [${shape}]`);
  return isString ? encodeStrings(data, shape) : { data, shape };
}

/** A module's memory and functions. Growing the memory detaches its views, so none is kept. */
class Instance {
  /** What to free at the end of the call. @type {number[]} */
  #blocks = [];

  /** @param {any} exports */
  constructor(exports) {
    this.exports = exports;
    this.api = exports.modelc_get_api(1) >>> 0;
    this.error = this.allocate(ERROR_BYTES);
    this.#blocks = [];
  }

  get view() {
    return new DataView(this.exports.memory.buffer);
  }

  /** @param {number} address @param {number} length */
  bytes(address, length) {
    return new Uint8Array(this.exports.memory.buffer, address, length);
  }

  /** @param {number} address */
  pointerAt(address) {
    return this.view.getUint32(address, true);
  }

  /** @param {number} address @param {number} count */
  integersAt(address, count) {
    return Array.from(new BigInt64Array(this.exports.memory.buffer, address, count), Number);
  }

  /** @param {number} length */
  allocate(length) {
    const address = length < 2 ** 32 ? this.exports.modelc_allocate(length) >>> 0 : 0;
    if (!address) throw new ModelError(OUT_OF_MEMORY, `cannot allocate ${length} bytes of memory`);
    this.#blocks.push(address);
    return address;
  }

  /** @param {ArrayBufferView} contents */
  copyIn(contents) {
    const address = this.allocate(contents.byteLength);
    this.bytes(address, contents.byteLength).set(bytesOf(contents));
    return address;
  }

  /** Frees what `work` allocates. @template T @param {() => T} work */
  scoped(work) {
    try {
      return work();
    } finally {
      for (const block of this.#blocks.splice(0)) this.exports.modelc_free(block);
    }
  }

  /** @param {string} name @param {(number | bigint)[]} values */
  call(name, ...values) {
    const entry = this.pointerAt(this.api + FIRST_FUNCTION + 4 * FUNCTIONS.indexOf(name));
    const status = this.exports.__indirect_function_table.get(entry)(...values, this.error);
    if (status === 0) return;
    const message = this.bytes(this.error, ERROR_BYTES);
    throw new ModelError(status, textOf(message.subarray(0, message.indexOf(0))));
  }

  /** Calls a function whose last parameter receives a shape.
   * @param {number} rank @param {string} name @param {number[]} values */
  callForShape(rank, name, ...values) {
    const result = this.allocate(8 * rank);
    this.call(name, ...values, result);
    return this.integersAt(result, rank);
  }

  /** Makes an array of DLTensors. One without data gets room for it.
   * @param {Layout[]} ports @param {{data?: ArrayBufferView, shape: number[]}[]} tensors */
  describe(ports, tensors) {
    const array = new DataView(new ArrayBuffer(TENSOR.size * ports.length));
    for (const [i, { data, shape }] of tensors.entries()) {
      const at = TENSOR.size * i;
      const length = product(shape) * arrayOf(ports[i]).BYTES_PER_ELEMENT;
      array.setUint32(at + TENSOR.data, data ? this.copyIn(data) : this.allocate(length), true);
      array.setUint8(at + TENSOR.device, 1);
      array.setUint32(at + TENSOR.rank, shape.length, true);
      array.setUint8(at + TENSOR.code, ports[i].code);
      array.setUint8(at + TENSOR.bits, ports[i].bits);
      array.setUint8(at + TENSOR.lanes, 1);
      array.setUint32(at + TENSOR.shape, this.copyIn(BigInt64Array.from(shape, BigInt)), true);
    }
    return this.copyIn(array);
  }

  /** Copies out what a DLTensor describes. @param {Layout} port @param {number} address */
  read(port, address) {
    const shape = this.integersAt(this.pointerAt(address + TENSOR.shape), rankOf(port));
    const data = new (arrayOf(port))(product(shape));
    bytesOf(data).set(this.bytes(this.pointerAt(address + TENSOR.data), data.byteLength));
    return port.dtype === "string" ? decodeStrings({ data, shape }) : { data, shape };
  }
}

/** @param {Layout[]} ports @returns {Port[]} */
const publicPart = (ports) =>
  structuredClone(ports).map(({ array, code, bits, isOwned, ...port }) => port);

/** @param {Layout[]} ports @param {string} name @param {string} kind */
function portNamed(ports, name, kind) {
  const port = ports.find((candidate) => candidate.name === name);
  if (port) return port;
  const names = ports.map((other) => `'${other.name}'`).join(", ");
  throw new TypeError(`the model has no ${kind} '${name}'; it has ${names || "none"}`);
}

class Model {
  inputs = publicPart(description.inputs);
  outputs = publicPart(description.outputs);
  states = publicPart(description.states);
  metadata = { ...description.metadata };
  #instance;
  #context;

  /** @param {Instance} instance */
  constructor(instance) {
    this.#instance = instance;
    this.#context = instance.scoped(() => {
      const handle = instance.allocate(4);
      instance.call("create_model", 0, handle);
      instance.call("create_context", instance.pointerAt(handle), 0, handle);
      return instance.pointerAt(handle);
    });
  }

  /** @param {Record<string, unknown>} feeds @param {{seed?: number | bigint}} options */
  run(feeds = {}, { seed = 0 } = {}) {
    const { inputs, outputs } = description;
    if (typeOf(feeds) !== "Object")
      throw new TypeError(`run takes an object with the inputs by name, not ${typeOf(feeds)}`);
    for (const name of Object.keys(feeds)) portNamed(inputs, name, "input");
    const given = inputs.map((port) => {
      if (!Object.hasOwn(feeds, port.name)) throw new TypeError(`input '${port.name}' is missing`);
      return checkedTensor(port, feeds[port.name]);
    });
    const options = new DataView(new ArrayBuffer(RUN_OPTIONS.size));
    options.setUint32(0, RUN_OPTIONS.size, true);
    options.setBigUint64(RUN_OPTIONS.seed, BigInt(seed), true);

    const instance = this.#instance;
    return instance.scoped(() => {
      const start = [this.#context, instance.describe(inputs, given), inputs.length];
      const rooms = outputs.map((port, i) => ({
        shape: port.isOwned
          ? [0]
          : instance.callForShape(rankOf(port), "output_shape", ...start, i),
      }));
      const results = instance.describe(outputs, rooms);
      instance.call("run", ...start, results, outputs.length, instance.copyIn(options));
      const entries = outputs.map((port, i) => {
        const result = results + TENSOR.size * i;
        if (port.isOwned) instance.call("owned_output", this.#context, i, result);
        return [port.name, instance.read(port, result)];
      });
      return Object.fromEntries(entries);
    });
  }

  resetState() {
    this.#instance.call("reset_state", this.#context);
  }

  /** @param {number} length */
  truncateState(length) {
    this.#instance.call("truncate_state", this.#context, BigInt(length));
  }

  get stateLength() {
    const instance = this.#instance;
    return instance.scoped(() => instance.callForShape(1, "state_length", this.#context)[0]);
  }

  /** @param {string} name */
  getState(name) {
    return this.#withState(name, (instance, port, key) => {
      const shape = instance.callForShape(rankOf(port), "state_shape", this.#context, key);
      const tensor = instance.describe([port], [{ shape }]);
      instance.call("get_state", this.#context, key, tensor);
      return instance.read(port, tensor);
    });
  }

  /** @param {string} name @param {unknown} value */
  setState(name, value) {
    this.#withState(name, (instance, port, key) => {
      const tensor = instance.describe([port], [checkedTensor(port, value)]);
      instance.call("set_state", this.#context, key, tensor);
    });
  }

  /** @template T @param {string} name
   * @param {(instance: Instance, port: Layout, key: number) => T} work */
  #withState(name, work) {
    const port = portNamed(description.states, name, "state");
    const instance = this.#instance;
    const key = new TextEncoder().encode(`${name}\0`);
    return instance.scoped(() => work(instance, port, instance.copyIn(key)));
  }
}

/** @param {unknown} source */
function streamOf(source) {
  if (source instanceof Blob) return source.stream();
  if (!(source instanceof Response))
    throw new TypeError(`load takes a URL, a Response, a Blob or bytes, not ${typeOf(source)}`);
  if (!source.ok || !source.body)
    throw new Error(`cannot fetch ${source.url}: HTTP status ${source.status}`);
  return source.body;
}

/** In pieces, since no engine reads 4 GiB at once.
 * @param {Source} source @returns {AsyncGenerator<Uint8Array<any>>} */
async function* piecesOf(source) {
  const isPlace = typeof source === "string" || source instanceof URL;
  const isNode = Reflect.get(globalThis, "process")?.versions?.node && !globalThis.document;
  if (ArrayBuffer.isView(source)) {
    yield bytesOf(source);
  } else if (typeOf(source) === "ArrayBuffer") {
    yield new Uint8Array(/** @type {ArrayBuffer} */ (source));
  } else if (isPlace && isNode && !/^(https?|data|blob):/.test(`${source}`)) {
    // A variable keeps bundlers from looking for it.
    const name = "node:fs";
    const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ name);
    const path = `${source}`.startsWith("file:") ? new URL(source) : source;
    yield* files.createReadStream(path, { highWaterMark: 1 << 22 });
  } else {
    const reader = streamOf(isPlace ? await fetch(source) : source).getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  }
}

/** @param {Source} source */
async function compile(source) {
  const pieces = [];
  for await (const piece of piecesOf(source)) pieces.push(piece);
  const bytes = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let length = 0;
  for (const piece of pieces.splice(0)) {
    bytes.set(piece, length);
    length += piece.length;
  }
  return WebAssembly.compile(bytes);
}

/** @param {Instance} instance @param {WeightsFile} weights @param {Source} source */
async function copyWeights(instance, { file, header, address, bytes }, source) {
  // The header lands just before the weights, on the stack, which is not in use.
  const length = WEIGHTS_HEADER_BYTES + bytes;
  const room = instance.bytes(address - WEIGHTS_HEADER_BYTES, length);
  let read = 0;
  for await (const piece of piecesOf(source)) {
    room.set(piece.subarray(0, Math.max(length - read, 0)), Math.min(read, length));
    read += piece.length;
  }
  if (textOf(room.subarray(0, header.length)) !== header)
    throw new ModelError(BAD_WEIGHTS, `the weights are not those of ${file}, or are damaged`);
  if (read !== length)
    throw new ModelError(BAD_WEIGHTS, `the weights file has ${read} bytes instead of ${length}`);
}

/** @param {string} file */
const beside = (file) => new URL(encodeURIComponent(file), import.meta.url);

/** @param {any} given @param {Source | Promise<Source>} [weights] */
export async function load(given = beside(description.file), weights = undefined) {
  const source = await given;
  const module = source instanceof WebAssembly.Module ? source : await compile(source);
  const [stamp] = WebAssembly.Module.customSections(module, "modelc");
  if (!stamp || textOf(new Uint8Array(stamp)) !== description.stamp)
    throw new Error(`this is not the ${description.file} that the loader was written for`);
  const instance = new Instance((await WebAssembly.instantiate(module)).exports);
  if (description.weights)
    await copyWeights(
      instance,
      description.weights,
      (await weights) ?? beside(description.weights.file),
    );
  return new Model(instance);
}
