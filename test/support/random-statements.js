// The text of random `each` functions on numbers. random-constructs.js adds the rest of the language.
import { randomSource } from './random.js';

export const ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};
export const DTYPES = Object.keys(ARRAYS);
const LOCAL_CLASSES = [...new Set(Object.values(ARRAYS)), Uint8ClampedArray].map(({ name }) => name);

const POWERS = [7, 8, 15, 16, 24, 31, 32, 52, 53, 63, 64].flatMap((n) => [2 ** n - 1, 2 ** n, 2 ** n + 1]);
const FRACTIONS = [0.5, 1.5, 2.5, 0.1, 0.49999999999999994, 300.7, 254.5, 65519.99, 65520, 2 ** 31 - 0.5, 4294967295.5];
const EXTREMES = [1e-45, 1e-40, 6e-8, 5e-324, 1e-300, 3.4028235e38, 3.5e38, 1e21, 2 ** 70 + 2 ** 20, 1.7e308, Infinity];
const EDGES = [0, 0, 0, 1, 31, 32, 33, NaN, ...POWERS, ...FRACTIONS, ...EXTREMES];

export const words = (text) => text.split(' ');
const ARITHMETIC = words('+ + + - - * * * / %');
const BITWISE = words('& | ^ << >> >>>');
export const COMPARISONS = words('< <= > >= < > == != === !==');
const ONE_ARGUMENT = [
  ...words('abs ceil floor floor round trunc sign sqrt fround clz32').map((name) => `Math.${name}`),
  ...words('Number.isNaN Number.isFinite'),
];
const HALVES = words('fromFloat16 toFloat16 fromBfloat16 toBfloat16');

/** Each call has this many elements of its own in each vector that is written. */
export const SLOTS = 16;

export class Generator {
  names = 0;
  /** What is in scope. */
  readable = [];
  assignable = [];
  arrays = [];
  locals = [];
  jumps = [];
  counters = [];
  helpers = [];
  isHelper = false;
  /** Whether it is making the function of a nested loop. */
  isInner = false;

  constructor(seed) {
    this.random = randomSource(seed);
    // Half of the programs keep mostly to small integers, where inference has the most to get wrong.
    this.wildness = this.pick([0.03, 0.1, 0.3, 0.6]);
    // In half of them, most calls keep to their vectors' bounds, and so run the code that has no guards.
    this.isTame = this.chance(0.5);
    this.precision = this.chance(0.4) ? 'float32' : 'float64';
  }

  below = (count) => Math.floor(this.random() * count);
  chance = (share) => this.random() < share;
  pick = (list) => list[this.below(list.length)];
  /** Calls one of the functions. */
  oneOf = (...choices) => this.pick(choices.filter(Boolean))();
  times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

  number() {
    if (!this.chance(this.wildness)) return this.below(12) - 3;
    return this.pick(EDGES) * (this.chance(0.4) ? -1 : 1);
  }

  literal() {
    if (this.chance(this.wildness / 3)) return this.pick(['true', 'false', 'undefined', '(void 0)', 'Math.PI']);
    const value = this.number();
    return value < 0 || Object.is(value, -0) ? `(-${-value})` : String(value);
  }

  /** An index that follows the call's number, or the counters of the loops around it. */
  linear() {
    const term = () => (this.counters.length > 0 && this.chance(0.8) ? this.pick(this.counters) : this.below(3));
    if (this.isHelper) return String(term());
    return this.pick([
      'i',
      `i + ${term()}`,
      `i - ${this.below(2)} + ${term()}`,
      `${this.below(5)} * i + ${term()}`,
      `i * n + ${term()}`,
      `${term()} * n + i % n`,
      `(Math.floor(i / n) + ${term()}) * (n + 1) + i % n + ${term()}`,
      `Math.floor(i / 70) * 3 + i % 70 + ${term()}`,
      `17 * i + ${term()}`,
      `200 - i - ${term()}`,
      `Math.min(i + ${term()}, 40)`,
      `${term()}`,
    ]);
  }

  index(depth) {
    if (this.isTame) return this.chance(0.7) ? this.linear() : `${this.assignment(0)} & 3`;
    return this.oneOf(
      () => this.expression(depth),
      () => `${this.pick(this.readable)} + ${this.below(3)}`,
      () => `${this.expression(depth)} & 3`,
      () => this.pick(this.readable),
    );
  }

  element(depth) {
    const from = this.pick([...this.arrays, ...this.locals]);
    if (this.isTame && !from.startsWith('x'))
      return `${from}[${this.chance(0.5) ? this.below(4) : `${this.assignment(0)} & 3`}]`;
    return this.chance(0.1) ? `${from}.length` : `${from}[${this.index(depth)}]`;
  }

