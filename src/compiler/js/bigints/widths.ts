// Decides how many words of 64 bits each bigint needs: those that hold its range, or fewer if only its low bits are used.
// It refuses one that needs more than a sign and 128 bits. That depends on no launch, so it is done once.
import { finished } from '../../ir/ir.js';
import { type Location, refuse } from '../../refusal.js';
import { type BigRange, type Node, nodesOf, type Program } from '../graph.js';
import { NO_ASSUMPTIONS } from '../infer/assumptions.js';
import { infer } from '../infer/infer.js';
import { bitsOf, rangesOf } from './ranges.js';

const MOST_BITS = 128;
const MOST_WORDS = 3;

export const wordsOf = (range: BigRange): number =>
  Math.max(Math.ceil((bitsOf(range) + Number(range[0] < 0n)) / 64), 1);

/** How many words of each input a node needs, to give so many of its own. */
function demandsOf(node: Node, words: number, rangeOf: (node: Node) => BigRange): number[] {
  const { op, inputs } = node;
  if (op === 'store' || op === 'atomic' || op === 'result') return inputs.map(() => 1);
  if (op === 'refine') return [words, 0];
  if (op === 'phi' || op === 'select') return inputs.map(() => words);
  if (node.op !== 'big' || node.name === '/' || node.name === '%') return inputs.map(() => Infinity);
  if (node.name !== '<<' && node.name !== '>>') return [words, words];
  const [min, max] = rangeOf(inputs[1]);
  return [words + Math.ceil(Math.max(Number(node.name === '>>' ? max : -min), 0) / 64), Infinity];
}

/** It gives each bigint its `width`. */
export function measureBigints(program: Program): void {
  const nodes = nodesOf(program);
  if (!nodes.some(({ isBig }) => isBig)) return;
  // The second round knows the bounds of numbers that come from bigints.
  const isMixed =
    nodes.some(({ op }) => op === 'fromBig') && nodes.some((each) => each.op === 'big' && each.name === 'from');
  for (let round = isMixed ? 0 : 1; round < 2; round++) {
    const ranges = rangesOf(program, finished(infer(program, NO_ASSUMPTIONS)));
    for (const [node, range] of ranges) node.width = { range, words: 1 };
  }

  const rangeOf = (node: Node): BigRange => node.width?.range as BigRange;
  const pending = new Set(nodes.toReversed());
  for (const node of pending) {
    pending.delete(node);
    for (const [at, demand] of demandsOf(node, node.width?.words ?? 0, rangeOf).entries()) {
      const input = node.inputs[at];
      if (!input?.width) continue;
      const { range, words } = input.width;
      const most = bitsOf(range) <= MOST_BITS ? wordsOf(range) : MOST_WORDS + 1;
      if (Math.min(demand, most) <= words) continue;
      input.width = { range, words: Math.min(demand, most) };
      pending.add(input);
    }
  }

  const tooWide = nodes.filter(({ width }) => width && width.words > MOST_WORDS);
  const culprit = tooWide.find(({ op }) => op === 'big') ?? tooWide[0];
  if (culprit) {
    const name = rangeOf(culprit)[0] < 0n ? 'asIntN' : 'asUintN';
    refuse(
      culprit.at as Location,
      `this bigint may need more than ${MOST_BITS} bits, for all that the types say`,
      `Say how many bits it has, as in BigInt.${name}(64, value), or take a remainder sooner`,
    );
  }
}
