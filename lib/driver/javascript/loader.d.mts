// The types of the module beside this file, which loads a model that modelc compiled.

/** Dense and row-major. */
export interface Tensor<Data> {
  data: Data;
  shape: number[];
}

/** The shape may be left out if at most one axis is dynamic. */
export type Input<Data> = Data | { data: Data; shape?: readonly number[] };

export interface Inputs {
  "@INPUTS@": never;
}

export interface Outputs {
  "@OUTPUTS@": never;
}

export interface States {
  "@STATES@": never;
}

export interface Port {
  name: string;
  /** NumPy's name, or "string". */
  dtype: string;
  /** A dynamic extent is its name or formula. */
  shape: (number | string)[];
  /** Of a classifier's columns. */
  labels?: string[] | number[];
}

/** It has a memory and states of its own, and runs on the calling thread. */
export interface Model {
  readonly inputs: Port[];
  readonly outputs: Port[];
  readonly states: Port[];
  readonly metadata: Record<string, string>;
  /** The outputs are copies, which later runs leave alone. `seed` is for random operators. */
  run(inputs: Inputs, options?: { seed?: number | bigint }): Outputs;

  /** How many positions the states that grow hold. */
  readonly stateLength: number;
  resetState(): void;
  truncateState(length: number): void;
  getState<Name extends keyof States>(name: Name): Tensor<States[Name]>;
  setState<Name extends keyof States>(name: Name, value: Input<States[Name]>): void;
}

/** What the model reports. An argument of the wrong kind is a TypeError instead. */
export class ModelError extends Error {
  /** A ModelcStatus of the C API. */
  readonly status: number;
}

/** In Node, a string may be a path. */
export type Source = URL | string | Response | Blob | BufferSource;

/** By default the .wasm file, and any weights file, lie beside this module. */
export function load(
  module?: Source | WebAssembly.Module | Promise<Source | WebAssembly.Module>,
  weights?: Source | Promise<Source>,
): Promise<Model>;
