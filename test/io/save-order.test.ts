// The saves of a process to one file end in the order of their calls. A lease holds the earlier one back.
import { mkdirSync, mkdtempSync, readdirSync, renameSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { load, save } from 'uvec/npy';
import { describe, expect, onTestFinished, test } from 'vitest';
import { refusal } from '../support/expect.js';
import { FORMATS, scratchFolder } from '../support/npy.js';
import { raise, signal } from '../support/signals.js';
import { openDescriptors, testOnPosix } from '../support/system.js';
import { spawn } from '../support/threads.js';
import { ints, owned, range } from '../support/vectors.js';

const scratch = scratchFolder();
const PATIENCE = { timeout: 20_000, interval: 5 };

const of = (value: number) => owned(ints([value]));
const valueIn = async (path: string) => owned(await load(path)).get(0);

function newFile() {
  const folder = mkdtempSync(join(scratch, 'order-'));
  return { folder, path: join(folder, 'file') };
}

/** A vector that no save can read until `release` is called. */
function held(value: number) {
  const v = of(value);
  const lease = v.lease('write');
  onTestFinished(() => lease.release());
  return { v, release: () => lease.release() };
}

const expectHeldBack = (target) =>
  expect(save(target, of(-1), { timeoutMs: 0 })).rejects.toThrow(/TIMEOUT.*an earlier save to the file/);

describe.each(FORMATS)('behind a save as %s', (_, format) => {
  test('a later one waits, and one to another file does not', async () => {
    const [{ folder, path }, { v, release }, ended] = [newFile(), held(1), []];
    const saves = [format.save(path, { v }), save(path, of(2))].map((each, i) => each.then(() => ended.push(i)));
    await expectHeldBack(path);
    await save(`${path}2`, of(3));
    release();
    await Promise.all(saves);
    expect([ended, await valueIn(path), readdirSync(folder).sort()]).toEqual([[0, 1], 2, ['file', 'file2']]);
  });
});

testOnPosix.each(['new', 'existing'])('all spellings of a path to a %s file share its order', async (state) => {
  const [{ folder, path }, { v, release }] = [newFile(), held(1)];
  if (state === 'existing') await save(path, of(0));
  mkdirSync(join(folder, 'a/b'), { recursive: true });
  symlinkSync('../file', join(folder, 'a/link'));
  symlinkSync(join(folder, 'a/link'), join(folder, 'chain'));
  symlinkSync('a/b', join(folder, 'deep'));
  const first = save(path, v);
  for (const target of [
    relative('.', path),
    pathToFileURL(path),
    ...['/./file', '/a/link', '/chain', '/deep/../../file'].map((rest) => folder + rest),
  ])
    await expectHeldBack(target);
  release();
  await first;
  expect(await valueIn(path)).toBe(1);
});

test('a path keeps its order when its folder is replaced', async () => {
  const [{ folder, path }, { v, release }] = [newFile(), held(1)];
  const first = save(path, v);
  await expectHeldBack(path);
  renameSync(folder, `${folder}.old`);
  mkdirSync(folder);
  await expectHeldBack(path);
  const second = save(path, of(2));
  release();
  await Promise.all([first, second]);
  expect(await valueIn(path)).toBe(2);
});

test('many saves end in order, whatever their sizes, and none counts its own work against its timeout', async () => {
  const [{ path }, ended, before] = [newFile(), [], openDescriptors()];
  await save(path, of(0), { timeoutMs: 0 });
  const values = range(0, 100).map((i) => owned(ints(Array(i % 10 === 0 ? 2 ** 18 : 1).fill(i))));
  await Promise.all(values.map((v, i) => save(path, v).then(() => ended.push(i))));
  expect([ended, await valueIn(path)]).toEqual([range(0, 100), 99]);
  await expect.poll(openDescriptors).toBeLessThanOrEqual(before);
});

test('a save that is aborted or fails neither holds up later ones nor lets them pass earlier ones', async () => {
  const [{ folder, path }, first, second, controller] = [newFile(), held(1), held(2), new AbortController()];
  const oldest = save(path, first.v);
  const failing = expect(save(path, second.v)).rejects.toEqual(refusal('DISPOSED'));
  const aborted = expect(save(path, of(3), { signal: controller.signal })).rejects.toBe('enough');
  await expect.poll(() => readdirSync(folder), PATIENCE).toHaveLength(1);
  controller.abort('enough');
  second.v.dispose();
  await Promise.all([failing, aborted]);
  await expectHeldBack(path);
  expect(readdirSync(folder)).toEqual([]);
  const newest = save(path, of(4));
  first.release();
  await Promise.all([oldest, newest]);
  expect(await valueIn(path)).toBe(4);
});

test.each(['goes on', 'is terminated'])('a save waits for that of a blocked thread, which then %s', async (fate) => {
  const [{ path }, called, go] = [newFile(), signal(), signal()];
  const thread = spawn(
    async ({ UVec, load, raise, waitFor }, { path, called, go }) => {
      const saving = load('uvec/npy').save(path, UVec.full('int32', 1, 1));
      raise(called);
      waitFor(go);
      await saving;
    },
    { path, called, go },
  );
  await thread.until(called);
  const later = save(path, of(2));
  await expectHeldBack(path);
  await save(`${path}2`, of(3));
  if (fate === 'goes on') raise(go);
  await Promise.all([later, fate === 'goes on' ? thread.result : thread.worker.terminate()]);
  expect(await valueIn(path)).toBe(2);
});
