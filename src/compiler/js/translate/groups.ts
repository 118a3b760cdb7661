// The threads that share the nested loops of one call: lanes of a warp or a whole block on a GPU, and a batch on the CPU.
//
// All of them go through the call's own statements, with the same values, so they reach each barrier together. Only the
// first, the leader, touches memory that may be written there, and it tells the others what they need of that.
import type { Builder } from '../../ir/builder.js';
import { type Memory, storedOf, typeOfStored, type Value } from '../../ir/ir.js';
import { WARP } from '../../limits.js';
import { arraysOf, isAccess, type Node, nodesOf, type Program } from '../graph.js';

export type Joining = 'add' | 'min' | 'max' | 'or';

export interface Group {
  readonly lane: Value;
  readonly stride: Value;
  readonly isLeader: Value;
  /** Whether a plain load or store outside the nested loops is made once anyway. */
  readonly isInStep: boolean;
  barrier(): void;
  /** All threads get the same result, in the same order in every run. */
  join(name: Joining, value: Value): Value;
  /** Gives all threads the leader's value. */
  broadcast(value: Value): Value;
  clear(array: Memory): void;
}

export function batchAsGroup(code: Builder): Group {
  const lane = code.make('thread', 'i32', []);
  const across = (name: string, value: Value): Value => code.effect('across', [value], { name }, value.type);
  return {
    lane,
    stride: code.make('lanes', 'i32', []),
    isLeader: code.applyTo('eq', lane, 0),
    isInStep: true,
    barrier: () => void code.effect('barrier', []),
    join: across,
    broadcast: (value) => across('first', value),
    clear: (memory) => void code.effect('clear', [], { memory }),
  };
}

export class GpuGroup implements Group {
  readonly lane: Value;
  readonly stride: Value;
  readonly isLeader: Value;
  readonly isInStep = false;
  readonly #code: Builder;
  readonly #size: number;
  /** The group's lanes in this thread's warp, and the first of them. */
  readonly #mask: Value;
  readonly #firstLane: Value;
  readonly #slotsAt: number;
  readonly #slots = new Map<string, Memory>();

  /** `size` is a power of two. A block passes values through shared memory, from `slotsAt` on. */
  constructor(code: Builder, size: number, slotsAt: number) {
    const [thread, inWarp] = [code.make('thread', 'i32', []), Math.min(size, WARP)];
    this.lane = code.applyTo('and', thread, size - 1);
    this.stride = code.constant('i32', size);
    this.isLeader = code.applyTo('eq', this.lane, 0);
    this.#code = code;
    this.#size = size;
    this.#firstLane = code.applyTo('and', thread, WARP - inWarp);
    this.#mask = code.apply('shl', code.constant('i32', 2 ** inWarp - 1), this.#firstLane);
    this.#slotsAt = slotsAt;
  }

  barrier(): void {
    this.#code.effect('barrier', this.#size > WARP ? [] : [this.#mask]);
  }

  join(name: Joining, value: Value): Value {
    const [code, warps] = [this.#code, this.#size / WARP];
    const inWarp = this.#butterfly(name, value, Math.min(this.#size, WARP));
    if (warps <= 1) return inWarp;
    const isFirst = code.applyTo('eq', code.applyTo('and', this.lane, WARP - 1), 0);
    const [own, other] = [code.applyTo('ushr', this.lane, 5), code.applyTo('and', this.lane, warps - 1)];
    return this.#butterfly(name, this.#exchange(inWarp, isFirst, own, other), warps);
  }

  broadcast(value: Value): Value {
    const zero = this.#code.constant('i32', 0);
    if (this.#size > WARP) return this.#exchange(value, this.isLeader, zero, zero);
    return this.#code.effect('shuffle', [this.#mask, value, this.#firstLane], { name: 'idx' }, value.type);
  }

  clear(array: Memory): void {
    const code = this.#code;
    this.barrier();
    code.count([this.lane, code.constant('i32', array.length as number), this.stride], (index) => {
      const zero = code.constant(typeOfStored(array.stored), 0);
      code.access('store', array, [index, code.true, zero]);
      return [];
    });
    this.barrier();
  }

  #butterfly(name: Joining, value: Value, lanes: number): Value {
    const code = this.#code;
    let joined = value;
    for (let distance = lanes / 2; distance >= 1; distance /= 2) {
      const inputs = [this.#mask, joined, code.constant('i32', distance)];
      joined = code.apply(name, joined, code.effect('shuffle', inputs, { name: 'bfly' }, value.type));
    }
    return joined;
  }

  /** The first barrier keeps a fast warp from overwriting what a slow one has still to read. */
  #exchange(value: Value, isWriter: Value, own: Value, other: Value): Value {
    const [code, stored] = [this.#code, storedOf(value.type)];
    const slots = this.#slots.get(stored) ?? {
      space: 'shared',
      stored,
      place: this.#slotsAt,
      length: this.#size / WARP,
    };
    this.#slots.set(stored, slots);
    this.barrier();
    code.access('store', slots, [own, isWriter, value]);
    this.barrier();
    return code.access('load', slots, [other, code.true]);
  }
}

/** Which nodes of a program need what from its group. */
export class GroupNeeds {
  /** The barriers that order anything. */
  readonly barriers = new Set<Node>();
  /** The accesses outside the nested loops to memory that may be written. */
  readonly ofLeader = new Set<Node>();
  /** What decides a branch, or is used in a nested loop. */
  readonly ofAll = new Set<Node>();

  /** With `mayReadsChange`, a vector that is only read may be written through another parameter. */
  constructor(program: Program, mayReadsChange: boolean) {
    const nodes = nodesOf(program);
    const isShared = ({ array }: Node): boolean =>
      Boolean(array?.isShared || (array?.space === 'global' && (array.writable || mayReadsChange)));
    const touches = (node: Node): boolean => isAccess(node) && arraysOf(node.inputs[0]).some(isShared);
    for (const node of nodes) {
      if (node.isNested) this.ofAll.add(node);
      else if (touches(node)) this.ofLeader.add(node);
    }
    for (const { exit } of program.blocks) if (exit.kind === 'branch') this.ofAll.add(exit.condition);
    for (const { inputs } of this.ofAll) for (const input of inputs) this.ofAll.add(input);

    let [before, hasTouched]: [Node | undefined, boolean] = [undefined, false];
    for (const node of nodes) {
      hasTouched ||= touches(node);
      if (node.op !== 'barrier') continue;
      if (before && hasTouched) this.barriers.add(node);
      if (before && hasTouched && this.ofLeader.size > 0) this.barriers.add(before);
      [before, hasTouched] = [before ? undefined : node, false];
    }
  }
}
