// What all formats share: sources, targets and options.
import { once } from 'node:events';
import { createReadStream, createWriteStream, readFileSync, writeFileSync } from 'node:fs';
import { Agent, createServer, request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { makeTable, tableToIPC } from 'apache-arrow';
import { Arena, memoryStats, setMemoryLimit, UVec } from 'uvec';
import * as npy from 'uvec/npy';
import * as safetensors from 'uvec/safetensors';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { accelerators, allDevices } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { dict, FORMATS, inChunks, npyBytes, SOURCES, scratchFolder } from '../support/npy.js';
import { isWine } from '../support/system.js';
import { contents, counting, owned, range } from '../support/vectors.js';

const folder = scratchFolder();
const path = join(folder, 'data');
/** Elements of int32 that take several pieces. */
const LONG = 5 * 2 ** 20 + 1;

const isCounting = (v) => v.read((xs) => xs.every((x, i) => x === i));
const long = (device?) =>
  owned(
    UVec.from(
      new Int32Array(LONG).map((_, i) => i),
      { device },
    ),
  );

describe.each(FORMATS)('%s', (name, format) => {
  const save = (target, v, options?) => format.save(target, { v }, options);
  const load = async (source, options?) => owned((await format.load(source, options)).v.vector);
  async function bytesOf(v) {
    await save(path, v);
    return readFileSync(path);
  }

  test.skipIf(isWine).each(allDevices)(
    'a vector on %s goes out in a response, and comes in as a request',
    async (device) => {
      const server = createServer(async (request, response) => {
        try {
          await save(response, await load(request, { device, maxBytes: 4 * LONG }));
        } catch (error) {
          response.writeHead(400).end(error.code);
        }
      }).listen(0, '127.0.0.1');
      onTestFinished(() => server.close().closeAllConnections());
      await once(server, 'listening');
      const post = (body) => fetch(`http://127.0.0.1:${server.address().port}`, { method: 'POST', body });
      const echoed = await load((await post(await bytesOf(long()))).body);
      expect([echoed.length, isCounting(echoed)]).toEqual([LONG, true]);
      const agent = new Agent({ keepAlive: true, maxSockets: 1 });
      for (const isReused of [false, true]) {
        const request = httpRequest({ host: '127.0.0.1', port: server.address().port, method: 'POST', agent });
        const [[response]] = await Promise.all([
          once(request.end(Buffer.alloc(2 ** 23, 'x')), 'response'),
          once(request, 'finish'),
        ]);
        expect([String(await buffer(response)), request.socket.bytesWritten > 2 ** 24]).toEqual([
          'ERR_UVEC_ARGUMENT',
          isReused,
        ]);
      }
    },
  );

  test('every kind of target gets the same bytes, and every kind of source gives the same vector', async () => {
    const v = owned(counting(5));
    const [bytes, pipe, web] = [await bytesOf(v), new PassThrough(), new TransformStream()];
    const [piped, fromWeb] = await Promise.all([
      buffer(pipe),
      buffer(web.readable),
      save(pipe, v),
      save(web.writable, v),
    ]);
    await save(createWriteStream(path), v);
    expect([piped, fromWeb, readFileSync(path)]).toEqual([bytes, bytes, bytes]);
    const offset = Buffer.concat([Buffer.of(0), bytes]).subarray(1);
    for (const source of [
      offset,
      new Uint8Array(bytes).buffer,
      inChunks(bytes, 1),
      createReadStream(path),
      new Blob([bytes]).stream(),
    ])
      expect(contents(await load(source))).toEqual(range(0, 5));
  });

  test('a stream that is cut anywhere, or goes on, is refused and leaves no vector', async () => {
    const bytes = await bytesOf(owned(counting(5)));
    for (const wrong of [
      ...range(0, bytes.length).map((end) => bytes.subarray(0, end)),
      Buffer.concat([bytes, Buffer.of(0)]),
    ])
      await expect(load(inChunks(wrong, 7), { device: 'emu:3' })).rejects.toEqual(refusal('LENGTH', 'ARGUMENT'));
    expect(memoryStats('emu:3').usedBytes).toBe(0);
  });

  test("a source's own error is passed on, and one that is stuck can be aborted", async () => {
    const [half, error] = [(await bytesOf(long())).subarray(0, 2 ** 22), new Error('reset')];
    const controller = new AbortController();
    async function* halfAnd(then) {
      yield half;
      await then();
    }
    await expect(
      load(
        halfAnd(() => Promise.reject(error)),
        { device: 'emu:3' },
      ),
    ).rejects.toBe(error);
    const stuck = halfAnd(() => new Promise(() => setTimeout(() => controller.abort('enough'))));
    await expect(load(stuck, { device: 'emu:3', signal: controller.signal })).rejects.toBe('enough');
    await expect.poll(() => memoryStats('emu:3').usedBytes).toBe(0);
    await expect(load(Readable.from(['text']))).rejects.toThrow(/ARGUMENT.*no encoding/);
  });

  test('a target that fails or is stuck is destroyed, and the snapshot is freed', async () => {
    const [v, error, controller] = [long('emu:1'), new Error('full'), new AbortController()];
    const before = memoryStats('emu:1').usedBytes;
    const failing = new Writable({ write: (chunk, _, done) => done(chunk.length > 1000 ? error : null) });
    await expect(save(failing, v)).rejects.toBe(error);
    const stuck = new Writable({ write: () => setTimeout(() => controller.abort('enough'), 20) });
    await expect(save(stuck, v, { signal: controller.signal })).rejects.toBe('enough');
    await expect(save(createWriteStream(join(folder, 'no/such')), v)).rejects.toMatchObject({ code: 'ENOENT' });
    expect([failing.destroyed, stuck.destroyed]).toEqual([true, true]);
    await expect.poll(() => memoryStats('emu:1').usedBytes).toBe(before);
  });

  test.each(['before', 'during'])('a target that other code ends %s the save fails it', async (when) => {
    const v = long('emu:1');
    const before = memoryStats('emu:1').usedBytes;
    const stream = new Writable({ write: (chunk, _, done) => setTimeout(done, chunk.length > 1000 ? 20 : 0) });
    if (when === 'before') await once(stream.end(), 'close');
    else stream.once('drain', () => setTimeout(() => stream.end(), 5));
    await expect(save(stream, v)).rejects.toThrow(/other code has ended it|write after end/);
    await expect.poll(() => memoryStats('emu:1').usedBytes).toBe(before);
  });

  test('a second call on a stream that is in use is refused, and the first is not harmed', async () => {
    const [v, other, pipe] = [owned(counting(5)), owned(UVec.zeros('int32', 5)), new PassThrough()];
    const refused = (call) => expect(call).rejects.toThrow(/ARGUMENT.*another (load|save) is using/);
    const [piped] = await Promise.all([load(pipe), save(pipe, v), refused(save(pipe, other)), refused(load(pipe))]);
    const chunks = inChunks(await bytesOf(v), 7);
    const [iterated] = await Promise.all([load(chunks), refused(load(chunks))]);
    expect([contents(piped), contents(iterated)]).toEqual([range(0, 5), range(0, 5)]);
  });

  test('an iterable that starts afresh can be loaded again', async () => {
    const bytes = await bytesOf(owned(counting(5)));
    const rewinding = {
      [Symbol.asyncIterator]() {
        const chunks = inChunks(bytes, 7);
        return Object.assign(this, { next: () => chunks.next() });
      },
    };
    const reopening = { [Symbol.asyncIterator]: () => inChunks(bytes, 7) };
    const loaded = [
      await load(rewinding),
      await load(rewinding),
      ...(await Promise.all([load(reopening), load(reopening)])),
    ];
    expect(loaded.map(contents)).toEqual(Array(4).fill(range(0, 5)));
  });

  test.each([
    ['a bad option', () => ({ maxBytes: -1 })],
    ['an earlier abort', () => ({ signal: AbortSignal.abort() })],
    ['an abort while it is stuck', () => ({ signal: AbortSignal.timeout(5) })],
  ])('a source is closed after %s, and its own error is not left uncaught', async (_, options) => {
    const [pipe, cancel] = [new PassThrough(), vi.fn()];
    for (const open of [
      () => pipe,
      () => new ReadableStream({ cancel }),
      () => createReadStream(join(folder, 'missing')),
    ])
      await expect(load(open(), options())).rejects.toThrow();
    expect([pipe.destroyed, cancel.mock.calls.length]).toEqual([true, 1]);
  });

  test('a web stream that is cancelled or stuck ends a save', async () => {
    const [v, cancelled] = [long(), new TransformStream()];
    const [saving, reader] = [save(cancelled.writable, v), cancelled.readable.getReader()];
    await reader.read();
    await Promise.all([reader.cancel('gone'), expect(saving).rejects.toBe('gone')]);
    const stuck = save(new TransformStream().writable, v, { signal: AbortSignal.timeout(20) });
    await expect(stuck).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  test("a save's own copy on the host does not count against its timeout", async () => {
    const v = owned(UVec.zeros('int32', 2 ** 27));
    let bytes = 0;
    const write = (chunk, _, done) => {
      bytes += chunk.length;
      done();
    };
    await save(new Writable({ write }), v, { timeoutMs: 0 });
    expect(bytes).toBeGreaterThan(v.byteLength);
  });

  describe.each(SOURCES)('from %s', (_, sourceOf) => {
    test('progress rises to the total, and an error from it ends the load', async () => {
      const seen = [];
      await save(path, long());
      await load(sourceOf(path), { device: 'emu:0', onProgress: (progress) => seen.push(progress) });
      expect(seen.length).toBeGreaterThan(2);
      expect(
        seen.every(({ bytes, totalBytes }, i) => totalBytes === 4 * LONG && bytes > (seen[i - 1]?.bytes ?? 0)),
      ).toBe(true);
      expect(seen.at(-1).bytes).toBe(4 * LONG);
      await expect(load(sourceOf(path), { device: 'emu:3', onProgress: () => JSON.parse('') })).rejects.toThrow(
        SyntaxError,
      );
      await expect.poll(() => memoryStats('emu:3').usedBytes).toBe(0);
    });

    test('capacity, arena, keepOn, label, dtype and maxBytes apply', async () => {
      await save(path, owned(counting(5)));
      const arena = new Arena({ device: 'emu:1', bytes: 4096 });
      onTestFinished(() => arena.dispose());
      const v = await load(sourceOf(path), {
        arena,
        capacity: 100,
        keepOn: 'cpu',
        label: 'mine',
        maxBytes: 20,
        timeoutMs: 0,
      });
      await v.prefetch('cpu');
      expect([v.capacity, v.label, v.keptOn, v.validOn(), contents(v)]).toEqual([
        100,
        'mine',
        'cpu',
        ['cpu', 'emu:1'],
        range(0, 5),
      ]);
      expect(arena.stats().usedBytes).toBeGreaterThanOrEqual(400);
      for (const [options, code] of [
        [{ maxBytes: 19 }, 'LIMIT'],
        [{ maxBytes: -1 }, 'RANGE'],
        [{ capacity: 4 }, 'RANGE'],
        [{ dtype: 'uint32' }, 'DTYPE'],
        [{ onProgress: true }, 'ARGUMENT'],
        [{ names: 'v' }, 'ARGUMENT'],
        [{ arena: 1 }, 'ARGUMENT'],
      ])
        await expect(load(sourceOf(path), options)).rejects.toEqual(refusal(code));
    });

    test.each(accelerators)('a vector that is spilled from %s while it is filled is whole', async (device) => {
      await save(path, long());
      setMemoryLimit(device, 6 * LONG, { spill: true });
      onTestFinished(() => setMemoryLimit(device, Infinity));
      const onProgress = () => UVec.zeros('int32', LONG, { device }).dispose();
      const v = await load(sourceOf(path), { device, onProgress });
      expect([v.validOn().includes(device), isCounting(v)]).toEqual([false, true]);
    });

    test.each(accelerators)('a load onto %s takes no vector on the host', async (device) => {
      await save(path, long());
      setMemoryLimit('cpu', memoryStats('cpu').usedBytes, { collect: false });
      const v = await load(sourceOf(path), { device }).finally(() => setMemoryLimit('cpu', Infinity));
      expect([v.validOn(), isCounting(v)]).toEqual([[device], true]);
    });
  });

  test('a file of another kind is named as what it is', async () => {
    const v = owned(counting(5));
    const others = [
      [tableToIPC(makeTable({ x: Int32Array.of(1) })), 'uvec/arrow'],
      ['version https://git-lfs.github.com/spec/v1\noid sha256:0', 'git lfs pull'],
      ['\n<!DOCTYPE html><title>404</title>', 'web page'],
      [gzipSync('data'), 'gzip'],
      ['GGUF\x03\0\0\0', 'GGUF'],
      [Buffer.from('\ufeff{}', 'utf16le'), 'UTF-16'],
    ];
    for (const [other, { save: saveOther, reader }] of FORMATS) {
      await saveOther(path, { v });
      if (other !== name) others.push([readFileSync(path), reader]);
    }
    for (const [bytes, words] of others) {
      writeFileSync(path, bytes);
      await expect(load(path)).rejects.toMatchObject({
        code: 'ERR_UVEC_ARGUMENT',
        message: expect.stringContaining(words),
      });
    }
  });
});

test.each([
  ['POISONED', (v) => v.lease('write').abort()],
  ['DISPOSED', (v) => v.dispose()],
])('a save of several values names the one that is %s', async (code, spoil) => {
  const [good, bad] = [owned(counting(4)), owned(counting(4))];
  const forms = [bad, bad.view(1, 3), bad.tensor([2, 2]).permute(1, 0)];
  spoil(bad);
  for (const save of [npy.saveArchive, safetensors.save]) {
    for (const form of forms)
      await expect(save(path, { good, bad: form })).rejects.toThrow(new RegExp(`${code}: cannot save .*: "bad": `));
  }
});

test('a stream may claim 4 GiB unless more is allowed, and is closed when it is refused', async () => {
  const stream = new PassThrough();
  stream.write(npyBytes(dict("'|u1'", `(${2 ** 32 + 1},)`)));
  await expect(npy.load(stream, { device: 'emu:2' })).rejects.toThrow(/LIMIT.*maxBytes, which is 4294967296/);
  await expect.poll(() => stream.destroyed).toBe(true);
});

test('an archive that never ends is refused', async () => {
  async function* endless() {
    for (const chunk = Buffer.alloc(2 ** 20, 'PK\x03\x04'); ; ) yield chunk;
  }
  await expect(npy.loadArchive(endless(), { maxBytes: 0 })).rejects.toEqual(refusal('LIMIT'));
});

test('the event loop turns while a source gives nothing but empty chunks', async () => {
  async function* empty() {
    for (;;) yield new Uint8Array(0);
  }
  await expect(safetensors.load(empty(), { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
});

test('a load that finds no room for its last tensor leaves none', async () => {
  const v = long();
  await safetensors.save(path, { a: v, b: v, c: v });
  setMemoryLimit('emu:3', 10 * LONG);
  onTestFinished(() => setMemoryLimit('emu:3', Infinity));
  await expect(safetensors.load(path, { device: 'emu:3' })).rejects.toThrow(/OUT_OF_MEMORY.*"c"/);
  await expect.poll(() => memoryStats('emu:3').usedBytes).toBe(0);
});
