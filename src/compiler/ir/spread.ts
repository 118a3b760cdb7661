// Finds the values that differ between the calls of a batch. All others are shared: the calls that are at a statement
// together have one value for them. A `ramp` is one that differs, but follows `i` with a stride.
import type { Jump, Kernel, Label, Loop, Statement, Value, Work } from './ir.js';

/** Calls that are known to take the same way. Those of a group that leave a loop in different rounds are in none. */
type Group = { readonly isWholeRound?: true } | undefined;

/** After this many passes, all parameters of loops count as varying, so that the analysis ends. */
const MOST_PASSES = 8;

const isOwn = ({ op, memory }: Value): boolean =>
  op === 'index' || op === 'thread' || op === 'ramp' || op === 'update' || op === 'prefix' || memory?.space === 'local';

export function* varyingValues({ body, setup }: Kernel): Work<Set<Value>> {
  const varying = new Set<Value>();
  let [pass, hasChanged] = [0, true];
  let arrivals = new Map<Label, Group>();

  function hand({ parameters }: Label | Loop, args: readonly Value[], areMixed: boolean): boolean {
    const before = varying.size;
    for (const [at, parameter] of parameters.entries()) if (areMixed || varying.has(args[at])) varying.add(parameter);
    return varying.size > before;
  }

  function jump({ to, args, when }: Jump, group: Group, depth: number): Group {
    if (to.kind === 'loop') {
      hasChanged = hand(to, args, false) || hasChanged;
      return undefined;
    }
    const splits = when !== undefined && varying.has(when);
    const loopsLeft = depth - (to.parameters[0]?.depth ?? depth);
    const isTogether = loopsLeft === 0 || (loopsLeft === 1 && !splits && group?.isWholeRound);
    const taken = !isTogether ? undefined : splits ? {} : group;
    const merged = arrivals.has(to) && arrivals.get(to) !== taken ? undefined : taken;
    arrivals.set(to, merged);
    hand(to, args, merged === undefined);
    return splits ? {} : group;
  }

  function* walk(statements: readonly Statement[], first: Group, depth: number): Work<void> {
    let group = first;
    /** The group that has entered the nested loop before the next label. */
    let rejoining: Group;
    for (const statement of statements) {
      if (statement.kind === 'value') {
        const mayVary = statement.op !== 'across' && statement.inputs.some((input) => varying.has(input));
        if (isOwn(statement) || mayVary) varying.add(statement);
      } else if (statement.kind === 'jump') {
        group = jump(statement, group, depth);
      } else if (statement.kind === 'loop') {
        hand(statement, statement.args, pass >= MOST_PASSES);
        rejoining = statement.style === 'nested' ? group : undefined;
        yield* walk(statement.body, { isWholeRound: true }, depth + 1);
      } else {
        const arrived = arrivals.get(statement);
        [group, rejoining] = [rejoining ?? (arrived && arrived === first ? first : {}), undefined];
      }
      yield;
    }
  }

  yield* walk(setup, {}, 0);
  for (; hasChanged; pass++) {
    [hasChanged, arrivals] = [false, new Map()];
    yield* walk(body, {}, 1);
  }
  return varying;
}
