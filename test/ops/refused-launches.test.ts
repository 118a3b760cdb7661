// An operation is several launches, and the driver may refuse any of them.
import { UVec } from 'uvec';
import { failNext } from 'uvec/emulator';
import { argMax, convert, gather, max, scan, scatter, select, sort, topK } from 'uvec/ops';
import { expect, test } from 'vitest';
import { contents, owned } from '../support/vectors.js';

const device = 'emu:0';
const LENGTH = 140_000;

/** What is left in `out` after each of the launches has been refused in turn. */
function outcomesOf(call, length) {
  const reversed = Uint32Array.from({ length: LENGTH }, (_, at) => LENGTH - 1 - at);
  const [x, spare] = [owned(UVec.from(reversed, { device })), owned(UVec.zeros('uint32', 1, { device }))];
  const outcomes: string[] = [];
  for (let after = 0; ; after++) {
    const out = owned(UVec.full('uint32', length, 7, { device }));
    failNext(device, 'launch', { after });
    try {
      call(x, out);
    } catch (error) {
      expect(error.code).toBe('ERR_UVEC_DRIVER');
      try {
        outcomes.push(contents(out).every((value) => value === 7) ? 'unchanged' : 'changed');
      } catch ({ code }) {
        outcomes.push(code);
      }
      continue;
    }
    expect(() => spare.fill(0, { device })).toThrow('ERR_UVEC_DRIVER'); // the fault that the call did not reach
    return outcomes;
  }
}

test.each([
  ['max', (x, out) => max(x, { out }), 1],
  ['argMax', (x, out) => argMax(x, { out }), 1],
  ['convert', (x, out) => convert(x.reinterpret('int32'), 'uint32', { out }), LENGTH],
  ['scan', (x, out) => scan(x, { out }), LENGTH],
  ['topK', (x, out) => topK(x, 10, { out: { values: out } }), 10],
  ['select', (x, out) => select(x, x, { out }), LENGTH],
  ['gather', (x, out) => gather(x, x, { out }), LENGTH],
  ['scatter', (x, out) => scatter(out, x, x), LENGTH],
  ['gather in place', (x, out) => gather(out, x, { out }), LENGTH],
  [
    'scatter into a transposed tensor',
    (x, out) => scatter(out.tensor([2, LENGTH]).permute(1, 0), x.view(0, 1), x.view(0, 2)),
    2 * LENGTH,
  ],
])('%s leaves out as it was, whichever launch is refused', (_, call, length) => {
  expect([...new Set(outcomesOf(call, length))]).toEqual(['unchanged']);
});

test('a long sort poisons out once a pass has written there', () => {
  const outcomes = outcomesOf((x, out) => sort(x, { out }), LENGTH);
  expect([...new Set(outcomes)]).toEqual(['unchanged', 'ERR_UVEC_POISONED']);
});
