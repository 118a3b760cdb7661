// A function's text becomes a syntax tree.
import { type Expression, type Function as FunctionNode, Parser, type Property } from 'acorn';
import { MOST_CHARACTERS, MOST_LEVELS } from '../limits.js';
import { type Location, refuse, type Source } from '../refusal.js';
import { SPLIT_UP } from './syntax.js';

export interface ParsedFunction {
  readonly tree: FunctionNode;
  locate(node: { start: number }): Location;
}

/** Gives the error if the text, between `open` and `close`, is no expression. */
function tryParse(open: string, text: string, close: string): Expression | (Error & { pos?: number }) {
  try {
    return Parser.parseExpressionAt(`${open}${text}\n${close}`, 0, { ecmaVersion: 'latest' });
  } catch (error) {
    return error as Error;
  }
}

export function parse(source: Source): ParsedFunction {
  const { text } = source;
  const start = { source, offset: 0 };
  if (text.length > MOST_CHARACTERS)
    refuse(start, `the function is longer than ${MOST_CHARACTERS} characters`, 'Put tables of data in vectors');
  if (/\{\s*\[native code\]\s*\}$/.test(text))
    refuse(start, 'a built-in, bound or wrapped function has no text', 'Write a function, as in (v) => Math.sqrt(v)');

  // The text of a method is no expression by itself. Both openings have one length, so that offsets are alike.
  const asFunction = tryParse(' (', text, ')');
  const parsed = asFunction instanceof Error ? tryParse('({', text, '})') : asFunction;
  const locate = (node: { start: number }): Location => ({ source, offset: Math.max(node.start - 2, 0) });
  if (parsed instanceof Error) {
    const errors = [asFunction, parsed] as (Error & { pos?: number })[];
    if (errors.some(({ message }) => /stack/.test(message)))
      refuse(start, `the function is nested more than ${MOST_LEVELS} levels deep`, SPLIT_UP);
    const [{ message, pos = 0 }] = errors.sort((a, b) => (b.pos ?? 0) - (a.pos ?? 0));
    const problem = `the function cannot be read by itself: ${message.replace(/ \(\d+:\d+\)$/, '')}`;
    refuse(locate({ start: pos }), problem, 'Use only its parameters and its own variables');
  }
  const tree = parsed.type === 'ObjectExpression' ? (parsed.properties[0] as Property).value : parsed;
  if (tree.type !== 'FunctionExpression' && tree.type !== 'ArrowFunctionExpression')
    refuse(start, 'this is no plain function', 'Write a function, a method or an arrow function');
  return { tree, locate };
}
