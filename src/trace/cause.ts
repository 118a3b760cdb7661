// Finding the user's call that the library is working for. It is read off the stack, so calls cost nothing for it
// while nobody is looking.
import type { Cause } from './messages.js';

/** The folder of the bundle. */
const LIBRARY = import.meta.url.slice(0, import.meta.url.lastIndexOf('/') + 1);
const DEEPEST = 48;

/** The cause of the async call that was resumed last. The stack no longer shows it. */
export const resumed: { cause: Cause | undefined } = { cause: undefined };

function stackFrames(): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_, frames) => frames;
    Error.stackTraceLimit = DEEPEST;
    return new Error().stack as unknown as NodeJS.CallSite[];
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}

export function findCause(): Cause {
  let access = '';
  let site: string | undefined;
  for (const frame of stackFrames()) {
    if (frame.isAsync() && access === 'runAsync') break;
    const file = frame.getFileName();
    if (!file || file.startsWith('node:')) continue;
    if (!file.startsWith(LIBRARY)) {
      site = `${file}:${frame.getLineNumber()}:${frame.getColumnNumber()}`;
      break;
    }
    access = frame.getFunctionName() ?? access;
  }
  return access === 'runAsync' && resumed.cause ? resumed.cause : { access, site };
}
