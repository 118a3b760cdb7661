// Tells ThreadSanitizer's reports on the addon from those on Node.
//
// Node is not instrumented. The runtime sees its calls to malloc, memcpy and pthreads but not the atomics that order
// them, and reports races that are none. A suppression file cannot single these out: `race:` matches any frame, and
// each stack of ours starts in Node; `called_from_lib:` is refused, because V8 maps the binary twice.
import { execFileSync } from 'node:child_process';

const WARNING = /^={18}\nWARNING: ThreadSanitizer: .*\n([\s\S]*?)^={18}\n/gm;
/** Paragraphs that say where a thread, a mutex or a block came from. */
const BACKGROUND = /^\s*(Thread T\d+ .* created|Mutex M\d+ .*created at|Location is|As if synchronized)/;
const RUNTIME = /\((libtsan|libstdc\+\+|libc)\.so/;

/** The frame that made the access, or that asked the runtime to. */
const actorOf = (stack) => stack.split('\n').find((line) => /^\s+#\d+ /.test(line) && !RUNTIME.test(line)) ?? '';

function involvesAddon(report) {
  const actors = report.split('\n\n').flatMap((stack) => (BACKGROUND.test(stack) ? [] : [actorOf(stack)]));
  // The loader frees the thread-local variables of a thread that has ended, under a lock that the runtime cannot see.
  const freesThreadLocals =
    actors.some((actor) => actor.includes('(ld-linux')) && /Thread T\d+ .*finished/.test(report);
  const isAddon = (actor) => actor.includes('(uvec.node+');
  // The runtime does not see libuv close a descriptor, nor memfd_create or fcntl give its number out again.
  const reusesDescriptor =
    report.includes('Location is file descriptor') && actors.some((actor) => actor.includes('(node+'));
  return !freesThreadLocals && !reusesDescriptor && actors.some(isAddon);
}

/** `log` without the warnings in which the addon made none of the accesses. All else stays. */
export function withoutNodesOwn(log) {
  return log
    .replace(WARNING, (warning, report) => (involvesAddon(report) ? warning : ''))
    .replace(/^ThreadSanitizer: reported \d+ warnings\n/gm, '');
}

/** Names the addon's frames. The runtime cannot: it reads symbols once, which may be before the addon is loaded. */
export function withSymbols(log, addon) {
  return log.replace(/<null> <null> \(uvec\.node\+(0x[0-9a-f]+)\)/g, (_, offset) =>
    execFileSync('addr2line', ['-Cfps', '-e', addon, offset], { encoding: 'utf8' }).trim(),
  );
}
