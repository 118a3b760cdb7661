// Adds to the random programs: bigints, records, literals, inner functions, names from outside, shared updates and nested loops.
import { COMPARISONS, Generator, SLOTS, words } from './random-statements.js';

/** What the programs list in `uses`. */
export const OUTSIDE = `const [Kind, P, TAPS] = [{ Low: 2, High: 0.5, 2: 'Low' }, 0xffffffff00000001n, [3, -1, 0.25]];
const pair = (a, b) => (a < b ? { re: a, im: b } : { im: a * 2, re: b });
const spin = helper((f, v) => { const { re, im } = pair(f(v), TAPS[1]); return [im, re + Kind.Low]; }, () => [pair, TAPS, Kind]);`;

export const SUMS = 8;
export const INNER_SLOTS = 70;

const BIG_EDGES = [0, 1, 31, 32, 53, 62, 63, 64].flatMap((bits) =>
  [-1n, 0n, 1n].map((by) => (1n << BigInt(bits)) + by),
);
const DIVISORS = [3n, 10n, 998244353n, 2n ** 40n, 2n ** 61n - 1n, 2n ** 64n - 59n, 2n ** 63n + 9n, 2n ** 89n - 1n, -7n];
const NUMBER_MEMBERS = words('tag v[0] v[2] inner.h[1]');

/** A bigint expression is its text, and a bound on the bits of its magnitude. */
const big = (text, bits) => ({ text, bits });
const literalOf = (value) => big(`(${value}n)`, value.toString(2).length);

export class Constructs extends Generator {
  bigs = [];
  /** A third of the programs keep to numbers, where the older passes have the most to do. */
  share = this.pick([0, 0.15, 0.35]);
  hasNestedLoops = this.share > 0 && this.chance(0.4);
  sumType = this.pick(words('int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64'));
  sumOperator = this.pick(
    words(/float/.test(this.sumType) ? '+ + min max' : /64/.test(this.sumType) ? '+ ^ & |' : '+ + ^ & | min max'),
  );

  bigValue() {
    const random = () => BigInt(this.below(2 ** 32));
    const size = this.oneOf(
      () => this.pick(BIG_EDGES),
      () => (random() << 32n) | random(),
      () => BigInt(this.below(70)),
    );
    return this.chance(0.3) ? -size : size;
  }

  elements(dtype, length) {
    const Class = { int64: BigInt64Array, uint64: BigUint64Array }[dtype];
    return Class ? Class.from(this.times(length, () => this.bigValue())) : super.elements(dtype, length);
  }

  scoped(make) {
    const { length } = this.bigs;
    const text = super.scoped(make);
    this.bigs.length = length;
    return text;
  }

  /** Cuts it down to so many bits, if it may have more. */
  within({ text, bits }, most) {
    if (bits <= most) return big(text, bits);
    const kept = Math.min(this.pick([most, most, 64, 33, 7]), most);
    return big(`BigInt.${this.pick(['asIntN', 'asUintN', 'asUintN'])}(${kept}, ${text})`, kept);
  }

  /** Its result may be too wide for anything but its low bits to be used. */
  bigint(depth) {
    if (depth <= 0)
      return this.oneOf(
        () => literalOf(this.bigValue()),
        () => big(this.pick(['big', 'P', 'bigs[i]', 'bigs[i + 2]']), 64),
        this.bigs.length > 0 && (() => big(this.pick(this.bigs), 100)),
        () => big(`${this.record(0)}.inner.big`, 64),
      );
    const inner = (most = 127) => this.within(this.bigint(depth - 1 - this.below(2)), most);
    const join = (a, operator, b, bits) => big(`(${a.text} ${operator} ${b.text})`, bits(a.bits, b.bits));
    const divisor = () =>
      this.oneOf(
        () => literalOf(this.pick(DIVISORS)),
        () => big('P', 64),
        () => big(`(${inner(this.pick([64, 127])).text} || 1n)`, 127),
      );
    return this.oneOf(
      () => join(inner(), this.pick(words('+ - & | ^')), inner(), (a, b) => Math.max(a, b) + 1),
      () => join(inner(this.pick([64, 127])), '*', inner(64), (a, b) => a + b + 1),
      () => join(inner(), this.pick(['/', '%']), divisor(), (a) => a + 1),
      () => big(`(BigInt.asUintN(64, ${inner().text}) * BigInt.asUintN(64, ${inner().text}) % ${divisor().text})`, 127),
      () =>
        join(
          inner(),
          '>>',
          this.pick([literalOf(BigInt(this.below(140))), big(`(${inner().text} & 255n)`)]),
          (a) => a + 1,
        ),
      () =>
        join(
          inner(),
          this.pick(['<<', '>>']),
          this.pick([literalOf(BigInt(this.below(70))), big(`(${inner().text} % 70n)`)]),
          (a) => a + 71,
        ),
      () => big(`(${this.pick(['-', '~'])}${inner().text})`, 128),
      () => big(`BigInt(${this.expression(depth - 1)})`, 1024),
      () => big(`(${this.condition(depth - 1)} ? ${inner().text} : ${inner().text})`, 127),
      () => big(`bigs[${this.index(depth - 1)}]`, 64),
    );
  }

