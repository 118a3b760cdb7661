// What a recipe builds its kernel from: a team that walks along its part of the places, and joins what its members have
// found. This hides the target and the schedule, so that each recipe is written once.
import type { ScalarType } from '../../types/descriptors.js';
import { type Builder, Target } from '../ir/builder.js';
import { type Memory, storedOf, type Value } from '../ir/ir.js';
import { LANES } from '../js/access/rows.js';
import { WARP } from '../limits.js';
import type { Reader, Size } from './arguments.js';
import type { Description } from './description.js';
import { InlinedMemories } from './element-function.js';
import { memoryOf, operandNamed, Pack, type PackContext } from './pack.js';

/** It takes what a member has so far and the packs of one round, and gives what the member has then. */
type Round = (state: Value[], packs: readonly Pack[]) => readonly Value[];

/** A flat number as a row and a column, with the number of that row's first place. */
interface InRow {
  readonly row: Value;
  readonly start: Value;
}

export class Team {
  readonly code: Builder;
  readonly args: Reader;
  readonly description: Description;
  /** The number of its part, and the places of the walk that this has. */
  readonly part: Value;
  readonly begin: Value;
  readonly end: Value;
  readonly #context: PackContext;
  /** A GPU's last block may have teams to spare. They walk along nothing of the first output, but take part in barriers. */
  readonly #exists: Value;
  /** As `end`, also for those. */
  readonly #endOfPart: Value;
  readonly #member: Value;
  readonly #members: Value;
  /** For each operand, the position of the walk's first place. */
  readonly #origins: readonly Value[];
  readonly #slots = new Map<string, Memory>();
  /** Those of a walk of one round, which further walks use again. */
  #packs: readonly Pack[] | undefined;

