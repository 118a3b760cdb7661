// The Python literals that occur in a .npy header. Nothing is evaluated.
import { show } from '../../errors/checks.js';
import { fail } from '../../errors/error.js';

/** Tuples and lists are both arrays. A string keeps its escapes as they are written. */
export type Literal = string | number | boolean | null | Literal[] | Map<Literal, Literal>;

const MAX_DEPTH = 64;
/** A header that can be loaded has at most 15, so this only cuts short the parsing of one that would be refused. */
const MAX_VALUES = 2 ** 14;
const SPACE = /[ \t\r\n]*/y;
// Python 2 wrote u'text' and 3L.
const STRING = /[ub]?(?:'([^'\\]*(?:\\.[^'\\]*)*)'|"([^"\\]*(?:\\.[^"\\]*)*)")/y;
const INTEGER = /(-?\d+)L?/y;
const CONSTANT = /True|False|None/y;

class Parser {
  readonly #text: string;
  #at = 0;
  #values = 0;

  constructor(text: string) {
    this.#text = text;
  }

  whole(): Literal {
    const value = this.#value(0);
    this.#match(SPACE);
    return this.#at === this.#text.length ? value : this.#expected('its end');
  }

  #value(depth: number): Literal {
    if (depth > MAX_DEPTH) this.#expected(`at most ${MAX_DEPTH} nested brackets`);
    if (++this.#values > MAX_VALUES)
      fail(
        'LIMIT',
        `its header has over ${MAX_VALUES} values. If it has a structured dtype, save each field as a file.`,
      );
    const inner = (): Literal => this.#value(depth + 1);
    if (this.#take('(')) return this.#items(')', inner);
    if (this.#take('[')) return this.#items(']', inner);
    if (this.#take('{')) return this.#dict(inner);
    const string = this.#match(STRING);
    if (string) return string[1] ?? string[2];
    const integer = this.#match(INTEGER);
    if (integer) return Number(integer[1]);
    const [constant] = this.#match(CONSTANT) ?? this.#expected('a value');
    return constant === 'None' ? null : constant === 'True';
  }

  #dict(inner: () => Literal): Map<Literal, Literal> {
    const dict = new Map<Literal, Literal>();
    this.#items('}', () => {
      const key = inner();
      if (dict.has(key)) fail('ARGUMENT', `the header is malformed: it has the key ${show(key)} twice.`);
      dict.set(key, this.#take(':') ? inner() : this.#expected("':'"));
    });
    return dict;
  }

  #items<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.#take(close)) {
      items.push(item());
      if (this.#take(close)) break;
      if (!this.#take(',')) this.#expected(`',' or '${close}'`);
    }
    return items;
  }

  #take(character: string): boolean {
    this.#match(SPACE);
    if (this.#text[this.#at] !== character) return false;
    this.#at++;
    return true;
  }

  #match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text);
    if (match) this.#at = pattern.lastIndex;
    return match;
  }

  #expected(what: string): never {
    const found = show(this.#text.slice(this.#at, this.#at + 20));
    return fail('ARGUMENT', `the header is malformed: expected ${what} at character ${this.#at}, but found ${found}.`);
  }
}

export function parseLiteral(text: string): Literal {
  return new Parser(text).whole();
}
