// `min`, `max`, `argMin` and `argMax`.
import type { ScalarType } from '../../types/descriptors.js';
import type { Builder } from '../ir/builder.js';
import { bytesOf, isFloat, type Value } from '../ir/ir.js';
import { computedAs, convertElement, isFloatType, machineTypeOf, withPlainNan } from './conversions.js';
import type { Pack } from './pack.js';
import { type Details, joinAll, type Reducer, sourceAs, stateAt } from './reducer.js';
import type { Team } from './team.js';

/** Elements are compared as floats or as signed integers. */
const keyType = ({ from }: Details): ScalarType =>
  isFloatType(from) ? computedAs(from) : bytesOf(from) === 8 ? 'int64' : 'int32';

/** This also turns a key of an integer back. */
const flipped = (code: Builder, value: Value, dtype: ScalarType): Value =>
  dtype === 'uint32' || dtype === 'uint64' ? code.applyTo('xor', value, 1n << BigInt(8 * bytesOf(dtype) - 1)) : value;

/** The first of two zeros decides the sign of a float's result. */
const needsIndex = ({ name, from }: Details): boolean => name.startsWith('arg') || isFloatType(from);

/** Gives a key and its index. */
type Candidate = (pack: Pack, at: number) => Value[];

/** Finds the first of the least or of the greatest keys. NaN wins. */
class Contest {
  readonly #team: Team;
  readonly #code: Builder;
  readonly #name: 'min' | 'max';
  readonly #worst: Value;
  /** It is above every index with its tag. */
  readonly #none: Value;

  constructor(team: Team, details: Details) {
    const [{ code }, type, isLeast] = [team, machineTypeOf(keyType(details)), details.name.endsWith('in')];
    const largestOf = (dtype: ScalarType): bigint => (1n << BigInt(8 * bytesOf(dtype) - 1)) - 1n;
    const largest = isFloat(type) ? Infinity : largestOf(keyType(details));
    this.#team = team;
    this.#code = code;
    this.#name = isLeast ? 'min' : 'max';
    this.#worst = code.constant(type, isLeast ? largest : isFloat(type) ? -Infinity : ~largest);
    this.#none = code.constant(machineTypeOf(details.index), largestOf(details.index));
  }

  key(candidate: Candidate): Value {
    return joinAll(this.#team, this.#name, [this.#worst], (pack, at) => candidate(pack, at).slice(0, 1))[0];
  }

  /** With `isRising`, a member meets the indices in order. */
  keyAndIndex(candidate: Candidate, isRising: boolean): Value[] {
    const [team, code] = [this.#team, this.#code];
    // If no key beats the worst, all are equal, and the index 0 is right.
    const [best, index] = team.fold([this.#worst, code.constant(this.#none.type, 0)], (state, pack, at) => {
      const [[old, oldIndex], next] = [state, candidate(pack, at)];
      const winsTie = isRising
        ? code.false
        : code.and(code.not(this.#beats(old, next[0])), code.apply('lt', next[1], oldIndex));
      const isBetter = code.or(this.#beats(next[0], old), winsTie);
      return next.map((value, which) => code.apply('select', isBetter, value, state[which]));
    });
    const top = team.join(this.#name, best);
    const isTop = code.or(code.apply('eq', best, top), code.not(this.#isNumber(best)));
    return this.#first(top, code.apply('select', isTop, this.#tagged(best, index), this.#none));
  }

  /** For floats whose index matters only if the result is a zero. It walks again then, and else needs far fewer instructions. */
  keyAndFirstZero(candidate: Candidate): Value[] {
    const [team, code, top] = [this.#team, this.#code, this.key(candidate)];
    const findZeros = (): Value[] =>
      team.fold([this.#none], ([first], pack, at) => {
        const [key, index] = candidate(pack, at);
        return [
          code.apply(
            'min',
            first,
            code.apply('select', code.applyTo('eq', key, 0), this.#tagged(key, index), this.#none),
          ),
        ];
      });
    return this.#first(
      top,
      code.when(code.applyTo('eq', top, 0), findZeros, [this.#tagged(top, code.constant(this.#none.type, 0))])[0],
    );
  }

  #isNumber(key: Value): Value {
    return isFloat(key.type) ? this.#code.apply('eq', key, key) : this.#code.true;
  }

  #beats(a: Value, b: Value): Value {
    const code = this.#code;
    return code.and(
      code.not(this.#name === 'min' ? code.apply('le', b, a) : code.apply('le', a, b)),
      this.#isNumber(b),
    );
  }

  /** The index, with a float's sign as a further lowest bit. One join then finds both. */
  #tagged(key: Value, index: Value): Value {
    const [code, twice] = [this.#code, this.#code.apply('add', index, index)];
    if (!isFloat(key.type)) return twice;
    return code.apply(
      'add',
      twice,
      code.convert(index.type, code.applyTo('ushr', code.bitsOf(key), key.type === 'f32' ? 31 : 63)),
    );
  }

  #first(top: Value, tagged: Value): Value[] {
    const [code, first] = [this.#code, this.#team.join('min', tagged)];
    const index = code.applyTo('ushr', first, 1);
    if (!isFloat(top.type)) return [top, index];
    const size = code.apply('abs', top);
    const signed = code.apply(
      'select',
      code.applyTo('eq', code.applyTo('and', first, 1), 1),
      code.apply('neg', size),
      size,
    );
    return [withPlainNan(code, signed), index];
  }
}

export const EXTREME: Reducer = {
  usesIndex: needsIndex,
  stateTypes: (details) => [keyType(details), ...(needsIndex(details) ? [details.index] : [])],
  gather(team, details) {
    const [{ code, args }, { name, from, index }, contest] = [team, details, new Contest(team, details)];
    const candidate: Candidate = (pack, at) => [
      flipped(code, sourceAs(team, details, computedAs(from))(pack, at), from),
      ...(team.has('index') ? [code.convert(machineTypeOf(index), pack.values('index')[at])] : []),
    ];
    if (!needsIndex(details)) return [contest.key(candidate)];
    // A GPU waits for memory, and the CPU for its instructions.
    return args.isOnCpu && !name.startsWith('arg')
      ? contest.keyAndFirstZero(candidate)
      : contest.keyAndIndex(candidate, team.rises('index'));
  },
  merge(team, details) {
    const contest = new Contest(team, details);
    if (!needsIndex(details)) return [contest.key((pack, at) => stateAt(pack, at, 1))];
    return contest.keyAndIndex((pack, at) => stateAt(pack, at, 2), false);
  },
  finish: ({ code }, [key, index], { name, from, to }) => [
    name.startsWith('arg')
      ? code.convert(machineTypeOf(to), index)
      : convertElement(code, flipped(code, key, from), computedAs(from), to),
  ],
};