  constructor(args: Reader, description: Description) {
    const [{ code, width }, { team, outputs, split, kept, length }] = [args, description];
    this.code = code;
    this.args = args;
    this.description = description;
    this.#context = { args, description, memories: new InlinedMemories(code, [], width) };
    const call = code.make(team === 'batch' ? 'first' : 'index', width, []);
    let [[part, output], inRow] = [
      split ? args.divide(call, split.blocksPerPart) : [args.size(0), call],
      undefined as InRow | undefined,
    ];
    [this.#member, this.#members, this.#exists] = [args.size(0), args.size(1), code.true];
    if (team === 'batch') {
      [this.#member, this.#members] = (['thread', 'lanes'] as const).map((op) => this.#sized(code.make(op, 'i32', [])));
    } else if (team === 'threads') {
      const [thread, [memberBits, teamBits]] = [code.make('thread', 'i32', []), this.#bits];
      const parted = (bits: Value): Value[] => [
        code.apply('and', thread, code.applyTo('sub', this.#powerOfTwo(bits), 1)),
        code.apply('ushr', thread, bits),
      ];
      const [member, own] = description.isAlongWalk ? parted(memberBits) : parted(teamBits).reverse();
      [this.#member, this.#members] = [member, this.#powerOfTwo(memberBits)].map((value) => this.#sized(value));
      if (typeof description.memberBits !== 'number') {
        output = code.apply(
          'add',
          code.apply('mul', output, this.#sized(this.#powerOfTwo(teamBits))),
          this.#sized(own),
        );
        this.#exists = code.apply('lt', output, args.size(outputs));
        output = code.apply('select', this.#exists, output, args.size(0));
      }
    } else if (description.keepsToRows && width === 'i32' && (split || kept.length > 0)) {
      // The lanes of a batch then share their row and their part.
      const rowLength = code.apply('width', args.size(kept.at(-1) ?? outputs));
      const rows = code.apply('udiv', code.make('first', width, []), rowLength);
      const rowsPerPart = code.apply('udiv', args.size(outputs), rowLength);
      part = code.apply('udiv', rows, rowsPerPart);
      const row = code.apply('sub', rows, code.apply('mul', part, rowsPerPart));
      output = code.apply('sub', call, code.apply('mul', part, args.size(outputs)));
      inRow = { row, start: code.apply('mul', row, rowLength) };
    }
    this.part = part;
    this.begin = split ? code.apply('mul', part, args.size(split.partLength)) : args.size(0);
    const left = code.apply('sub', args.size(length), this.begin);
    const end = split ? code.apply('add', this.begin, code.apply('min', left, args.size(split.partLength))) : left;
    this.#endOfPart = end;
    this.end = code.apply('select', this.#exists, end, this.begin);
    const origins = description.operands.map(({ origin }) => args.size(origin));
    this.#origins = this.#locate('kept', output, origins, inRow);
  }

  dtypeOf(name: string): ScalarType {
    return this.description.terms[this.description.names[name]].dtype as ScalarType;
  }

  has(name: string): boolean {
    return name in this.description.names;
  }

  /** Whether a member meets the numbers of that numbering in rising order. */
  rises(name: string): boolean {
    return this.description.operands[operandNamed(this.description, name)].walked.length === 1;
  }

  /** Each member goes through its share of the part. It gives what the member has at the end. */
  walk(initial: readonly Value[], round: Round): Value[] {
    const [{ code, args, begin, end }, { team, keepsToRows }] = [this, this.description];
    if (team === 'threads') return this.#walkOnGpu(initial, round);
    if (team === 'batch')
      return keepsToRows ? this.#walkByRows(initial, round) : this.#walkInBatches(begin, end, initial, round);
    return code.count([begin, end, args.size(1)], (at, state) => this.#visit(at, state, round), initial, 'plain');
  }

  /**
   * As `walk`, but all members take every round, so that they can call `sumsOf` in it. A GPU's team must be within a warp.
   */
  walkTogether(initial: readonly Value[], round: Round): Value[] {
    const [{ code, args, begin, end }, { team, pack, packs }] = [this, this.description];
    if (team === 'lane') return this.walk(initial, round);
    const stride = code.applyTo('mul', this.#members, pack);
    const own = code.applyTo('mul', this.#member, pack);
    const packsAt = (at: Value): Pack[] =>
      Array.from({ length: packs }, (_, which) => {
        const place = code.apply('add', own, code.apply('add', at, code.applyTo('mul', stride, which)));
        return this.#packAt(place, code.apply('lt', place, end), args.isOnCpu ? undefined : at);
      });
    const steps = [begin, this.#endOfPart, code.applyTo('mul', stride, packs)] as const;
    return code.count(steps, (at, state) => round(state, packsAt(at)), initial);
  }

  /** The sum of the members before this one, unless the team has only one, and that of all. */
  sumsOf(value: Value): [before: Value | undefined, all: Value] {
    const [{ code }, { team, isAlongWalk }] = [this, this.description];
    if (!isAlongWalk) return [undefined, value];
    if (team === 'batch') return [code.effect('prefix', [value], {}, value.type), this.join('add', value)];
    const [member, members] = [this.#member, this.#members].map((each) => code.convert('i32', each));
    const zero = code.constant(value.type, 0);
    let [before, all] = [zero, value];
    // The steps that a small team does not need add zeros, so that those of several packs can overlap.
    for (let distance = 1; distance < WARP; distance *= 2) {
      const shuffled = code.effect(
        'shuffle',
        [code.constant('i32', -1), all, code.constant('i32', distance)],
        { name: 'bfly' },
        value.type,
      );
      const isUpper = code.not(code.applyTo('eq', code.applyTo('and', member, distance), 0));
      before = code.apply('select', isUpper, code.apply('add', before, shuffled), before);
      all = code.apply(
        'select',
        code.apply('lt', code.constant('i32', distance), members),
        code.apply('add', all, shuffled),
        all,
      );
    }
    return [before, all];
  }

  /** As `walk`, place by place. `step` gets a pack, and the number of the place in it. */
  fold(initial: readonly Value[], step: (state: Value[], pack: Pack, at: number) => Value[]): Value[] {
    return this.walk(initial, (before, packs) =>
      packs.reduce((state, pack) => {
        let next = state;
        for (let at = 0; at < pack.size; at++) next = step(next, pack, at);
        return next.map((value, which) => this.code.apply('select', pack.guard, value, state[which]));
      }, before),
    );
  }

  /** It reads for all packs of a round before it writes for any, so that no load has to wait for a store. */
  readThenWrite<Read>(read: (pack: Pack) => Read, write: (pack: Pack, found: Read) => void): void {
    this.walk([], (_, packs) => {
      for (const [at, found] of packs.map(read).entries()) write(packs[at], found);
      return [];
    });
  }

  /** Stores what `compute` gives for each place of a pack. */
  write(name: string, compute: (pack: Pack) => Value[]): void {
    this.readThenWrite(compute, (pack, values) => pack.store(name, values));
  }

  /** A source's value at the part's first place, for all members. */
  first(name: string): Value {
    return new Pack(this.#context, this.#locate('walked', this.begin, this.#origins)).values(name)[0];
  }

  /** All members get the same result. Integers count as signed. */
  join(name: 'add' | 'min' | 'max', value: Value): Value {
    const [{ code }, { team, isAlongWalk, threads }] = [this, this.description];
    if (team !== 'threads') return team === 'lane' ? value : code.effect('across', [value], { name }, value.type);
    const [memberBits, teamBits] = this.#bits;
    const int = (number: number): Value => code.constant('i32', number);
    // The members' numbers in the block differ in the bits from `nearest` to below `span`.
    const [nearest, span] = isAlongWalk
      ? [int(1), this.#powerOfTwo(memberBits)]
      : [this.#powerOfTwo(teamBits), int(threads)];
    const [done, [distance, carried]] = [new Target(), code.openLoop([nearest, value], 'cold')];
    code.jump(done, [carried], code.not(code.apply('lt', distance, code.applyTo('min', span, WARP))));
    const other = code.effect('shuffle', [int(-1), carried, distance], { name: 'bfly' }, value.type);
    code.closeLoop([code.apply('add', distance, distance), code.apply(name, carried, other)]);
    const [inWarp] = code.place(done) as Value[];
    const step = code.applyTo('max', nearest, WARP);
    const acrossWarps = (): Value[] => {
      const [thread, stored] = [code.make('thread', 'i32', []), storedOf(value.type)];
      const slots = this.#slots.get(stored) ?? { space: 'shared', stored, place: 0, length: threads };
      this.#slots.set(stored, slots);
      // The first barrier keeps a fast warp from overwriting what a slow one has still to read.
      code.effect('barrier', []);
      code.access('store', slots, [thread, code.true, inWarp]);
      code.effect('barrier', []);
      const lowest = code.apply('sub', thread, code.apply('and', thread, code.apply('sub', span, step)));
      const slotAt = (offset: Value): Value =>
        code.access('load', slots, [code.apply('add', lowest, offset), code.true]);
      return code.count([step, span, step], (offset, [all]) => [code.apply(name, all, slotAt(offset))], [
        slotAt(int(0)),
      ]);
    };
    return code.when(code.apply('lt', step, span), acrossWarps, [inWarp])[0];
  }

  /** The counterpart of `store`, for all members. */
  load(name: string, offset: Value): Value {
    const [{ code, args, description }, operand] = [this, operandNamed(this.description, name)];
    return code.access('load', memoryOf(args, description, operand), [
      code.apply('add', this.#origins[operand], offset),
      code.true,
    ]);
  }

  /** Stores one value for the team, in an operand that does not change along the walk, or `offset` further. */
  store(name: string, value: Value, offset = this.args.size(0)): void {
    const [{ code, args, description }, operand] = [this, operandNamed(this.description, name)];
    const isLeader =
      description.team === 'threads' ? code.and(this.#exists, code.applyTo('eq', this.#member, 0)) : code.true;
    code.access('store', memoryOf(args, description, operand), [
      code.apply('add', this.#origins[operand], offset),
      isLeader,
      value,
    ]);
  }

  /** The binary logarithms of a team's threads, and of a block's teams. */
  get #bits(): [members: Value, teams: Value] {
    const [{ code, args }, { memberBits, threads }] = [this, this.description];
    const members = code.convert('i32', args.size(memberBits));
    return [members, code.apply('sub', code.constant('i32', Math.log2(threads)), members)];
  }

  #powerOfTwo(bits: Value): Value {
    return this.code.apply('shl', this.code.constant('i32', 1), bits);
  }

  #sized(value: Value): Value {
    return this.code.make('uconvert', this.args.width, [value]);
  }

  /** Gives each operand's position at a flat number along some axes. */
  #locate(which: 'kept' | 'walked', flat: Value, origins: readonly Value[], known?: InRow): Value[] {
    const [{ code, args }, divisors] = [this, this.description[which]];
    const last: Size | undefined = divisors.at(-1);
    const [row, column] = last === undefined || known ? [known?.row, flat] : args.divide(flat, last);
    const coordinates = row ? [row] : [];
    for (const divisor of divisors.slice(0, -1).reverse())
      coordinates.splice(0, 1, ...args.divide(coordinates[0], divisor));
    return this.description.operands.map((operand, at) => {
      const strides = operand[which].map((stride) => args.size(stride));
      const step = strides.pop() ?? args.size(0);
      if (strides.length === 0) return code.apply('add', code.apply('mul', flat, step), origins[at]);
      const ofRow = strides.reduce(
        (sum, stride, axis) => code.apply('add', sum, code.apply('mul', coordinates[axis], stride)),
        origins[at],
      );
      const rest = known ? code.apply('sub', ofRow, code.apply('mul', known.start, step)) : ofRow;
      return code.apply('add', code.apply('mul', column, step), rest);
    });
  }

  #isInBounds(positions: readonly Value[]): Value {
    const { bounds } = this.description;
    const coordinates = positions.slice(positions.length - bounds.length);
    return this.code.and(...bounds.map((bound, at) => this.code.apply('lt', coordinates[at], this.args.size(bound))));
  }

  /** One place that the walk has. Nothing is computed for it if it is outside its tile's bounds. */
  #visit(at: Value, state: Value[], round: Round, inRow?: InRow): readonly Value[] {
    const [{ code }, positions] = [this, this.#locate('walked', at, this.#origins, inRow)];
    return code.when(this.#isInBounds(positions), () => round(state, [new Pack(this.#context, positions)]), state);
  }

  /**
   * Loads need no guard for a pack past the end if it reads the places of another instead, and that takes fewer
   * instructions. `other` is a place that the walk has.
   */
  #packAt(at: Value, guard: Value, other: Value | undefined): Pack {
    const { code } = this;
    const positions = this.#locate('walked', other ? code.apply('select', guard, at, other) : at, this.#origins);
    const isInBounds = this.#isInBounds(positions);
    const [exists, mayLoad] = [code.and(guard, isInBounds), other ? isInBounds : code.and(guard, isInBounds)];
    return new Pack(this.#context, positions, this.description.pack, exists, mayLoad);
  }

  #walkOnGpu(initial: readonly Value[], round: Round): Value[] {
    const [{ code, args, begin, end }, { pack, packs, hasRounds, hasTail }] = [this, this.description];
    const whole = hasTail ? code.applyTo('and', end, -pack) : end;
    const stride = code.applyTo('mul', this.#members, pack);
    const first = code.apply('add', code.applyTo('mul', this.#member, pack), begin);
    const step = (at: Value, state: Value[]): readonly Value[] => {
      if (pack * packs === 1) return this.#visit(at, state, round);
      const packAt = (which: number): Pack => {
        const place = code.apply('add', at, code.applyTo('mul', stride, which));
        const guard = hasRounds && which === 0 ? code.true : code.apply('lt', place, whole);
        return this.#packAt(place, guard, hasRounds ? at : hasTail ? undefined : args.size(0));
      };
      const all = this.#packs ?? Array.from({ length: packs }, (_, which) => packAt(which));
      if (!hasRounds) this.#packs = all;
      return round(state, all);
    };
    const steps = [first, whole, code.applyTo('mul', stride, packs)] as const;
    const state = hasRounds ? code.count(steps, step, initial) : [...step(first, [...initial])];
    if (!hasTail) return state;
    const rest = [code.apply('add', code.apply('max', whole, begin), this.#member), end, this.#members] as const;
    return code.count(rest, (at, carried) => this.#visit(at, carried, round), state);
  }

  /** While they last it takes several whole batches in a round, which share the instructions of the loop. */
  #walkInBatches(from: Value, to: Value, initial: readonly Value[], round: Round, inRow?: InRow): Value[] {
    const [{ code, args }, { packs }] = [this, this.description];
    const whole =
      packs > 1 ? code.apply('sub', to, code.applyTo('and', code.apply('sub', to, from), packs * LANES - 1)) : from;
    const packsAt = (at: Value): Pack[] =>
      Array.from({ length: packs }, (_, which) => {
        const place = code.applyTo('add', code.apply('add', this.#member, at), which * LANES);
        return new Pack(this.#context, this.#locate('walked', place, this.#origins, inRow));
      });
    const steps = [from, whole, args.size(packs * LANES)] as const;
    const state = packs > 1 ? code.count(steps, (at, carried) => round(carried, packsAt(at)), initial) : initial;
    const rest = [code.apply('add', this.#member, whole), to, this.#members] as const;
    return code.count(rest, (at, carried) => this.#visit(at, carried, round, inRow), state, 'nested');
  }

  #walkByRows(initial: readonly Value[], round: Round): Value[] {
    const [{ code, args, begin, end }, rowLength] = [this, this.description.walked.at(-1) as Size];
    const [done, [from, ...state]] = [new Target(), code.openLoop([begin, ...initial], 'cold')];
    code.jump(done, state, code.not(code.apply('lt', from, end)));
    const [row, column] = args.divide(from, rowLength);
    const start = code.apply('sub', from, column);
    const to = code.apply('add', start, code.apply('min', args.size(rowLength), code.apply('sub', end, start)));
    code.closeLoop([to, ...this.#walkInBatches(from, to, state, round, { row, start })]);
    return code.place(done) as Value[];
  }
}