  comparison(depth) {
    const left = this.chance(0.6) ? this.pick(this.readable) : this.expression(depth);
    return `(${left} ${this.pick(COMPARISONS)} ${this.expression(depth)})`;
  }

  condition(depth) {
    return this.oneOf(
      () => this.comparison(depth),
      () => this.comparison(0),
      () => `(${this.comparison(0)} ${this.pick(['&&', '||'])} !${this.comparison(0)})`,
      () => this.expression(depth),
    );
  }

  /** What may be assigned. */
  target(depth) {
    if (this.locals.length > 0 && this.chance(0.3))
      return `${this.pick(this.locals)}[${this.isTame ? this.below(4) : this.index(depth)}]`;
    return this.pick(this.assignable);
  }

  assignment(depth) {
    const operator = this.pick(['', '', ...ARITHMETIC, ...BITWISE.slice(0, 6), '&&', '||', '??']);
    return this.oneOf(
      () => `(${this.target(depth)} ${operator}= ${this.expression(depth)})`,
      () => `(${this.target(depth)} = ${this.expression(depth)})`,
      () =>
        this.chance(0.5)
          ? `(${this.target(0)}${this.pick(['++', '--'])})`
          : `(${this.pick(['++', '--'])}${this.target(0)})`,
    );
  }

  expression(depth) {
    if (depth <= 0) return this.chance(0.7) ? this.pick(this.readable) : this.literal();
    const inner = () => this.expression(depth - 1 - this.below(2));
    const binary = (operators) => () => `(${inner()} ${this.pick(operators)} ${inner()})`;
    const element = () => this.element(depth - 1);
    const inEach = !this.isHelper;
    return this.oneOf(
      ...[ARITHMETIC, ARITHMETIC, ARITHMETIC, BITWISE, ['&&', '||', '??', ',']].map(binary),
      element,
      element,
      () => this.comparison(depth - 1),
      () => `(${this.pick(['-', '-', '+', '~', '!'])} ${inner()})`,
      () => `(${this.condition(depth - 1)} ? ${inner()} : ${inner()})`,
      () => `${this.pick(ONE_ARGUMENT)}(${inner()})`,
      () => `Math.${this.pick(['min', 'max', 'imul'])}(${this.times(this.pick([0, 1, 2, 2, 2, 2, 2, 3]), inner)})`,
      () => this.pick([`Math.floor(${inner()} / ${inner()})`, `((${inner()} & 1023) / ${this.expression(0)} | 0)`]),
      () => this.assignment(depth - 1),
      () => `(${inner()} * ${inner()} ${this.pick(['+', '-'])} ${inner()})`,
      inEach && (() => (this.chance(0.5) ? this.half(inner) : `Math.fround${binary(ARITHMETIC)()}`)),
      inEach &&
        this.helpers.length > 0 &&
        (() => `${this.pick(this.helpers)}(${this.vector()}, ${this.times(this.pick([1, 2, 2, 2]), inner)})`),
    );
  }

  /** A bit operator lets the bits of a 16-bit float go into arithmetic. */
  half(argument) {
    const name = this.pick(HALVES);
    return name.startsWith('to') ? `(${name}(${argument()}) | 0)` : `${name}(${argument()})`;
  }

  vector() {
    const choices = [...this.arrays, ...this.locals, `(${this.expression(0)} ? x0 : twin)`];
    return this.pick(choices);
  }

  declaration(kind = this.pick(['const', 'let', 'let', 'var'])) {
    const name = `v${this.names++}`;
    const text = `${kind} ${name}${kind !== 'const' && this.chance(0.1) ? '' : ` = ${this.expression(2)}`};`;
    this.readable.push(name);
    if (kind !== 'const') this.assignable.push(name);
    return text;
  }

  localArray() {
    const name = `t${this.names++}`;
    const length = this.chance(0.2)
      ? `[${this.times(3, () => this.expression(1))}]`
      : this.pick([0, 1, 4, '2 * 3', 70]);
    this.locals.push(name);
    return `const ${name} = new ${this.pick(LOCAL_CLASSES)}(${length});`;
  }

  /** What is declared inside is forgotten afterwards. */
  scoped(make) {
    const lists = [this.readable, this.assignable, this.locals, this.jumps, this.counters];
    const lengths = lists.map(({ length }) => length);
    const text = make();
    for (const [index, list] of lists.entries()) list.length = lengths[index];
    return text;
  }

  block = (depth) =>
    this.scoped(() => `{\n${this.times(1 + this.below(3), () => this.statement(depth)).join('\n')}\n}`);