  /** One of the records that are only read. */
  record(depth) {
    return `others[${depth > 0 ? this.index(depth - 1) : 'i'}]`;
  }

  member(depth) {
    return this.chance(0.6) ? this.pick(NUMBER_MEMBERS) : `${this.pick(['v', 'inner.h'])}[${this.index(depth)}]`;
  }

  expression(depth) {
    if (depth <= 0 || this.isHelper || !this.chance(this.share)) return super.expression(depth);
    const [inner, bounded] = [() => this.expression(depth - 1), () => this.within(this.bigint(depth), 127).text];
    return this.oneOf(
      () => `Number(${bounded()})`,
      () => `(${bounded()} ${this.pick(COMPARISONS)} ${this.chance(0.7) ? bounded() : inner()})`,
      () => `${this.record(depth)}.${this.member(depth - 1)}`,
      () => `(${this.condition(0)} ? ${this.record(depth)} : others[1]).${this.member(0)}`,
      () => `[${this.times(3, inner)}][${this.chance(0.5) ? `${inner()} & 3` : this.index(0)}]`,
      () => this.pick(['Kind.Low', 'Kind.High', `TAPS[${inner()} & 3]`, 'others.length']),
      () =>
        `[${this.times(9, () => (this.chance(0.9) ? `${this.number()}` : '-0'))}][${this.chance(0.5) ? `${inner()} & 15` : this.index(0)}]`,
      () => `spin((w) => w + ${inner()}, ${inner()})[${this.below(2)}]`,
      () => `random(${inner()}, ${inner()})`,
    );
  }

  bigStatement() {
    const [name, own] = [`g${this.names++}`, `i * 4 + ${this.below(4)}`];
    const value = () => this.bigint(3).text;
    const assigned = () => this.within(this.bigint(2), this.pick([64, 100])).text;
    return this.oneOf(
      () => `let ${name} = ${assigned()};${this.bigs.push(name) && ''}`,
      this.bigs.length > 0 && !this.isInner && (() => `${this.pick(this.bigs)} = ${assigned()};`),
      !this.isInner && (() => `wide[${own}] ${this.pick(['', '', '+', '^', '*'])}= ${value()};`),
      !this.isInner &&
        (() => `wide[${own}] = Atomics.${this.pick(words('add sub xor exchange'))}(wide, i * 4, ${value()});`),
      !this.isInner &&
        (() =>
          `{ let ${name} = 0n; for (const v of new BigInt64Array([${this.times(3, value)}])) ${name} += v; wide[${own}] = ${name} >> 3n; }`),
    );
  }

  recordStatement() {
    const name = `r${this.names++}`;
    return this.oneOf(
      () => `items[i].${this.member(1)} ${this.pick(['', '+'])}= ${this.expression(2)};`,
      () => `items[i] = ${this.record(1)};`,
      () =>
        `{ const ${name} = items[i]; ${name}.v = [${this.times(3, () => this.expression(1))}]; ${name}.inner.big -= ${this.bigint(1).text}; }`,
      () => `for (const ${name} of ${this.record(1)}.v) ${this.pick(this.assignable)} += ${name};`,
    );
  }

  literalStatement(depth) {
    const [name, [a, b]] = [`l${this.names++}`, this.times(2, () => this.pick(this.assignable))];
    const [pair, value] = [() => `[${this.times(2, () => this.expression(1))}]`, () => this.expression(1)];
    const body = () =>
      this.scoped(() => {
        this.readable.push(name);
        this.jumps.push('break;', 'continue;');
        return this.block(depth - 1);
      });
    return this.oneOf(
      () => `[${a}, ${b}] = ${pair()};`,
      () =>
        `{ const ${name} = { p: ${value()}, q: ${pair()} }; for (let k = 0; k < 3; k++) { ${name}.q[k & 1] += ${value()}; ${name}.p--; } ${a} = ${name}.p + ${name}.q[1]; }`,
      () =>
        `{ let ${name} = ${pair()}; for (let k = 0; k < (${value()} & 3); k++) ${name} = [${name}[1], ${name}[0] - ${value()}]; [${a}] = ${name}; }`,
      () =>
        `{ const ${name} = (w) => ${a} = w + ${value()}; for (let k = 0; k < 2; k++) ${b} -= ${name}(${value()}); }`,
      () =>
        `{ const ${name} = [${pair()}, ${pair()}]; for (let k = 0; k < 3; k++) ${name}[k & 1][${value()} & 1] += ${value()}; ${a} = ${name}[${b} & 1][1]; }`,
      depth > 0 &&
        (() => `for (const ${name} of ${this.chance(0.5) ? pair() : `new Int16Array(${pair()})`}) ${body()}`),
    );
  }

