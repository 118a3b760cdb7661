// Finding the user's call that the library is working for. It is read off the stack, so calls cost nothing for it
// while nobody is looking.
import { findSourceMap } from 'node:module';
import { fileURLToPath } from 'node:url';
import { LIBRARY_URL } from '../native/addon.js';
import type { Cause } from './messages.js';

/** The folder of the bundle. The stack names an ES module by its URL, and CommonJS by its path. */
const FOLDER_URL = new URL('.', LIBRARY_URL);
const LIBRARY = LIBRARY_URL.endsWith('.cjs') ? fileURLToPath(FOLDER_URL) : FOLDER_URL.href;
const DEEPEST = 48;

/** The cause of the async call that was resumed last. The stack no longer shows it. */
export const resumed: { cause: Cause | undefined } = { cause: undefined };

/** Returns no frames where `Error` is frozen. */
function stackFrames(): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  if (!Reflect.set(Error, 'prepareStackTrace', (_: Error, frames: NodeJS.CallSite[]) => frames)) return [];
  try {
    Reflect.set(Error, 'stackTraceLimit', DEEPEST);
    return new Error().stack as unknown as NodeJS.CallSite[];
  } finally {
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  }
}

/** Returns the frame's position in the original source, if Node has its source map. */
function siteOf(file: string, frame: NodeJS.CallSite): string {
  const [line, column] = [frame.getLineNumber() ?? 0, frame.getColumnNumber() ?? 0];
  const entry = findSourceMap(file)?.findEntry(line - 1, column - 1);
  if (!entry || !('originalSource' in entry)) return `${file}:${line}:${column}`;
  return `${entry.originalSource}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
}

export function findCause(): Cause {
  let access = '';
  let site: string | undefined;
  for (const frame of stackFrames()) {
    if (frame.isAsync() && access === 'runAsync') break;
    const file = frame.getFileName();
    if (!file || file.startsWith('node:')) continue;
    if (!file.startsWith(LIBRARY)) {
      site = siteOf(file, frame);
      break;
    }
    access = frame.getFunctionName() ?? access;
  }
  return access === 'runAsync' && resumed.cause ? resumed.cause : { access, site };
}
