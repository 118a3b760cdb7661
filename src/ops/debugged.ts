// The function of a `map` with `debugger` or `console.log` in it runs as itself on the CPU and the emulator.

import type { jobs } from '../compiler/compiler.js';
import { BUILT_INS } from '../kernel/built-ins.js';
import { arrayOn } from '../kernel/cpu.js';
import { WRITE } from '../lease/claim.js';
import type { Locate } from '../run/plan.js';
import { countOf } from '../types/counting.js';
import { elementLayout } from '../types/elements.js';
import { Region } from '../vector/region.js';
import { unaudited } from '../wait/blocking-audit.js';
import type { Formula, Shape } from './operands.js';

export interface Stages {
  readonly device: number;
  temporary(shape: Shape, layout: ReturnType<typeof elementLayout>): jobs.Elements;
  map(shape: Shape, target: jobs.Elements, source: jobs.Values): void;
  addCall(fn: (locate: Locate) => void): void;
}

/** It has the inputs written out in scratch memory, and gives the function's results. `index` numbers the places. */
export function callItself(
  plan: Stages,
  shape: Shape,
  formula: Formula,
  inputs: readonly jobs.Values[],
  index: jobs.Numbering,
): jobs.Values {
  const [{ fn, names, itself }, { device }] = [formula, plan];
  const held = (dtype: string): jobs.Elements =>
    plan.temporary(shape, elementLayout(dtype.endsWith('int64') ? dtype : 'float64'));
  const columns = inputs.map((input) => {
    const column = held(input.dtype);
    plan.map(shape, column, input);
    return column;
  });
  const results = fn.givesBigints ? plan.temporary(shape, elementLayout(fn.dtype)) : held('float64');
  const indexAt = (place: number): number =>
    shape.reduce(
      (sum, size, axis) => sum + (Math.floor(place / countOf(shape.slice(axis + 1))) % size) * index.strides[axis],
      0,
    );
  if (countOf(shape) === 0) return { kind: 'conversion', dtype: fn.dtype, inputs: [results] };
  plan.addCall((locate) => {
    const [out, ...arrays] = [results, ...columns].map(({ part, dtype }) => {
      const range = { ...locate(part), mode: WRITE } as const;
      return arrayOn(
        device,
        new Region(range.storage, elementLayout(dtype), range.begin, range.end, true),
        range,
      ) as unknown as unknown[];
    });
    const isNarrow = fn.givesBigints && !fn.dtype.endsWith('int64');
    for (let place = 0; place < out.length; place++) {
      const elements = Object.fromEntries(names.map((name, at) => [name, arrays[at][place]]));
      const result = unaudited(() => (itself as (...args: unknown[]) => unknown)(elements, BUILT_INS, indexAt(place)));
      out[place] = isNarrow ? Number(BigInt.asIntN(32, result as bigint)) : fn.givesBigints ? result : Number(result);
    }
  });
  return { kind: 'conversion', dtype: fn.dtype, inputs: [results] };
}
