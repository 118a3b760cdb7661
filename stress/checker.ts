// Judges what threads saw against the ledger. It asks the library nothing.
//
// A write takes effect at some moment between its stamp and its end, so two writes that overlap in time may land in
// either order. A value is stale only if its write had ended before the floor's write began.
import type { Journal, ViolationKind } from './journal.js';
import { type Ledger, OPEN, SPOILED, type Write } from './ledger.js';
import type { Range } from './plan.js';

export type StaleKind = 'stale-read' | 'lost-write';
type Finding = [ViolationKind, string] | undefined;

const MOST_OVERTAKERS = 100;

const covers = (write: Write, index: number): boolean => write.begin <= index && index < write.end;

export class Checker {
  constructor(
    readonly ledger: Ledger,
    readonly journal: Journal,
  ) {}

  /** To be taken before a read can take effect. */
  floors({ vector, begin, end }: Range): number[] {
    const floors: number[] = [];
    for (let index = begin; index < end; index++) floors.push(this.ledger.floor(vector, index));
    return floors;
  }

  /** `ceiling` is the clock at a time when the read had taken effect, or had been queued. */
  checkRead(range: Range, values: ArrayLike<number>, floors: number[], ceiling: number, stale: StaleKind): void {
    let write: Write | undefined;
    for (let index = range.begin, at = 0; index < range.end; index++, at++) {
      const stamp = values[at];
      let finding: Finding;
      if (at === 0 || stamp !== values[at - 1]) {
        const left = write;
        write = this.ledger.find(stamp);
        finding = this.#judgeWrite(range, stamp, write, ceiling);
        if (left && write) finding ??= judgeSeam(index, values[at - 1], left, stamp, write);
      }
      if (write && !covers(write, index)) finding ??= ['corrupt-read', 'which was written elsewhere'];
      if (write && write.ended < floors[at]) finding ??= this.#judgeStale(floors[at], stale);
      if (finding) {
        const read = Array.from(values).join(' ');
        this.journal.report(finding[0], `element ${index} holds ${stamp}, ${finding[1]}. Read: ${read}`, range);
        return;
      }
    }
  }

  /** At the end of a lease: no write may have both begun and taken effect since the clock showed `since`. */
  checkAlone(range: Range, since: number, writing: boolean): void {
    const intruder = this.floors(range).find((floor) => floor > since);
    if (intruder === undefined) return;
    const detail = `write ${intruder} took place under another's ${writing ? 'write' : 'read'} lease`;
    this.journal.report(writing ? 'overlapping-writers' : 'torn-read', detail, range);
  }

  /** At the end of a host lease: the elements must be as its holder last saw or left them. */
  checkKept(range: Range, values: ArrayLike<number>, expected: ArrayLike<number>, writing: boolean): void {
    for (let at = 0; at < values.length; at++) {
      if (values[at] === expected[at]) continue;
      const detail = `element ${range.begin + at} went from ${expected[at]} to ${values[at]} under a lease`;
      this.journal.report(writing ? 'overlapping-writers' : 'torn-read', detail, range);
      return;
    }
  }

  /** For an operation on these ranges that was refused as poisoned. */
  checkPoisoned(targets: readonly { range: Range; floors: number[] }[]): void {
    if (targets.some(({ range, floors }) => this.ledger.mayBePoisoned(range, floors))) return;
    this.journal.report('false-poison', 'refused as poisoned, but no writer left it unfinished', targets[0]?.range);
  }

  checkCopies(where: string, staleBytes: number, copiedBytes: number): void {
    if (copiedBytes <= staleBytes) return;
    this.journal.report('double-copy', `${staleBytes} bytes were stale on ${where}, and ${copiedBytes} were copied`);
  }

  checkProgress(thread: number, idleSeconds: number, limitSeconds: number): void {
    if (idleSeconds >= limitSeconds) this.#reportIdle('hang', thread, `${Math.round(idleSeconds)} s`);
  }

  /** For a thread that has waited for long. */
  checkOvertaken(thread: number, idleSeconds: number, othersOperations: number): void {
    if (othersOperations < MOST_OVERTAKERS) return;
    this.#reportIdle(
      'no-progress',
      thread,
      `${Math.round(idleSeconds)} s, in which others finished ${othersOperations}`,
    );
  }

  checkFreed(device: string, { usedBytes, mirrors }: { usedBytes: number; mirrors: number }): void {
    if (usedBytes === 0 && mirrors === 0) return;
    this.journal.report('leak', `${usedBytes} bytes in ${mirrors} mirrors are left on ${device}`);
  }

  #reportIdle(kind: ViolationKind, thread: number, time: string): void {
    const step = this.journal.lastStep(thread);
    const detail = `thread ${thread} has finished no operation for ${time}`;
    this.journal.report(kind, step ? `${detail}. It last began: ${step.operation}` : detail, step);
  }

  #judgeWrite(range: Range, stamp: number, write: Write | undefined, ceiling: number): Finding {
    if (stamp === 0 || stamp > this.ledger.now()) return ['corrupt-read', 'which nobody wrote'];
    if (!write) return undefined;
    if (write.vector !== range.vector) return ['corrupt-read', `which was written to vector ${write.vector}`];
    if (write.state === SPOILED) return ['missed-poison', 'from a write that was left half done'];
    if (write.state === OPEN) return ['torn-read', 'from a write that has not finished'];
    return stamp > ceiling ? ['late-read', `from a write that began after the read, at ${ceiling}`] : undefined;
  }

  #judgeStale(floor: number, stale: StaleKind): Finding {
    if (this.ledger.find(floor)?.state === SPOILED)
      return ['missed-poison', `though write ${floor} was left half done`];
    return [stale, `though write ${floor} came after that`];
  }
}

/** Where two writes meet, at `index`: one that covers the other's side too must be the earlier. */
function judgeSeam(index: number, leftStamp: number, left: Write, rightStamp: number, right: Write): Finding {
  const leftIsEarlier = covers(left, index) || left.ended < rightStamp;
  const rightIsEarlier = covers(right, index - 1) || right.ended < leftStamp;
  if (!leftIsEarlier || !rightIsEarlier) return undefined;
  return ['torn-read', `beside ${leftStamp}, which no order of those two writes explains`];
}
