// `precision: 'float32'`. It decides which operations are single from the declared types and the literals alone, and
// puts the roundings and the fused products into the program. No later stage knows of the precision.
import type { ElementType } from '../ir/ir.js';
import { type Block, type Node, numberOf, type Operation, type Program, unrefined } from './graph.js';

// Where a value may come from. A whole literal has none of these.
const DOUBLE = 1; // float64 storage
const SINGLE = 2; // a float of at most 32 bits, Math.fround, or a single operation
const WIDE = 4; // a 32-bit integer, a length, or the call's number
const SMALL = 8; // an integer of 8 or 16 bits, or a single that has been made whole
const FRACTION = 16;

const words = (text: string): Set<string> => new Set(text.split(' '));
const MAKES_FRACTIONS = words('/ sqrt call');
const IS_ROUNDED = words('+ - * / % sqrt call');
const ONLY_TAKES_SINGLES = words('< <= > >= min max');
const MAKES_WHOLE = words('floor ceil trunc round sign');
const ON_BITS = words('& | ^ << >> >>> imul');
const HAS_INDEX = words('load store atomic');
const JOINS_AN_INDEX = words('+ - * % phi refine toNumber asIndex');
const HAS_NO_ORIGIN = words('< <= > >= == === ! isNaN isFinite compare store result');

function originOfElement(element: ElementType): number {
  if (element.includes('float')) return element === 'float64' ? DOUBLE : SINGLE;
  return /32|64/.test(element) ? WIDE : SMALL;
}

/** The inputs that a node's value may be made of. What a local array keeps under `undefined` or a boolean does not count. */
function sourcesOf({ op, inputs }: Node): Node[] {
  if (op === 'refine') return [inputs[0]];
  if (op !== 'select') return inputs;
  const isDefault = inputs[0].inputs[0] === inputs[2]; // as `value ?? 0` is lowered
  const key = inputs[0].op === '===' && inputs[0].inputs[1];
  return inputs.slice(key && key.op === 'constant' && typeof key.value !== 'number' && !isDefault ? 2 : 1);
}

/** The terms and factors of all indices. */
function partsOfIndices(nodes: readonly Node[]): Set<Node> {
  const parts = new Set(nodes.flatMap(({ op, inputs }) => (HAS_INDEX.has(op) ? inputs[1] : [])));
  for (const { op, inputs } of parts) if (JOINS_AN_INDEX.has(op)) for (const input of inputs) parts.add(input);
  return parts;
}

class Origins {
  readonly #inIndices: ReadonlySet<Node>;
  readonly #origins = new Map<Node, number>();
  readonly #users: ReadonlyMap<Node, Node[]>;
  readonly of = (node: Node): number => this.#origins.get(node) ?? 0;

