// The socket as input from outside: its file, its limits, and clients that misbehave.
import { once } from 'node:events';
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { connect, publish } from 'uvec/ipc';
import { describe, expect, onTestFinished, test } from 'vitest';
import { encodeFrame, FrameReader } from '../../src/ipc/frames.js';
import { refusal } from '../support/expect.js';
import { connected, descriptorsOf, published, socketPath, startProcess } from '../support/processes.js';
import { runs, seed } from '../support/sequences.js';
import { contents, counting, range } from '../support/vectors.js';

function frame(message): Buffer {
  const [buffer, bytes] = encodeFrame(message);
  return Buffer.from(buffer.subarray(0, bytes));
}
const HELLO = frame({ id: 0, type: 'hello', version: 1 });

/** `closed` resolves once the server has dropped it. */
function rawClient(path, ...parts: Uint8Array[]) {
  const socket = createConnection(path).on('error', () => {});
  socket.write(Buffer.concat(parts));
  return { socket, closed: new Promise((resolve) => socket.once('close', resolve)) };
}

/** A publisher in a process of its own, so that its descriptors can be counted. */
async function startPublisher() {
  const [path, { pid, run }] = [socketPath(), startProcess()];
  await run(async ({ ipc, UVec }, path, state) => {
    state.server = await ipc.publish(path, { v: UVec.full('int32', 4, 7).readonly(), w: UVec.zeros('int32', 4) });
  }, path);
  const peer = await connected({ path });
  const count = () => descriptorsOf(pid).length;
  const before = count();
  const expectUnharmed = async () => {
    await expect.poll(count, { timeout: 5000 }).toBeLessThanOrEqual(before);
    await expect.poll(() => run((_kit, _args, { server }) => server.loans())).toEqual([]);
    const loan = await peer.borrow('v', 'read');
    expect(contents(loan.vector)).toEqual([7, 7, 7, 7]);
    await loan.release();
  };
  return { path, expectUnharmed };
}

describe('the socket file', () => {
  test("has mode 0600, and a live publisher's is left alone", async () => {
    const server = await published({ v: counting(1) });
    expect(statSync(server.path).mode & 0o777).toBe(0o600);
    await expect(publish(server.path)).rejects.toThrow(/ARGUMENT.*listens/);
    expect(await (await connected(server)).list()).toHaveLength(1);
  });

  test('goes to one of the publishers that start together', async () => {
    const path = socketPath();
    const outcomes = await Promise.allSettled(range(0, 4).map(() => published({}, path)));
    expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
  });

  test('has a path of up to 107 bytes, which is no other file', async () => {
    const folder = `${dirname(socketPath())}/`;
    await connected(await published({}, folder.padEnd(107, 'x')));
    for (const call of [publish, connect])
      await expect(call(`${folder.padEnd(106, 'x')}é`)).rejects.toThrow(/ARGUMENT.*107 bytes/);
    writeFileSync(join(folder, 'file'), 'mine');
    for (const path of [join(folder, 'file'), join(folder, 'no/socket'), '', '\0abstract', 8080])
      await expect(publish(path)).rejects.toEqual(refusal('ARGUMENT'));
    expect(readFileSync(join(folder, 'file'), 'utf8')).toBe('mine');
    await expect(connect(join(folder, 'nothing'))).rejects.toEqual(refusal('DISCONNECTED'));
  });

  // Only root can start a process as another user.
  for (const _ of process.geteuid() === 0 ? [true] : []) {
    test('refuses another user even if its mode lets them in', async () => {
      const { path } = await published({ v: counting(1) });
      for (const each of [path, dirname(path)]) chmodSync(each, 0o777);
      const [answered, refused] = await startProcess().run(
        async ({ load, ipc, messageOf }, { path, hello }) => {
          process.setuid(65534);
          const socket = load('node:net')
            .createConnection(path)
            .on('error', () => {});
          socket.write(Buffer.from(hello));
          const answer = await new Promise((resolve) =>
            socket.on('data', () => resolve(true)).on('close', () => resolve(false)),
          );
          return [answer, await messageOf(() => ipc.connect(path))];
        },
        { path, hello: [...HELLO] },
      );
      expect([answered, refused]).toEqual([false, expect.stringMatching(/DISCONNECTED.*another user/)]);
    });
  }
});

