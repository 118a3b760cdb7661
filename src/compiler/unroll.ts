// Unrolls counted loops whose body has no branches, which the driver does not do for loads that are guarded.
//
// A new loop goes before the old one and makes several rounds at a time. It checks bounds once for each run of
// consecutive elements, so that their loads can be under way together. When too few rounds are left, or a run is out
// of bounds, the old loop goes on from there.
import { type Block, type Node, numberOf, type Operation, type Program, unrefined } from './ir.js';

const ROUNDS = 8;
const MOST_NODES_IN_BODY = 64;
/** A kernel has at most this many loops unrolled, so that the limit on operations still bounds its size. */
const MOST_LOOPS = 16;

interface CountedLoop {
  readonly header: Block;
  readonly body: Block;
  readonly condition: Node;
  readonly counter: Node;
  /** A positive whole number. */
  readonly step: number;
  /** The nodes whose value may differ from round to round. */
  readonly varying: ReadonlySet<Node>;
}

function asCountedLoop(header: Block): CountedLoop | undefined {
  const { exit, predecessors } = header;
  if (!header.isLoop || exit.kind !== 'branch' || predecessors[1] !== exit.yes) return undefined;
  const { condition, yes: body } = exit;
  if (!['<', '<='].includes(condition.op) || body.nodes.length > MOST_NODES_IN_BODY) return undefined;
  if (body.nodes.some(({ op }) => op === 'local' || op === 'call') || !body.nodes.some(({ op }) => op === 'load'))
    return undefined;

  const varying = new Set<Node>();
  for (const node of [...header.nodes, ...body.nodes]) {
    const inputs = node.op === 'refine' ? [node.inputs[0]] : node.inputs;
    if (['phi', 'load', 'store', 'atomic', 'local'].includes(node.op) || inputs.some((input) => varying.has(input)))
      varying.add(node);
  }
  if (header.nodes.some((node) => varying.has(node) && node.op !== 'phi' && node !== condition)) return undefined;
  const [counter, bound] = condition.inputs;
  if (!varying.has(counter) || varying.has(bound)) return undefined;
  const { op, inputs } = counter.inputs[1];
  const step = op === '+' && numberOf(inputs[0]) === counter && inputs[1].op === 'constant' ? inputs[1].value : 0;
  if (typeof step !== 'number' || !Number.isInteger(step) || step < 1 || step > 1024) return undefined;
  if (bound.op === 'constant' && !(Number(bound.value) >= ROUNDS * step)) return undefined;
  return { header, body, condition, counter, step, varying };
}

/** If the index is the counter plus terms that do not vary: the sums from it down to the counter, and the counter. */
function sumsIn(index: Node, loop: CountedLoop): Node[] | undefined {
  const node = unrefined(index);
  if (node === loop.counter) return [node];
  if (!loop.varying.has(node) || (node.op !== '+' && node.op !== '-')) return undefined;
  const [left, right] = node.inputs.map((input) => loop.varying.has(input));
  if (left === right || (right && node.op === '-')) return undefined;
  const inner = sumsIn(node.inputs[left ? 0 : 1], loop);
  return inner && [node, ...inner];
}

function append(block: Block, operation: Operation, inputs: Node[], array?: Node['array']): Node {
  const node = { ...operation, inputs, array };
  block.nodes.push(node);
  return node;
}

/** Gives the blocks that go before the loop. */
function unrolled(loop: CountedLoop): Block[] {
  const { header, body, condition, counter, step, varying } = loop;
  const own = new Set([...header.nodes, ...body.nodes]);
  const [entry] = header.predecessors;
  const start: Block = { predecessors: [entry], isLoop: true, nodes: [], exit: { kind: 'return' } };
  const rounds: Block = { predecessors: [start], isLoop: false, nodes: [], exit: { kind: 'jump', to: start } };
  const end: Block = { predecessors: [start], isLoop: false, nodes: [], exit: { kind: 'jump', to: header } };

  const phis = header.nodes.filter(({ op }) => op === 'phi');
  const newPhis = phis.map((phi) => append(start, phi, [phi.inputs[0]], phi.array));
  const valuesOf = (nodes: readonly Node[]): Map<Node, Node> => new Map(phis.map((phi, at) => [phi, nodes[at]]));

  // The first round's values, computed ahead of the test. What the test would show is not known yet.
  const early = valuesOf(newPhis);
  const hoisted = (node: Node): Node => {
    if (!own.has(node)) return node;
    if (node.op === 'refine') return hoisted(node.inputs[0]);
    if (!early.has(node)) early.set(node, append(start, node, node.inputs.map(hoisted)));
    return early.get(node) as Node;
  };
  let last = hoisted(counter);
  for (let round = 1; round < ROUNDS; round++)
    last = append(start, { op: '+' }, [last, hoisted(counter.inputs[1].inputs[1])]);
  const hasRounds = append(start, condition, [last, hoisted(condition.inputs[1])]);
  const runs = new Map<Node, Node>();
  for (const node of body.nodes) {
    const sums = node.op === 'load' && !varying.has(node.inputs[0]) && sumsIn(node.inputs[1], loop);
    if (sums)
      runs.set(node, append(start, { op: 'run', span: (ROUNDS - 1) * step }, [node.inputs[0], ...sums.map(hoisted)]));
  }
  start.exit = {
    kind: 'branch',
    condition: append(start, { op: 'all' }, [hasRounds, ...runs.values()]),
    yes: rounds,
    no: end,
  };

  let carried = newPhis;
  for (let round = 0; round < ROUNDS; round++) {
    const copies = valuesOf(carried);
    const copyOf = (node: Node): Node => copies.get(node) ?? node;
    for (const node of own) {
      if (node.op === 'phi') continue;
      const run = runs.get(node);
      const copy = run
        ? append(rounds, { op: 'loadFromRun', offset: round * step }, [node.inputs[0], run])
        : append(rounds, node, node.inputs.map(copyOf));
      copies.set(node, copy);
    }
    carried = phis.map((phi) => copyOf(phi.inputs[1]));
  }

  for (const [at, phi] of phis.entries()) {
    newPhis[at].inputs.push(carried[at]);
    phi.inputs[0] = newPhis[at];
  }
  start.predecessors.push(rounds);
  entry.exit = { kind: 'jump', to: start };
  header.predecessors[0] = end;
  return [start, rounds, end];
}

/** It changes the blocks that it is given. */
export function unroll(program: Program): Program {
  let count = 0;
  const blocks = program.blocks.flatMap((block) => {
    const loop = asCountedLoop(block);
    return loop && count++ < MOST_LOOPS ? [...unrolled(loop), block] : [block];
  });
  return { ...program, blocks };
}
