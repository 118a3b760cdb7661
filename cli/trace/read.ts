// Reading a trace a line at a time, since it may be longer than a string can be.
import { open } from 'node:fs/promises';
import type { CopyMessage, EvictMessage, LaunchMessage, WaitMessage } from 'uvec';

/** Times are in microseconds. */
interface Event<Category, Message> {
  cat: Category;
  ts: number;
  dur?: number;
  args: Message & { thread: number };
}

export type CopyEvent = Event<'copy', CopyMessage>;
export type WaitEvent = Event<'wait', WaitMessage>;
export type TraceEvent = CopyEvent | WaitEvent | Event<'launch', LaunchMessage> | Event<'evict', EvictMessage>;

/** The numbers that the summary adds up. */
const NUMBERS = new Map<unknown, string[]>([
  ['copy', ['vector', 'begin', 'end', 'bytes']],
  ['wait', ['ms']],
  ['launch', []],
  ['evict', []],
]);

/** Null for a line that has nothing to sum up, and undefined for one that makes no sense. */
function parseLine(line: string): TraceEvent | null | undefined {
  if (line === ']') return null;
  try {
    const event = JSON.parse(line.endsWith(',') ? line.slice(0, -1) : line);
    if (event.ph === 'M' || event.ph === 'e') return null;
    const isSound = NUMBERS.get(event.cat)?.every((name) => typeof event.args[name] === 'number');
    return isSound && typeof event.ts === 'number' ? event : undefined;
  } catch {
    return undefined;
  }
}

/** A last line that was cut short is left out. */
export async function* readTrace(path: string): AsyncGenerator<TraceEvent> {
  const file = await open(path);
  try {
    const start = '[\n{"ph":"M"';
    const { buffer } = await file.read(Buffer.alloc(start.length), 0, start.length, 0);
    if (buffer.toString() !== start)
      throw new Error(`${path} is not a trace as UVEC_TRACE writes it, with one event to a line.`);
    let [number, damaged] = [1, 0];
    for await (const line of file.readLines({ start: 2 })) {
      if (damaged) throw new Error(`line ${damaged} of ${path} is damaged.`);
      number++;
      const event = parseLine(line);
      if (event) yield event;
      else if (event === undefined) damaged = number;
    }
  } finally {
    await file.close();
  }
}