  constructor(nodes: readonly Node[], users: ReadonlyMap<Node, Node[]>) {
    this.#users = users;
    this.#inIndices = partsOfIndices(nodes);
    // Each kind depends only on itself and on those before it, so the order of the nodes makes no difference.
    for (const kinds of [DOUBLE, SINGLE, WIDE, SINGLE | SMALL | FRACTION]) {
      const pending = new Set(nodes);
      for (const node of pending) {
        pending.delete(node);
        const origin = this.of(node) | (this.#compute(node, (kinds & SMALL) !== 0) & kinds);
        if (origin === this.of(node)) continue;
        this.#origins.set(node, origin);
        for (const user of users.get(node) ?? []) pending.add(user);
      }
    }
  }

  /** Whether an operation on these inputs is single. */
  areSingle(inputs: readonly Node[], makesFraction = false): boolean {
    const origins = inputs.map(this.of);
    const all = origins.reduce((a, b) => a | b, 0);
    if (all & (DOUBLE | SINGLE)) return !(all & DOUBLE);
    const hasSmall = origins.some((origin) => (origin & (SMALL | WIDE)) === SMALL);
    return hasSmall && ((all & FRACTION) !== 0 || (makesFraction && !(all & WIDE)));
  }

  /** Powers and parts of an index are meant to be whole, and so is a quotient of which only the whole part is used. */
  makesFraction(node: Node): boolean {
    if (this.#inIndices.has(node) || (node.op === 'call' && node.name === 'pow')) return false;
    const isCut = ({ op }: Node): boolean => op === 'floor' || op === 'trunc' || ON_BITS.has(op);
    return MAKES_FRACTIONS.has(node.op) && !(node.op === '/' && this.#users.get(node)?.every(isCut));
  }

  #compute(node: Node, isLastKind: boolean): number {
    const { op, inputs } = node;
    if (node.array || node.isBig || HAS_NO_ORIGIN.has(op)) return 0;
    if (op === 'constant') return typeof node.value === 'number' && Math.abs(node.value % 1) > 0 ? FRACTION : 0;
    if (op === 'argument') return node.isLiteral ? FRACTION : originOfElement(node.element);
    const table = op === 'load' && inputs[0];
    if (table && table.op === 'table')
      return table.values.some((value) => Math.abs(Number(value) % 1) > 0) ? FRACTION : 0;
    if (op === 'load') return originOfElement(inputs[0].array?.element as ElementType);
    if (op === 'index' || op === 'length' || op === 'atomic' || op === 'fromBig' || op === 'asIndex') return WIDE;
    if (op === 'random') return FRACTION;
    if (op === 'fround' || op === 'normal' || op.startsWith('from')) return SINGLE;
    if (op === 'toFloat16' || op === 'toBfloat16' || op === 'clz32') return SMALL;
    const all = sourcesOf(node).reduce((origin, source) => origin | this.of(source), 0);
    if (ON_BITS.has(op) || MAKES_WHOLE.has(op)) {
      const whole = all & (WIDE | SMALL) & (all & SINGLE ? SMALL : ~0);
      return all & DOUBLE ? (ON_BITS.has(op) ? WIDE : DOUBLE) : whole | (all & SINGLE ? SMALL : 0);
    }
    if (!IS_ROUNDED.has(op)) return all & DOUBLE ? DOUBLE : all;
    if (all & DOUBLE) return DOUBLE;
    if (all & SINGLE || (isLastKind && this.areSingle(inputs, this.makesFraction(node)))) return SINGLE;
    return this.makesFraction(node) ? all | FRACTION : all;
  }
}

const COMPARES = words('< <= > >= == ===');
const KEEPS_SINGLES = words('negate abs min max select phi refine toNumber');
const KEEPS_NUMBERS = new Set([...KEEPS_SINGLES, ...IS_ROUNDED]);

/** Whether a value comes from such leaves alone, by those operations. */
function isMadeOf(value: Node, operations: ReadonlySet<string>, isLeaf: (node: Node) => boolean): boolean {
  const parts = new Set([value]);
  for (const part of parts) {
    if (operations.has(part.op)) for (const source of sourcesOf(part)) parts.add(source);
    else if (!isLeaf(part)) return false;
  }
  return true;
}

/**
 * For a `map` that computes in doubles by default. A number that is compared with a single element is rounded as that was
 * when it was stored, as in NumPy and PyTorch. Otherwise `price < 19.99` would hold for a price of 19.99.
 */
export function roundComparedNumbers({ blocks }: Program): void {
  const isSingle = (node: Node): boolean =>
    isMadeOf(
      node,
      KEEPS_SINGLES,
      (leaf) => leaf.op === 'argument' && !leaf.isLiteral && originOfElement(leaf.element) === SINGLE,
    );
  const isNumber = (node: Node): boolean =>
    isMadeOf(node, KEEPS_NUMBERS, (leaf) =>
      leaf.op === 'argument' ? leaf.isLiteral === true : leaf.op === 'constant' && typeof leaf.value === 'number',
    );
  const first = blocks[0].nodes;
  for (const [node, block] of blocks.flatMap((each) => each.nodes.map((own) => [own, each] as const))) {
    if (!COMPARES.has(node.op) && node.op !== 'refine') continue;
    const given = node.inputs.map(numberOf);
    const at = given.findIndex((each, side) => isNumber(each) && isSingle(given[1 - side]));
    if (at < 0) continue;
    if (node.op === 'refine') {
      node.isSingle = true;
      continue;
    }
    const number = given[at];
    if (number.op !== 'constant' && number.op !== 'argument') {
      node.inputs[at] = { op: 'fround', inputs: [node.inputs[at]], depth: block.depth };
      block.nodes.splice(block.nodes.indexOf(node), 0, node.inputs[at]);
      continue;
    }
    node.inputs[at] =
      number.op === 'constant'
        ? { op: 'constant', value: Math.fround(Number(number.value)), inputs: [], depth: 0 }
        : { op: 'fround', inputs: [number], depth: 0 };
    first.splice(number.op === 'constant' ? 0 : first.indexOf(number) + 1, 0, node.inputs[at]);
  }
}

/** It changes the nodes that it is given. `unfused` are the sums whose product must be rounded by itself. */
export function roundToSingles(
  { blocks }: Program,
  users: ReadonlyMap<Node, Node[]>,
  unfused: ReadonlySet<Node>,
): void {
  const origins = new Origins(
    blocks.flatMap(({ nodes }) => nodes),
    users,
  );
  const [constants, roundedArguments]: Node[][] = [[], []];

  function roundedConstant(node: Node): Node {
    if (node.op !== 'constant' || typeof node.value !== 'number') return node;
    return constants[constants.push({ op: 'constant', value: Math.fround(node.value), inputs: [], depth: 0 }) - 1];
  }

  function rewrite(node: Node, block: Block): void {
    const { op, inputs } = node;
    const add = (operation: Operation, input: Node): Node =>
      block.nodes[block.nodes.push({ ...operation, inputs: [input], depth: block.depth }) - 1];
    const become = (operator: 'fma' | 'rsqrt', operands: Node[]): Node =>
      Object.assign(node, { op: operator, inputs: operands });
    if (op === 'phi' || op === 'select' || op === '==' || op === '===') {
      // A literal that meets a single is one too. A whole one may be meant for exact arithmetic.
      if (!origins.areSingle(sourcesOf(node)) || !sourcesOf(node).some((source) => origins.of(source) & SINGLE)) return;
      for (const [at, input] of inputs.entries()) {
        if (input.op === 'constant' && !Number.isSafeInteger(input.value)) inputs[at] = roundedConstant(input);
        const given = unrefined(input);
        if (given.op === 'argument' && given.isLiteral && !(op === 'select' && at === 0))
          inputs[at] = roundedArguments[roundedArguments.push({ op: 'fround', inputs: [given], depth: 0 }) - 1];
      }
      return;
    }
    if (op === 'refine' || op === 'normal') node.isSingle = op === 'normal' || origins.areSingle(inputs);
    if (!(IS_ROUNDED.has(op) || ONLY_TAKES_SINGLES.has(op)) || !origins.areSingle(inputs, origins.makesFraction(node)))
      return;
    const isOwn = (input: Node, wanted: Node['op']): boolean =>
      input.op === wanted && input.isSingle === true && users.get(input)?.length === 1;
    const side = (op === '+' || op === '-') && !unfused.has(node) ? inputs.findIndex((input) => isOwn(input, '*')) : -1;
    const first = numberOf(inputs[0]);
    const isInverseRoot = op === '/' && first.op === 'constant' && first.value === 1 && isOwn(inputs[1], 'sqrt');
    for (const [at, input] of inputs.entries())
      if (!input.isSingle || input.op === 'refine') inputs[at] = add({ op: 'fround' }, input);
    node.isSingle = IS_ROUNDED.has(op);
    if (isInverseRoot) become('rsqrt', inputs[1].inputs);
    if (side < 0) return;
    const [[a, b], c] = [inputs[side].inputs, inputs[1 - side]];
    const negatedAt = (at: number, input: Node): Node =>
      op === '-' && side === at ? add({ op: 'negate' }, input) : input;
    become('fma', [negatedAt(1, a), b, negatedAt(0, c)]);
  }

  for (const block of blocks) {
    for (const node of block.nodes.splice(0)) {
      rewrite(node, block);
      block.nodes.push(node);
    }
  }
  blocks[0].nodes = constants.concat(blocks[0].nodes);
  // A rounded argument stands right after the argument, ahead of all that use it.
  for (const rounded of roundedArguments)
    blocks[0].nodes.splice(blocks[0].nodes.indexOf(rounded.inputs[0]) + 1, 0, rounded);
}
