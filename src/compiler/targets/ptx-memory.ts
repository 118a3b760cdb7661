// The PTX of the instructions that touch memory, or that threads take part in together.
import { isFloat, type Memory, sizeOf, type Type, type Value } from '../ir/ir.js';
import { BITS, literal, type Registers, SIGNED } from './ptx-instructions.js';

export interface Writer extends Registers {
  add(instruction: string, guard?: string): void;
  /** Adds an instruction, and gives the new register with its result. */
  compute(type: Type, opcode: string, ...operands: (string | number)[]): string;
  /** Gives the register with the address of element 0. */
  locate(memory: Memory): string;
  /** Gives new registers for the elements of a pack. */
  packOf(load: Value, count: number): string[];
}

const spaceOf = ({ space }: Memory): string => ({ private: 'shared', constant: 'global' })[space as string] ?? space;

function atomicOf(name: string, type: Type): string {
  if (name === 'add') return `add.${isFloat(type) ? type : `u${type.slice(1)}`}`;
  if (/min|max/.test(name)) return `${name.slice(-3)}.${name[0] === 'u' ? 'u' : 's'}${type.slice(1)}`;
  return `${{ exchange: 'exch', compareExchange: 'cas' }[name] ?? name}.${BITS[type]}`;
}

/** A load, a store or an update. ir/atomics.ts has the names of updates. What `isStreamed` leaves the cache first. */
export function writeAccess(out: Writer, value: Value, memory: Memory, isStreamed: boolean): void {
  const { op, type, name = '', inputs } = value;
  const [space, { stored }, [index, guard, ...operands]] = [spaceOf(memory), memory, inputs];
  const scaled = out.compute(
    'i64',
    index.type === 'i32' ? 'mul.wide.s32' : 'mul.lo.s64',
    out.of(index),
    sizeOf(stored),
  );
  let start = out.compute('i64', 'add.s64', out.locate(memory), scaled);
  let offset = (value.number as number) * sizeOf(stored);
  if (op === 'update' && sizeOf(stored) < 4) {
    const exact = out.compute('i64', 'add.s64', start, offset);
    if (name === 'position') {
      const inWord = out.compute('i32', 'and.b32', out.compute('i32', 'cvt.s32.s64', exact), 3);
      out.add(`shl.b32 ${out.of(value)}, ${inWord}, 3`);
      return;
    }
    [start, offset] = [out.compute('i64', 'and.b64', exact, -4), 0];
  }
  const hint = space === 'global' && (memory.isStreamed ?? isStreamed) ? '.cs' : '';
  const address = `[${start}+${offset}]`;
  const when = guard.op === 'constant' ? undefined : out.of(guard);
  const given = operands.map((each) => out.compute(each.type, `mov.${SIGNED[each.type]}`, out.of(each)));
  const count = op !== 'update' && name ? Number(name[1]) : 1;
  const results = op === 'store' ? [] : count > 1 ? out.packOf(value, count) : [out.of(value)];
  const [form, listed] = [
    `${space}${hint}${count > 1 ? `.v${count}` : ''}.${name.endsWith('words') ? 's32' : stored}`,
    op === 'load' ? results : given,
  ];
  const registers = count > 1 ? `{${listed}}` : listed[0];
  for (const result of when ? results : []) out.add(`mov.${SIGNED[type]} ${result}, ${literal(type, NaN)}`);
  if (op === 'load') out.add(`ld.${form} ${registers}, ${address}`, when);
  else if (op === 'store') out.add(`st.${form} ${address}, ${registers}`, when);
  else if (name === 'read') out.add(`ld.volatile.${space}.${BITS[type]} ${out.of(value)}, ${address}`, when);
  else out.add(`atom.${space}.${atomicOf(name, type)} ${out.of(value)}, ${address}, ${given.join(', ')}`, when);
}

export function writeCollective(out: Writer, value: Value): void {
  const { op, type, name, inputs } = value;
  const [mask, given, lane] = inputs.map(out.of);
  // This form of a block's barrier does not need the threads of a warp to come to it together.
  if (op === 'barrier') out.add(mask ? `bar.warp.sync ${mask}` : 'barrier.sync 0');
  else if (op === 'activeLanes') out.add(`activemask.b32 ${out.of(value)}`);
  else if (op === 'ballot')
    out.add(`vote.sync.ballot.b32 ${out.of(value)}, ${out.compute('bool', 'mov.pred', given)}, ${mask}`);
  else {
    const shuffle = (word: string): string =>
      out.compute('i32', `shfl.sync.${name}.b32`, word, lane, name === 'up' ? 0 : 31, mask);
    const own = out.compute(type, `mov.${SIGNED[type]}`, given);
    if (type.endsWith('32')) {
      out.add(`mov.b32 ${out.of(value)}, ${shuffle(out.compute('i32', 'mov.b32', own))}`);
      return;
    }
    const halves = [out.fresh('i32'), out.fresh('i32')];
    out.add(`mov.b64 {${halves}}, ${own}`);
    out.add(`mov.b64 ${out.of(value)}, {${halves.map(shuffle)}}`);
  }
}
