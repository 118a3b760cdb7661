// JSON in which no object has a name twice. `JSON.parse` alone would drop the first of the two without a word.
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';

/** The text must be valid JSON, so that each colon outside a string follows a name. */
function findRepeatedName(text: string): string | undefined {
  const objects: Set<string>[] = [];
  let [begin, end] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      for (begin = at++; text[at] !== '"'; at++) if (text[at] === '\\') at++;
      end = at + 1;
    } else if (character === '{') objects.push(new Set());
    else if (character === '}') objects.pop();
    else if (character === ':') {
      const [names, name] = [objects[objects.length - 1], JSON.parse(text.slice(begin, end))];
      if (names.has(name)) return name;
      names.add(name);
    }
  }
  return undefined;
}

/** The bytes must begin with a brace. */
export function parseObject(bytes: Uint8Array, what: string): Record<string, unknown> {
  let text: string;
  let object: Record<string, unknown>;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    object = JSON.parse(text);
  } catch (error) {
    return fail('ARGUMENT', `${what} is malformed: ${(error as Error).message}.`);
  }
  const repeated = findRepeatedName(text);
  if (repeated !== undefined) fail('ARGUMENT', `${what} is malformed: it has the name ${show(repeated)} twice.`);
  return object;
}