  loop(depth) {
    const [label, k] = [`label${this.names}`, `k${this.names++}`];
    const bound = this.chance(0.5) ? String(this.below(6)) : `(${this.expression(1)} & 3)`;
    const extra = this.chance(0.3) ? ` && ${this.comparison(0)}` : '';
    this.readable.push(k);
    this.jumps.push('break;', 'continue;', `break ${label};`, `continue ${label};`);
    const body = this.block(depth);
    return this.pick([
      `${label}: for (let ${k} = 0; ${k} < ${bound}${extra}; ${k}++) ${body}`,
      `${label}: for (let ${k} = ${bound}; ${k} >= -1${extra}; ${k} -= ${this.pick([1, 2, 0.75])}) ${body}`,
      `{ let ${k} = ${bound}; ${label}: while (${k}-- > 0${extra}) ${body} }`,
      `{ let ${k} = 0; ${label}: do ${body} while (++${k} <= ${bound}${extra}); }`,
      `{ let ${k} = 2 ** 31 - 3; ${label}: for (;;) { if (${k}++ > 2 ** 31) break; ${body} } }`,
    ]);
  }

  /** A loop that the compiler may unroll, over elements that run out of bounds at either end. */
  scan() {
    const k = `k${this.names++}`;
    const [sum, other] = this.times(2, () => this.pick(this.assignable));
    const term = () => (this.chance(0.5) ? this.pick(this.readable) : String(this.below(4)));
    const element = () => {
      const index = this.pick([k, `${k} + ${term()}`, `${term()} + ${k} - ${term()}`, `${term()} - ${k}`, `2 * ${k}`]);
      return `${this.pick([...this.arrays, ...this.locals])}[${index}]`;
    };
    const [from, to] = [
      this.chance(0.6) ? 0 : `${this.expression(1)} % 5`,
      this.pick([19, `${this.pick(this.arrays)}.length`, `(${term()} & 31)`]),
    ];
    const store = this.locals.length > 0 && this.chance(0.3) ? `${this.pick(this.locals)}[${k} + 1] = ${sum};` : '';
    const body = `${sum} ${this.pick(['+', '^', ''])}= ${element()} ${this.pick(['*', '-'])} ${element()}; ${store}`;
    const rest = this.chance(0.4) ? `${other} = ${this.pick([sum, k, `${other} + ${k}`])};` : '';
    return `for (let ${k} = ${from}; ${k} ${this.pick(['<', '<='])} ${to}; ${this.pick([`${k}++`, `${k} += 2`])}) { ${body} ${rest} }`;
  }

  /** Counted loops over rows, which the compiler may unroll, with sums that it may bound and arrays that it may keep in registers. */
  rows(depth) {
    const [k, sum, array] = ['k', 'v', 't'].map((letter) => `${letter}${this.names++}`);
    const outer = this.pick(this.assignable);
    const [from, to] = [
      this.pick([0, 0, 0, 1, -1]),
      this.pick([1, 3, 4, 11, 70, ...(this.isHelper ? [] : ['(n & 15)', 'shape.flag'])]),
    ];
    this.counters.push(k);
    this.readable.push(k);
    const element = () => `${this.pick(this.arrays.filter((name) => name !== 'shape.taps'))}[${this.linear()}]`;
    const slot = () => `${array}[${this.pick([k, k, `${k} + 1`, this.below(4), `3 - ${k}`])}]`;
    const statement = () =>
      this.oneOf(
        () => `${sum} ${this.pick(['+', '-'])}= ${element()} * ${this.pick([element(), k, 3, 0.25])};`,
        () => `${sum} += ${this.pick([element(), slot(), `${element()} > 1`])};`,
        () => `${slot()} ${this.pick(['', '+'])}= ${this.pick([element(), sum])};`,
        () => `if (${element()} > 2) ${this.pick([`${sum}++;`, 'continue;', 'break;', `${slot()}--;`])}`,
        depth > 0 && to < 5 && (() => this.scoped(() => this.rows(depth - 1))),
      );
    const body = this.times(1 + this.below(2), statement).join(' ');
    const head = this.chance(0.85)
      ? `let ${k} = ${from}; ${k} ${this.pick(['<', '<', '<='])} ${to}; ${k}++`
      : `let ${k} = ${to}; ${k} > ${from}; ${k} -= 2`;
    return `{ let ${sum} = 0; const ${array} = new ${this.pick(LOCAL_CLASSES)}(${this.pick([4, 5, 12])}); for (${head}) { ${body} } ${outer} = ${sum} + ${array}[${this.below(4)}]; }`;
  }

