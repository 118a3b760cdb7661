// The functions of one kernel, each parsed and checked once. This needs no parameters.
import { refuse } from '../refusal.js';
import { type CheckedFunction, check } from './check.js';
import type { FunctionText, Outside, Role } from './definition.js';
import { parse } from './parse.js';
import { type Listed, listedBy } from './uses.js';

const MOST_AXES = 3;

export class Functions {
  readonly each: FunctionText;
  /** Those of the third parameter. */
  readonly helpers: ReadonlyMap<string, Outside>;
  /** How many sizes `threads` has, if the first parameter is a pattern, and else 0. */
  readonly rank: number;
  readonly role: Role;
  readonly #known = new Map<FunctionText, { checked: CheckedFunction; listed: readonly Listed[] }>();

  /** Throws a `Refusal` for syntax that is outside the language. A function of `uses` is checked when it is first used. */
  constructor(each: FunctionText, helpers: ReadonlyMap<string, Outside>, role: Role = 'each') {
    this.role = role;
    this.each = each;
    this.helpers = helpers;
    const { tree, locate } = this.of(each).checked;
    for (const helper of helpers.values()) if (helper.kind === 'function') this.of(helper);
    const [first] = tree.params;
    this.rank = first?.type === 'ArrayPattern' ? Math.max(first.elements.length, 1) : 0;
    if (this.rank > MOST_AXES)
      refuse(locate(first), `threads has at most ${MOST_AXES} sizes`, 'Join two axes, and divide to part them');
  }

  /** Whether one that has been used has `debugger` or `console.log` in it. */
  get areBeingDebugged(): boolean {
    return [...this.#known.values()].some(({ checked }) => checked.isBeingDebugged);
  }

  roleOf(text: FunctionText): Role {
    return text === this.each ? this.role : 'helper';
  }

  /** @internal Its types are the parser's, which the package does not depend on. */
  of(text: FunctionText): { checked: CheckedFunction; listed: readonly Listed[] } {
    let known = this.#known.get(text);
    if (!known) {
      const listed = listedBy(text);
      known = { checked: check(parse(text), listed, this.roleOf(text)), listed };
      this.#known.set(text, known);
    }
    return known;
  }
}
