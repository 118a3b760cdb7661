// Refuses a kernel that mixes up the bits of 16-bit floats with their values, which would give a plausible wrong result.
// It follows each value through variables and local arrays. What a bit operator gives may be used as either.

import { type Location, refuse } from '../refusal.js';
import { arraysOf, type Node, type Program } from './graph.js';

const FORMATS = [
  { name: 'float16', from: 'fromFloat16', to: 'toFloat16', leastNormal: 0x400 },
  { name: 'bfloat16', from: 'fromBfloat16', to: 'toBfloat16', leastNormal: 0x80 },
] as const;
type Format = (typeof FORMATS)[number];

/** The values that may be an `element` of a format, its bits from any source, or a `number` that is not meant as its bits. */
type Flows = Record<'element' | 'bits' | 'number', ReadonlySet<Node>>;

const BIT_OPERATORS = new Set(['&', '|', '^', '<<', '>>', '>>>']);
const EQUALITIES = new Set(['==', '===', '!']);

/** The inputs that a node may give unchanged, if it computes nothing. A local array stands for all its elements. */
function copiedBy({ op, inputs }: Node): Node[] | undefined {
  if (op === 'phi') return inputs;
  if (op === 'select') return inputs.slice(1);
  const isLocalLoad = op === 'load' && inputs[0].op === 'local';
  return op === 'refine' || op === 'toNumber' || isLocalLoad ? [inputs[0]] : undefined;
}

/** The element types of the vectors, or of the other array, that an access may go to. */
const typesAt = ({ inputs }: Node): unknown[] => arraysOf(inputs[0]).map(({ array }) => array?.dtype ?? array?.element);

const isVectorAccess = ({ op, inputs }: Node, access: 'load' | 'store'): boolean =>
  op === access && inputs[0].array?.space === 'global';

/** Whether a node makes a number that would be a mistake in a vector of that format. Integers of 16 bits may be bits. */
function makesNumber(node: Node, { leastNormal }: Format): boolean {
  if (node.array || copiedBy(node) || BIT_OPERATORS.has(node.op) || FORMATS.some(({ to }) => to === node.op))
    return false;
  if (node.op === 'argument' || node.op === 'load')
    return !/int16/.test(node.op === 'argument' ? node.element : String(node.inputs[0].array?.element));
  if (node.op !== 'constant') return true;
  // A constant such as 1 would be the bits of a subnormal, and is far more likely to be meant as a value.
  const bits = Number(node.value ?? 0);
  return !Object.is(bits, 0) && !(Number.isInteger(bits) && bits >= leastNormal && bits <= 0xffff);
}

function flowsOf(nodes: readonly Node[]): Flows[] {
  const copies = new Map<Node, Node[]>();
  const link = (from: Node, to: Node): unknown => copies.get(from)?.push(to) ?? copies.set(from, [to]);
  for (const node of nodes) {
    for (const input of copiedBy(node) ?? []) link(input, node);
    if (node.op === 'store' && node.inputs[0].op === 'local') link(node.inputs[2], node.inputs[0]);
  }
  const spread = (isSource: (node: Node) => boolean): Set<Node> => {
    const reached = new Set(nodes.filter(isSource));
    for (const node of reached) for (const copy of copies.get(node) ?? []) reached.add(copy);
    return reached;
  };
  return FORMATS.map((format) => {
    const element = spread((node) => isVectorAccess(node, 'load') && typesAt(node).includes(format.name));
    const bits = spread((node) => element.has(node) || node.op === format.to);
    return { element, bits, number: spread((node) => makesNumber(node, format)) };
  });
}

/** The inputs that a node takes as numbers. An index may be bits, as in a lookup table. */
function operandsOf(node: Node, { from }: Format): Node[] {
  const { op, inputs } = node;
  if (op === 'atomic') return node.name === 'add' || node.name === 'sub' ? inputs.slice(2) : [];
  const takesBits = [from, 'load', 'store', 'asIndex'].includes(op) || BIT_OPERATORS.has(op) || EQUALITIES.has(op);
  return takesBits || copiedBy(node) ? [] : inputs;
}

function checkStore(node: Node, format: Format, { element, bits, number }: Flows): void {
  const [at, value, { name, from, to }] = [node.at as Location, node.inputs[2], format];
  for (const dtype of typesAt(node)) {
    const target = FORMATS.find((each) => each.name === dtype);
    if (dtype === name && number.has(value))
      refuse(
        at,
        `this stores a number in a vector of ${name}, whose elements are bits`,
        `Store ${to}(value), from the third parameter of each. If it is bits already, write value & 0xffff`,
      );
    if (dtype !== name && (target ? bits : element).has(value) && String(dtype).includes('float'))
      refuse(
        at,
        `this stores the bits of a ${name} in a vector of ${dtype}`,
        `Store ${target ? `${target.to}(${from}(bits))` : `${from}(bits)`}, from the third parameter of each`,
      );
  }
}

export function checkHalves(program: Program): void {
  const nodes = program.blocks.flatMap((block) => block.nodes);
  const isUsed = ({ name, to }: Format): boolean => nodes.some(({ op, array }) => op === to || array?.dtype === name);
  if (!FORMATS.some(isUsed)) return;
  const flows = flowsOf(nodes);
  for (const node of nodes) {
    for (const [which, format] of FORMATS.entries()) {
      const { name, from, to } = format;
      if (isVectorAccess(node, 'store')) checkStore(node, format, flows[which]);
      if (operandsOf(node, format).some((input) => flows[which].bits.has(input)))
        refuse(
          node.at as Location,
          `this takes the bits of a ${name} for its value`,
          `Compute with ${from}(bits), and store a ${name} as ${to}(value). Both are in the third parameter of each, and ` +
            'uvec exports them for helpers. To compute with the bits themselves, write (bits | 0)',
        );
    }
  }
}