test('bad calls are refused, and the connection goes on', async () => {
  const v = counting(4);
  const server = await published({ v, fixed: v.readonly() });
  const peer = await connected(server);
  const calls = [
    ['ARGUMENT', () => peer.borrow('toString', 'read')],
    ['ARGUMENT', () => peer.borrow('v'.repeat(5000), 'read')],
    ['ARGUMENT', () => peer.borrow('v', 'append')],
    ['ARGUMENT', () => peer.borrow('v', 'read', { timeoutMs: -1 })],
    ['READONLY', () => peer.borrow('fixed', 'write')],
    ['RANGE', () => peer.borrow('v', 'read', { end: 5 })],
    ['RANGE', () => peer.borrow('v', 'read', { begin: 0.5 })],
    ['DEVICE', () => peer.borrow('v', 'read', { device: 'cuda:15' })],
    ['ARGUMENT', () => server.add('w', [1, 2])],
    ['ARGUMENT', () => server.remove('w')],
    ['ARGUMENT', () => publish(socketPath(), v)],
  ];
  for (const [code, call] of calls) await expect(call(), String(call)).rejects.toEqual(refusal(code));
  const names = ['__proto__', '\u0000\ud800'.repeat(128)];
  for (const name of names) await server.add(name, v.view(1));
  const loan = await peer.borrow(names[1], 'read');
  for (const name of ['v', 'fixed']) await server.remove(name);
  expect([(await peer.list()).map(({ name }) => name), contents(loan.vector)]).toEqual([names, [1, 2, 3]]);
});

test('connections, loans and names have limits', { timeout: 120_000 }, async () => {
  const v = counting(1);
  const server = await published(Object.fromEntries(range(0, 4096).map((name) => [name, v])));
  await expect(server.add('more', v)).rejects.toEqual(refusal('LIMIT'));
  const peers = await Promise.all(range(0, 1024).map(() => connected(server)));
  await expect(connect(server.path)).rejects.toEqual(refusal('LIMIT'));
  expect(await peers[0].list()).toHaveLength(4096);
  for (const peer of peers.slice(0, 16)) {
    await Promise.all(range(0, 1024).map(() => peer.borrow('0', 'read')));
    await expect(peer.borrow('0', 'read')).rejects.toThrow(/LIMIT: a connection/);
  }
  await expect(peers[16].borrow('0', 'read')).rejects.toThrow(/LIMIT: the publisher/);
  await Promise.all(peers.map((peer) => peer.close()));
  await (await connected(server)).borrow('0', 'write');
});

test('a burst of calls meets a limit, and the connection goes on', async () => {
  const peer = await connected(await published({ v: counting(1) }));
  for (const call of [() => peer.list(), () => peer.borrow('v', 'read')]) {
    const outcomes = await Promise.allSettled(range(0, 20_000).map(call));
    expect(outcomes.filter(({ reason }) => reason && reason.code !== 'ERR_UVEC_LIMIT')).toEqual([]);
  }
  expect(await peer.list()).toHaveLength(1);
});

