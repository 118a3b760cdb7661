// The compiler by itself, with the verifier of its IR after every stage.
import { Compiled, Functions } from '../../dist/src/compiler/compiler.js';
import { verify } from '../../dist/src/compiler/ir/verify.js';
import { UsesReader } from '../../dist/src/kernel/uses.js';
import { elementLayout, referenceLayout } from '../../dist/src/types/elements.js';
import { placeMembers } from '../../dist/src/types/layout.js';

export { finished } from '../../dist/src/compiler/ir/ir.js';

export function compiledOf(params, { each, helpers = {}, uses, precision = 'float64' }) {
  const reader = new UsesReader();
  const named = new Map(Object.entries(helpers).map(([name, helper]) => [name, reader.value(helper, name)]));
  const functions = new Functions(reader.function(each, 'each', uses), named);
  const sizes = Array.from({ length: functions.rank - 1 }, (_, at) => [`size ${at + 1}`, 'uint32']);
  const described = [...Object.entries(params), ...sizes].map(([name, type]) => {
    const [mode, dtype] = typeof type === 'string' || 'kind' in type ? ['value', type] : Object.entries(type)[0];
    const layout = mode === 'value' ? elementLayout(dtype) : referenceLayout('span', dtype);
    return { name, dtype, access: mode === 'overwrite' ? 'write' : mode, layout };
  });
  const { offsets } = placeMembers([...described.map(({ layout }) => layout), elementLayout('uint64')]);
  const parameters = described.map(({ layout: { size, alignment }, ...rest }, at) => ({
    ...rest,
    size,
    alignment,
    offset: offsets[at],
  }));
  const callsOffset = offsets.at(-1);
  return Object.assign(new Compiled({ functions, parameters, callsOffset, precision }), {
    inspect: verify,
    callsOffset,
  });
}

export const callsOf = (threads) => [threads].flat().reduce((a, b) => a * b);

/** The argument bytes of a launch, but for addresses. A vector is anything with a length, and records are a typed array. */
export function argumentBytes({ program, callsOffset }, args, threads) {
  const view = new DataView(new ArrayBuffer(callsOffset + 8));
  for (const { name, dtype, access, offset } of program.parameters) {
    if (access === 'value') elementLayout(dtype).write(view, offset, args[name] ?? threads[name.slice(-1)]);
    else
      view.setBigUint64(offset + 8, BigInt(dtype.size ? args[name].byteLength / dtype.size : args[name].length), true);
  }
  view.setBigUint64(callsOffset, BigInt(callsOf(threads)), true);
  return view;
}

export const variantOf = (compiled, args, threads, target = 'cpu', overlap = 'none') =>
  compiled.variants.of(argumentBytes(compiled, args, threads), overlap, target);
