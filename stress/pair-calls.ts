// The calls that pairs.ts makes two at a time, each with what it does to plain arrays.
import { type AsyncWaitOptions, type Device, kernel, record, type UVec } from 'uvec';
import * as all from 'uvec/ops';

const ops = { ...all };

type Vector = UVec<'uint32'>;
export type Model = number[][];

/** A whole vector, which follows its length, or a view. */
export interface Operand {
  readonly v: Vector;
  /** Both throw `RANGE` for a view that has been cut off. `set` begins at the first element. */
  get(model: Model): number[];
  set(model: Model, values: readonly number[]): void;
}

export interface Setting {
  /** The source and the target. They may be one vector, or overlap. */
  readonly x: Operand;
  readonly y: Operand;
  /** One of the two vectors, and its place in the model. */
  readonly whole: Vector;
  readonly at: number;
  readonly other: Vector;
  readonly value: number;
  readonly device: Device;
  readonly options: AsyncWaitOptions & { device: Device };
  /** The name of a call in its blocking or its async form. */
  form<Name extends string>(name: Name): Name;
  /** Disposes it when the pair has been judged. */
  own<T extends { dispose(): void }>(value: T): T;
}

export interface Call {
  start(): unknown;
  /** Gives the result, or throws the kind of the error, as a string. */
  apply(model: Model): unknown;
  /** Comes after both calls, and gives what to compare in the place of the result. */
  finish?(result: never, hasFailed: boolean): unknown;
}

/** What fills freed memory. */
export const MARKER = 0xcdcdcdcd;

const double = kernel({
  name: 'double',
  params: { x: { read: 'uint32' }, y: { overwrite: 'uint32' } },
  each(i, { x, y }) {
    y[i] = 2 * x[i];
  },
});

const accumulate = kernel({
  name: 'accumulate',
  params: { x: { read: 'uint32' }, y: { overwrite: 'uint32' } },
  each(i, { x, y }) {
    y[i] += x[i];
  },
});

export const PAIR_KERNELS = [double, accumulate];

function demand(holds: boolean, kind: string): void {
  if (!holds) throw kind;
}

const sorted = (values: number[]): number[] => values.toSorted((a, b) => a - b);

/** A call that sets all of `y` from `x`, which must be as long. */
function into({ x, y }: Setting, start: () => unknown, compute: (xs: number[]) => number[]): Call {
  return {
    start,
    apply(model) {
      const [xs, ys] = [x.get(model), y.get(model)];
      demand(xs.length === ys.length, 'LENGTH');
      y.set(model, compute(xs));
    },
    finish: () => undefined,
  };
}

/** An `each` kernel, with as many threads as `y` has elements now, or fewer. */
function launching(which: typeof double, element: (x: number, y: number) => number, isRecorded = false) {
  return ({ x, y, value, device, options, form, own }: Setting): Call => {
    const [args, threads] = [{ x: x.v, y: y.v }, Math.max(y.v.length - (value % 2), 1)];
    const graph = isRecorded ? own(record(device, () => which.launch(args, { threads }))) : undefined;
    return {
      start: () => (graph ? graph[form('run')](options) : which[form('launch')](args, { ...options, threads })),
      apply(model) {
        const [xs, ys] = [x.get(model), y.get(model)];
        y.set(
          model,
          ys.slice(0, threads).map((old, i) => element(xs[i], old) >>> 0),
        );
      },
    };
  };
}

const contentsOrError = (v: Vector): unknown => {
  try {
    return [...v.toTypedArray()];
  } catch (error) {
    if ((error as { code?: string }).code === 'ERR_UVEC_POISONED') return 'poisoned';
    throw error;
  }
};

export const CALLS: Record<string, (setting: Setting) => Call> = {
  fill: ({ y, value, options, form }) => ({
    start: () => y.v[form('fill')](value, options),
    apply: (model) => y.set(model, y.get(model).fill(value)),
  }),
  append: ({ whole, at, value, options, form }) => ({
    start: () => whole[form('append')]([value, value + 1], options),
    apply: (model) => model[at].push(value, value + 1) - 2,
  }),
  'append a vector': ({ x, whole, at, options, form }) => ({
    start: () => whole[form('append')](x.v, options),
    apply(model) {
      const xs = x.get(model);
      return model[at].push(...xs) - xs.length;
    },
  }),
  resize: ({ whole, at, value, options, form }) => ({
    start: () => whole[form('resize')](value, options),
    apply(model) {
      model[at] = Array.from({ length: value }, (_, i) => model[at][i] ?? 0);
    },
  }),
  swap: ({ whole, other, options, form }) => ({
    start: () => whole[form('swap')](other, options),
    apply: (model) => void model.reverse(),
  }),
  'read, and return the array': ({ x, options, form }) => ({
    start: () => x.v[form('read')]((xs) => xs, options),
    apply: (model) => x.get(model),
    finish: (xs?: Uint32Array) => xs && [...xs],
  }),
  overwrite({ y, value, options, form }) {
    let length = 0;
    const fill = (ys: Uint32Array): boolean => {
      const showsMarker = ys.includes(MARKER);
      ys.fill(value);
      return showsMarker;
    };
    return {
      start() {
        length = y.v.length;
        return y.v[form('overwrite')](fill, options);
      },
      apply(model) {
        y.set(model, y.get(model).slice(0, length).fill(value));
        return false;
      },
    };
  },
  copyFrom: (the) =>
    into(
      the,
      () => the.y.v[the.form('copyFrom')](the.x.v, the.options),
      (xs) => xs,
    ),
  sort: (the) => into(the, () => ops[the.form('sort')](the.x.v, { ...the.options, out: the.y.v }), sorted),
  scan: (the) =>
    into(
      the,
      () => ops[the.form('scan')](the.x.v, { ...the.options, out: the.y.v }),
      (xs) => xs.map((_, i) => xs.slice(0, i + 1).reduce((a, b) => a + b)),
    ),
  gather: (the) =>
    into(
      the,
      () => ops[the.form('gather')](the.x.v, the.x.v, { ...the.options, out: the.y.v }),
      (xs) => xs.map((index) => xs[index] ?? demand(false, 'RANGE')),
    ),
  select: ({ x, y, options, form }) => ({
    start: () => ops[form('select')](x.v, x.v, { ...options, out: y.v }),
    apply(model) {
      const [kept, ys] = [x.get(model).filter(Boolean), y.get(model)];
      demand(kept.length <= ys.length, 'LENGTH');
      y.set(model, kept);
    },
    finish: () => undefined,
  }),
  'launch that stores': launching(double, (x) => 2 * x),
  'launch that loads and stores': launching(accumulate, (x, y) => x + y),
  'graph with a launch': launching(double, (x) => 2 * x, true),
  'graph with a result'({ x, value, device, options, form, own }) {
    let result = x.v;
    const graph = own(
      record(device, () => {
        result = own(ops.sort(x.v));
      }),
    );
    if (value % 2 === 0) graph.run();
    const before = value % 2 === 0 ? contentsOrError(result) : x.v.length > 0 ? 'poisoned' : [];
    return {
      start: () => graph[form('run')](options),
      apply: (model) => sorted(x.get(model)),
      finish(_, hasFailed) {
        const now = contentsOrError(result);
        return hasFailed && String(now) === String(before) ? undefined : now;
      },
    };
  },
};