describe('a client is dropped, and harms no other,', () => {
  test('if it sends rubbish, a huge length, half a message or nothing', async () => {
    const { path, expectUnharmed } = await startPublisher();
    const borrow = frame({ id: 1, type: 'borrow', name: 'v', mode: 'read', device: 'cpu' });
    const inputs = [
      [],
      [Buffer.from('GET / HTTP/1.1\r\n\r\n')],
      [borrow],
      [HELLO, HELLO],
      [HELLO, borrow, borrow],
      [HELLO, Buffer.alloc(4, 255)],
      [HELLO, borrow, borrow.subarray(0, 9)],
    ];
    await Promise.all(
      inputs.map((parts) => {
        const { socket, closed } = rawClient(path, ...parts);
        socket.resume();
        return closed;
      }),
    );
    await expectUnharmed();
  });

  test('if it never reads', async () => {
    const { path, expectUnharmed } = await startPublisher();
    await rawClient(path, HELLO, ...Array(100_000).fill(frame({ id: 1, type: 'list' }))).closed;
    await expectUnharmed();
  });

  test('whatever it sends', async () => {
    const { path, expectUnharmed } = await startPublisher();
    const mostly = (arbitrary) => fc.oneof({ arbitrary, weight: 30 }, fc.jsonValue(), fc.constant(undefined));
    const bound = mostly(fc.constantFrom(undefined, 0, 1, 4, 5, 2 ** 53 - 1));
    const request = fc.record({
      id: mostly(fc.nat(9)),
      type: mostly(fc.constantFrom('borrow', 'borrow', 'release', 'list', 'unwritten')),
      name: mostly(fc.constantFrom('v', 'w', 'constructor')),
      mode: mostly(fc.constantFrom('read', 'write', 'overwrite')),
      device: mostly(fc.constantFrom('cpu', 'cpu', 'emu:9', 'gpu')),
      outcome: mostly(fc.constantFrom('done', 'closed', 'aborted', 'unused')),
      loan: mostly(fc.nat(9)),
      bounds: mostly(fc.array(fc.constantFrom(0, 4, 16, 17, 2 ** 53 - 1), { maxLength: 4 })),
      timeoutMs: mostly(fc.constantFrom(undefined, 0, 1, 1e300)),
      begin: bound,
      end: bound,
    });
    const part = fc.oneof({ arbitrary: request.map(frame), weight: 20 }, fc.jsonValue().map(frame), fc.uint8Array());
    for (const parts of fc.sample(fc.array(part, { maxLength: 20, size: 'max' }), { seed, numRuns: 300 * runs })) {
      const { socket, closed } = rawClient(path, HELLO, ...parts);
      socket.resume().end();
      await closed;
    }
    await expectUnharmed();
  });
});

test('messages are read alike however their bytes are divided', () => {
  const property = fc.property(
    fc.array(fc.jsonValue()),
    fc.uint8Array(),
    fc.infiniteStream(fc.integer({ min: 1, max: 40 })),
    (messages, rest, sizes) => {
      const bytes = Buffer.concat([...messages.map(frame), rest]);
      const [reader, found] = [new FrameReader(1e6), []];
      for (let at = 0; at < bytes.length && !found.includes(undefined); ) {
        const chunk = Buffer.from(bytes.subarray(at, at + sizes.next().value));
        found.push(...reader.read(chunk, chunk.length));
        at += chunk.fill(0).length;
      }
      expect(found).toEqual(new FrameReader(1e6).read(bytes, bytes.length));
      expect(found.slice(0, messages.length)).toEqual(JSON.parse(JSON.stringify(messages)));
    },
  );
  fc.assert(property, { seed, numRuns: 500 * runs });
});

test('another version, or a server that is no publisher, is named as that', async () => {
  const { socket } = rawClient((await published({})).path, frame({ id: 1, type: 'hello', version: 2 }));
  expect(String(await once(socket, 'data'))).toMatch(/DISCONNECTED.*version 1 of the protocol, not 2/);
  const path = socketPath();
  const other = createServer((client) =>
    client
      .on('error', () => {})
      .resume()
      .write('HTTP/1.1 400 Bad Request\r\n'),
  ).listen(path);
  onTestFinished(() => void other.close());
  await expect(connect(path)).rejects.toThrow(/DISCONNECTED.*does not behave as a publisher/);
});
