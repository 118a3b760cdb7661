// The names in a `uses` list, as a minifier or a module transform has left them.
import type { AnyNode, ReturnStatement } from 'acorn';
import { refuse } from '../refusal.js';
import type { FunctionText, Outside, Role } from './definition.js';
import { parse } from './parse.js';

/** Such as `['import_1', 'f']`. */
export type Path = readonly string[];

export interface Listed {
  readonly path: Path;
  readonly value: Outside;
}

/** Gives undefined unless the node is a name, or members of one that are written out. */
export function pathOf(node: AnyNode): Path | undefined {
  if (node.type === 'Identifier') return [node.name];
  if (node.type === 'SequenceExpression') return pathOf(node.expressions.at(-1) as AnyNode);
  if (node.type !== 'MemberExpression') return undefined;
  const { property, computed } = node;
  const name = computed
    ? property.type === 'Literal' && property.value
    : property.type === 'Identifier' && property.name;
  const start = pathOf(node.object);
  return start && typeof name === 'string' ? [...start, name] : undefined;
}

/** As tsc, esbuild, Babel, Vite and webpack name the object of an imported module. */
const MODULE_OBJECT = /^(__vi\w*import\w*|import_\w+|\w+_\d+|\w+__WEBPACK_IMPORTED_MODULE\w*)$/;

/** The name that the user has written for it. */
export const nameOf = (path: Path): string => (path.length > 1 && MODULE_OBJECT.test(path[0]) ? path[1] : path[0]);

/** The remedy for names that are missing from a function's list. */
export function remedyForUses(listed: readonly Listed[], missing: readonly Path[], role: Role): string {
  const names = [...new Set([...listed.map(({ path }) => path), ...missing].map(nameOf))].join(', ');
  if (role === 'map')
    return `Pass a number or an array among the inputs, and take it from the first parameter. For a constant or a function, give the option uses: () => [${names}]`;
  return role === 'helper'
    ? `Define the helper as helper(fn, () => [${names}]), with helper from 'uvec'`
    : `Put the line uses: () => [${names}] in the kernel's definition, or pass a value that changes in params`;
}

/** An entry that is no name is passed over: a minifier has put a constant's value there, and in the function too. */
export function listedBy({ title, uses }: FunctionText): Listed[] {
  if (!uses) return [];
  const { tree, locate } = parse({ title: `the uses of ${title}`, text: uses.text });
  const { body } = tree;
  const last = body.type === 'BlockStatement' ? (body.body.at(-1) as ReturnStatement | undefined)?.argument : body;
  const list = last?.type === 'SequenceExpression' ? last.expressions.at(-1) : last;
  if (
    list?.type !== 'ArrayExpression' ||
    list.elements.length !== uses.values.length ||
    list.elements.some((element) => element?.type === 'SpreadElement')
  )
    refuse(locate(last ?? body), 'the names must be written out in an array', 'Write () => [a, b]');
  return list.elements.flatMap((element, at) => {
    const path = element && pathOf(element);
    return path ? { path, value: uses.values[at] } : [];
  });
}
