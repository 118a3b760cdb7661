import { describe, expect, test } from 'vitest';
import { refusal } from '../support/expect.js';
import { signal } from '../support/signals.js';
import { inWorkers } from '../support/threads.js';
import { counting } from '../support/vectors.js';

describe.each([2, 3, 5])('%i threads that each hold one range and want the next', (count) => {
  const ring = () => ({
    handles: counting(count)
      .chunks(1)
      .map((chunk) => chunk.share()),
    holding: signal(),
  });

  test('blocking: exactly one gets DEADLOCK, and the others go on', async () => {
    const outcomes = await inWorkers(
      count,
      ({ UVec, meet, messageOf }, { handles, holding, index }) =>
        messageOf(() =>
          UVec.attach(handles[index]).write(() => {
            meet(holding, handles.length);
            UVec.attach(handles[(index + 1) % handles.length]).read(() => {});
          }),
        ),
      ring(),
    );
    const failures = outcomes.filter((outcome) => outcome !== 'no error');
    expect(failures).toEqual([expect.stringMatching(/^ERR_UVEC_DEADLOCK: .*thread \d+ holds a write lease/)]);
  });

  test('is no deadlock if one of them waits in the async form, and can give up', async () => {
    const outcomes = await inWorkers(
      count,
      ({ UVec, meet, messageOf }, { handles, holding, index }) =>
        messageOf(() =>
          UVec.attach(handles[index]).writeAsync(() => {
            meet(holding, handles.length);
            const next = UVec.attach(handles[(index + 1) % handles.length]);
            return index === 0 ? next.readAsync(() => {}, { timeoutMs: 150 }) : next.read(() => {});
          }),
        ),
      ring(),
    );
    expect(outcomes).toEqual([expect.stringMatching(/^ERR_UVEC_TIMEOUT/), ...Array(count - 1).fill('no error')]);
  });
});

test("a cycle through read leases and the library's own writes is found too", async () => {
  const v = counting(1);
  const outcomes = await inWorkers(
    2,
    ({ UVec, meet, messageOf }, { handles, holding, index }) =>
      messageOf(() =>
        UVec.attach(handles[index]).read(() => {
          meet(holding, 2);
          UVec.attach(handles[1 - index]).fill(1);
        }),
      ),
    { handles: [v.share(), counting(1).share()], holding: signal() },
  );
  expect(outcomes.sort()).toEqual([expect.stringMatching(/^ERR_UVEC_DEADLOCK/), 'no error']);
});

test('a deadlock leaves nothing behind', () => {
  const v = counting(2);
  expect(() => v.read(() => v.fill(1))).toThrow(refusal('DEADLOCK'));
  expect(v.write((xs) => [...xs], { timeoutMs: 0 })).toEqual([0, 1]);
});