  /** Calls meet in it, with operands for which the order makes no difference. */
  sharedUpdate(array = 'sums') {
    const [operator, name] = [this.sumOperator, `s${this.names++}`];
    const small = `(${this.expression(1)} & 31)${this.sumType.startsWith('float') ? ' / 4' : ''}`;
    const isExact = this.sumType.startsWith('float') || /min|max/.test(operator);
    const value = this.sumType.endsWith('int64')
      ? this.bigint(1).text
      : isExact
        ? small
        : `(${this.expression(1)} | 0)`;
    const [head, element] = [
      `const ${name} = ${this.pick([`${this.expression(1)} & 7`, 'i >> 3', 0])};`,
      `${array}[${name}]`,
    ];
    if (/min|max/.test(operator)) return `{ ${head} ${element} = Math.${operator}(${element}, ${value}); }`;
    if (operator === '+' && this.chance(0.3))
      return `{ ${head} ${this.pick([`${element}--`, `${element} = ${value} + ${element}`])}; }`;
    return `{ ${head} ${element} ${operator}= ${value}; }`;
  }

  /** An inner function, which may read the outer variables and assign only its own. `last` gives its last statement. */
  innerFunction(last, ...arrays) {
    const outer = { ...this };
    const j = `j${this.names++}`;
    Object.assign(this, {
      isInner: true,
      assignable: [],
      locals: [],
      jumps: [],
      counters: [j],
      readable: [...outer.readable, j, j, ...arrays.map((array) => `${array}[(${j} + 1) % 5]`)],
    });
    const text = this.scoped(
      () =>
        `(${j}) => { let o${j} = ${j}; ${this.assignable.push(`o${j}`) && this.times(this.below(3), () => this.statement(1)).join('\n')}\n${last(j)} }`,
    );
    Object.assign(this, { ...outer, names: this.names });
    return text;
  }

  nestedLoop() {
    const [tile, to] = [`u${this.names++}`, this.pick(this.assignable)];
    const count = () =>
      this.pick([0, 1, 3, 33, INNER_SLOTS, '(n & 63)', 'i % 5 * 9', `(${this.expression(1)} & 15)`, 2.5]);
    const value = () => this.expression(2);
    const store = (j) => `inner[i * ${INNER_SLOTS} + ${j}] ${this.pick(['', '+'])}= ${value()};`;
    const Class =
      { int64: 'BigInt64', uint64: 'BigUint64' }[this.sumType] ?? this.sumType[0].toUpperCase() + this.sumType.slice(1);
    return this.oneOf(
      () =>
        `parallelFor(${count()}, ${this.innerFunction(store)}); ${to} = inner[i * ${INNER_SLOTS} + ${this.below(4)}];`,
      () =>
        `${to} = parallelSum(${count()}, ${this.innerFunction(() => `return ${this.pick([`${value()} & 1023`, `(${value()} & 7) / 2`, `shape.taps[${value()} & 3]`])};`)});`,
      () =>
        `${to} = parallel${this.pick(['Min', 'Max'])}(${count()}, ${this.innerFunction(() => `return ${value()};`)});`,
      () =>
        `{ const ${tile} = new Float32Array(40); ${tile}[2] = ${value()}; parallelFor(${count()}, ${this.innerFunction((j) => `${tile}[${j}] += ${value()};`)});
        parallelFor(${count()}, ${this.innerFunction(store, tile)}); ${to} = ${tile}[${this.below(4)}]; }`,
      () =>
        `{ const ${tile} = new ${Class}Array(${SUMS}); parallelFor(${count()}, ${this.innerFunction(() => this.sharedUpdate(tile))}); ${to} = Number(${tile}[${this.below(3)}]); }`,
      () => `parallelFor(${count()}, ${this.innerFunction(() => this.sharedUpdate())});`,
    );
  }

  output() {
    if (this.isInner) return this.sharedUpdate();
    // The compiler cannot prove that this index is the call's own, so it has to take the update for a shared one.
    const unproven = `${this.pick(['y0', 'y1'])}[(i ^ 0) * ${SLOTS} + ${this.below(SLOTS)}]`;
    if (!this.chance(this.share)) return super.output();
    return this.pick([
      () => `${unproven} ${this.pick(words('+ + - * &'))}= ${this.expression(2)};`,
      () => `${unproven} = Math.${this.pick(['min', 'max'])}(${unproven}, ${this.expression(2)});`,
      () => `${unproven} = (${unproven} ?? 1) * 3 - ${this.expression(1)};`,
    ])();
  }

  statement(depth) {
    if (this.isHelper || !this.chance(this.share)) return super.statement(depth);
    const nested = this.hasNestedLoops && !this.isInner && (() => this.nestedLoop());
    return this.oneOf(
      () => this.bigStatement(),
      () => this.bigStatement(),
      () => this.literalStatement(depth),
      () => this.sharedUpdate(),
      !this.isInner && (() => this.recordStatement()),
      nested,
      nested,
      nested,
    );
  }
}