  switch(depth) {
    const value = this.chance(0.5) ? `${this.expression(1)} & 3` : this.expression(1);
    this.jumps.push('break;');
    const fallback = this.below(4);
    const cases = this.times(3, (index) => {
      const test = index === fallback ? 'default' : `case ${this.chance(0.7) ? index : this.expression(1)}`;
      return `${test}: ${this.block(depth)} ${this.chance(0.6) ? 'break;' : ''}`;
    });
    return `switch (${value}) {\n${cases.join('\n')}\n}`;
  }

  /** Writes a value where only this call does, or else out of bounds. */
  output() {
    const [own, value] = [`i * ${SLOTS} + ${this.below(SLOTS)}`, this.expression(3)];
    const wild = this.pick([
      '-1 - i',
      'i + 0.5',
      'y1.length + i',
      'undefined',
      'i > 3',
      'NaN',
      'i + 2 ** 32',
      '-Infinity',
    ]);
    const index = !this.isTame && this.chance(0.1) ? wild : own;
    return this.oneOf(
      () => `${this.pick(['y0', 'y1'])}[${index}] ${this.pick(['', '', '', '+', '|'])}= ${value};`,
      () => `trace[${own}] = ${value};`,
      () => `trace[${own}] += ${value};`,
      () =>
        `{ const seen = ${value}; trace[${own}] = seen === undefined ? 7.25 : seen === true || seen === false ? seen + 8.25 : seen; }`,
      () => this.atomic(own, value),
    );
  }

  atomic(own, value) {
    if (this.chance(0.3))
      return `Atomics.${this.pick(['add', 'sub'])}(counters, (${this.expression(1)} & 7) + ${this.pick([0, 0.5, -1.5, 3])}, ${value});`;
    const name = this.pick(words('add sub and or xor exchange compareExchange load store'));
    return `${this.pick(this.assignable)} = Atomics.${name}(words, ${own}, ${this.expression(1)}, ${value});`;
  }

  statement(depth) {
    const nested = (make) => depth > 0 && (() => this.scoped(() => make(depth - 1)));
    const output = !this.isHelper && (() => this.output());
    const leave = () =>
      this.pick([
        ...this.jumps,
        ...(this.isInner ? [] : [this.isHelper ? `return ${this.expression(1)};` : 'return;']),
      ]);
    return this.oneOf(
      () => this.declaration(),
      () => `${this.assignment(2)};`,
      () => `${this.assignment(2)};`,
      () => (this.chance(0.3) ? this.localArray() : this.declaration()),
      output,
      output,
      output,
      (this.isHelper || this.jumps.length > 0) && (() => `if (${this.comparison(1)}) ${leave()}`),
      nested(
        (rest) => `if (${this.condition(2)}) ${this.block(rest)}${this.chance(0.5) ? ` else ${this.block(rest)}` : ''}`,
      ),
      nested(() => (this.isTame ? this.rows(1) : this.scan())),
      nested(() => this.rows(1)),
      nested((rest) => this.loop(rest)),
      nested((rest) => (this.chance(0.5) ? this.switch(rest) : this.loop(rest))),
    );
  }

  helper(name) {
    [this.isHelper, this.readable, this.assignable, this.arrays] = [true, ['p', 'q'], ['p', 'q'], ['from']];
    const body = this.scoped(
      () => `${this.times(2, () => this.statement(1)).join('\n')}\nreturn ${this.expression(2)};`,
    );
    this.helpers.push(name);
    return `(from, p, q) => {\n${body}\n}`;
  }

  each(first, prelude, names) {
    this.isHelper = false;
    this.readable = ['i', 'i', 'a', 'b', 'n', 'n', 'shape.flag', 'shape.inner.half', 'shape.inner.scale'];
    [this.assignable, this.arrays] = [['b'], ['x0', 'x0', 'x1', 'x1', 'shape.taps']];
    const start = this.times(2, () => this.declaration('let'));
    const body = this.times(4 + this.below(5), () => this.statement(2));
    const end = this.assignable.slice(0, 6).map((name, slot) => `trace[i * ${SLOTS} + ${slot}] = ${name};`);
    return `function (${first}, { ${names} }, { ${[...this.helpers, ...HALVES, ...words('random parallelFor parallelSum parallelMin parallelMax')]} }) {\n${[prelude, ...start, ...body, ...end].join('\n')}\n}`;
  }

  elements(dtype, length) {
    const isHalf = dtype.endsWith('float16');
    return ARRAYS[dtype].from(this.times(length, () => (isHalf ? this.below(2 ** 16) : this.number())));
  }

  scalar(dtype) {
    if (dtype.endsWith('float16')) return this.pick([0, -0, 1.5, -3, 6e-8, 65504, NaN, -Infinity]);
    return this.elements(dtype, 1)[0];
  }
}
