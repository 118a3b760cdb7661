// The compiler by itself, with the verifier of its IR after every stage.
import { Compiled } from '../../dist/src/compiler/compiler.js';
import { verify } from '../../dist/src/compiler/ir/verify.js';
import { elementLayout, referenceLayout } from '../../dist/src/types/elements.js';
import { placeMembers } from '../../dist/src/types/layout.js';

/** Gives the result of a stage that yields. */
export function finished(work) {
  for (;;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

export function compiledOf(params, { each, helpers = {}, precision = 'float64' }) {
  const described = Object.entries(params).map(([name, type]) => {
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
  const texts = {
    each: String(each),
    helpers: new Map(Object.entries(helpers).map(([name, helper]) => [name, String(helper)])),
  };
  const callsOffset = offsets.at(-1);
  return Object.assign(new Compiled({ ...texts, parameters, callsOffset, precision }), {
    inspect: verify,
    callsOffset,
  });
}

/** The argument bytes of a launch, but for addresses. A vector is given by anything with a length. */
export function argumentBytes({ program, callsOffset }, args, threads) {
  const view = new DataView(new ArrayBuffer(callsOffset + 8));
  for (const { name, dtype, access, offset } of program.parameters) {
    if (access === 'value') elementLayout(dtype).write(view, offset, args[name]);
    else view.setBigUint64(offset + 8, BigInt(args[name].length), true);
  }
  view.setBigUint64(callsOffset, BigInt(threads), true);
  return view;
}
