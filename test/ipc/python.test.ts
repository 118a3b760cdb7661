// The Python client: with NumPy everywhere, and with PyTorch and CuPy on a GPU.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { struct, UVec } from 'uvec';
import { convert } from 'uvec/ops';
import { expect, onTestFinished, test } from 'vitest';
import { DTYPES } from '../ops/cases.js';
import { gpus } from '../support/devices.js';
import { refusal } from '../support/expect.js';
import { pythonWithNumPy } from '../support/numpy.js';
import { descriptorsOf, published, sharedMemoryIn } from '../support/processes.js';
import { contents, counting, ints, owned, range } from '../support/vectors.js';

const PRELUDE = `
import gc, json, os, sys, threading
import numpy as np
import uvec_client
def say(*values): print(json.dumps(values), flush=True)
def hear(): sys.stdin.readline()
def code(call):
    try: call()
    except uvec_client.UVecError as error: return error.code[9:]
peer = uvec_client.connect(sys.argv[1])
`;

/** `heard()` gives what the script says next, and `goOn()` ends its `hear()`. */
function python({ path }, script: string) {
  const env = { ...process.env, PYTHONPATH: 'python' };
  const child = spawn(pythonWithNumPy(), ['-B', '-c', PRELUDE + script, path], {
    env,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => {
    child.stdin.end();
    child.kill('SIGKILL');
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { child, heard: async () => JSON.parse((await lines.next()).value), goOn: () => child.stdin.write('\n') };
}

test('NumPy reads every type and layout in place', async () => {
  const v = counting(6, 'emu:0');
  const typed = Object.fromEntries(DTYPES.map((dtype) => [dtype, convert(v.view(1, 3), dtype)]));
  const others = {
    turned: v.tensor([2, 2], { strides: [1, -2], offset: 3 }),
    scalar: v.tensor([], { offset: 4 }),
    empty: ints([]),
    noColumns: v.tensor([3, 0], { strides: [2, 1] }),
    récords: v.view(4).reinterpret(struct({ a: 'int16', b: 'int16' })),
  };
  const { heard } = python(
    await published({ ...typed, ...others }),
    `
found = {}
for entry in peer.list():
    with peer.borrow(entry["name"], "read") as loan:
        array = np.asarray(loan)
        found[loan.name] = [str(array.dtype), array.tolist()]
        assert array.size == 0 or not array.flags.writeable
say(found)`,
  );
  expect(await heard()).toEqual([
    {
      ...Object.fromEntries(DTYPES.map((dtype) => [dtype, [dtype, [1, 2]]])),
      bfloat16: ['uint16', [0x3f80, 0x4000]],
      turned: [
        'int32',
        [
          [3, 1],
          [4, 2],
        ],
      ],
      scalar: ['int32', 4],
      empty: ['int32', []],
      noColumns: ['int32', [[], [], []]],
      récords: [
        'uint8',
        [
          [4, 0, 0, 0],
          [5, 0, 0, 0],
        ],
      ],
    },
  ]);
});

test('threads of Python and of Node that each add 1 lose nothing', async () => {
  const v = ints([0, 0]);
  const { heard } = python(
    await published({ v }),
    `
def add():
    for _ in range(500):
        with peer.borrow("v", "write", begin=np.int64(1)) as loan: np.asarray(loan)[0] += 1
threads = [threading.Thread(target=add) for _ in range(3)]
for thread in threads: thread.start()
say()
for thread in threads: thread.join()
say()`,
  );
  await heard();
  for (let turn = 0; turn < 500; turn++) await v.writeAsync((xs) => xs[1]++);
  await heard();
  expect(contents(v)).toEqual([0, 2000]);
});

test('errors have their codes, and an exception poisons an overwrite but not a write', async () => {
  const v = counting(4);
  const { heard } = python(
    await published({ v, fixed: v.readonly() }),
    `
for mode, begin in ("write", 0), ("overwrite", 3):
    try:
        with peer.borrow("v", mode, begin=begin, end=begin + 1) as ended:
            np.asarray(ended)[0] = 9
            raise KeyError
    except KeyError: pass
held = peer.borrow("v", "read", end=1)
say(*map(code, [
    lambda: peer.borrow("w", "read"), lambda: peer.borrow("v", "append"), lambda: peer.borrow("fixed", "write"),
    lambda: peer.borrow("v", "read", end=5), lambda: peer.borrow("v", "read", begin=-1), lambda: peer.borrow("v", "read"),
    lambda: peer.borrow("v", "read", device="tpu"), lambda: peer.borrow("v", "write", end=1, timeout_ms=5),
    lambda: ended.buffer, lambda: uvec_client.connect("x" * 108), lambda: uvec_client.connect(sys.argv[1] + "x"),
    peer.close, peer.list]), held.released)`,
  );
  expect((await heard()).join(' ')).toBe(
    'ARGUMENT ARGUMENT READONLY RANGE RANGE POISONED DEVICE TIMEOUT DISPOSED ARGUMENT DISCONNECTED  DISCONNECTED true',
  );
  expect(contents(v.view(0, 3))).toEqual([9, 1, 2]);
});

test('close poisons an overwrite loan, and one whose memory was never taken changes nothing', async () => {
  const v = UVec.full('int32', 6, 1);
  const server = await published({ v, gapped: v.view(3).tensor([2], { strides: [2] }) });
  v.fill(2, { device: 'emu:0' });
  const { heard } = python(
    server,
    `
with peer.borrow("v", "overwrite", end=1): pass
with peer.borrow("v", "overwrite", begin=1, end=2) as loan: np.asarray(loan)[0] = 3
np.asarray(peer.borrow("v", "overwrite", begin=2, end=3))
np.asarray(peer.borrow("gapped", "overwrite"))[:] = 4
peer.close()
say()`,
  );
  await heard();
  expect([contents(v.view(0, 2)), contents(v.view(3))]).toEqual([
    [2, 3],
    [4, 2, 4],
  ]);
  expect(() => v.get(2)).toThrow(refusal('POISONED'));
});

/** The script keeps only what `array` makes of `loan`, on a connection that it drops. */
async function expectToKeepLoan(array: string, device = 'cpu', modules = 'numpy') {
  const server = await published({ v: counting(4) });
  const { heard, goOn } = python(
    server,
    `
import ${modules}
loan = uvec_client.connect(sys.argv[1]).borrow("v", "write", device="${device}")
array = ${array}
del loan
gc.collect()
say(code(lambda: peer.borrow("v", "read", timeout_ms=500))); hear()
del array
gc.collect()
say(code(lambda: peer.borrow("v", "read")))`,
  );
  expect(await heard()).toEqual(['TIMEOUT']);
  goOn();
  expect(await heard()).toEqual(['POISONED']);
}

test.each(['np.asarray(loan)[1:]', 'np.frombuffer(loan.buffer)', 'loan.buffer[4:].cast("i")'])(
  '%s keeps its loan from being collected',
  (array) => expectToKeepLoan(array),
);

/** The script borrows each vector for reading and then for writing, and keeps the second loan. */
async function expectNoDescriptorsKept(device: string) {
  const vectors = range(0, 40).map((index) => owned(ints([index])));
  const { child, heard, goOn } = python(
    await published({ ...vectors, first: counting(1) }),
    `
peer.borrow("first", "read", device="${device}")
say(); hear()
for name in map(str, range(40)):
    peer.borrow(name, "read", device="${device}").release()
    peer.borrow(name, "write", device="${device}")
say(); hear()`,
  );
  await heard();
  const before = descriptorsOf(child.pid).length;
  goOn();
  await heard();
  expect(descriptorsOf(child.pid).length - before).toBeLessThan(10);
}

test('loans keep no descriptors', () => expectNoDescriptorsKept('cpu'));

test('a connection for which too few descriptors are left names the limit, and keeps none', async () => {
  const { heard } = python(
    await published({}),
    `
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
taken = []
try:
    while True: taken.append(os.dup(0))
except OSError: pass
codes = []
for _ in range(3):
    codes.append(code(lambda: uvec_client.connect(sys.argv[1])))
    os.close(taken.pop())
say(*codes)`,
  );
  expect(await heard()).toEqual(['LIMIT', 'LIMIT', null]);
});

test('an idle client lets go of memory that has gone, and an old array does not crash it', async () => {
  const v = counting(4);
  const { child, heard, goOn } = python(
    await published({ v }),
    `
with peer.borrow("v", "write") as loan: old = np.asarray(loan)
say(); hear()
old[0] = 666
del old
with peer.borrow("v", "read") as loan: say(int(np.asarray(loan).sum()))
hear()`,
  );
  await heard();
  v.append(range(4, 100));
  goOn();
  expect(await heard()).toEqual([4950]);
  v.dispose();
  await expect.poll(() => sharedMemoryIn(child.pid)).toBe(0);
});

test("a forked child neither ends its parent's loan nor keeps it running", async () => {
  const v = counting(4);
  const server = await published({ v });
  const { child, heard } = python(
    server,
    `
loan = peer.borrow("v", "write")
if os.fork() == 0:
    say(code(peer.list), code(loan.abort))
hear()`,
  );
  expect(await heard()).toEqual(['DISCONNECTED', null]);
  expect(server.loans()).toHaveLength(1);
  // The forked child waits on the same input, which Node would close when this process has ended.
  const { destroy } = child.stdin;
  child.stdin.destroy = () => child.stdin;
  child.kill('SIGKILL');
  await once(child, 'exit');
  await expect(v.getAsync(0, { timeoutMs: 5000 })).rejects.toEqual(refusal('POISONED'));
  destroy.call(child.stdin);
});

test("a read loan outlasts the server, and a write loan's release says that it did not", async () => {
  const server = await published({ v: counting(4) });
  const { heard, goOn } = python(
    server,
    `
reading, writing = peer.borrow("v", "read", end=2), peer.borrow("v", "write", begin=2)
say(); hear()
say(code(peer.list), np.asarray(reading).tolist(), code(reading.release), code(writing.release))`,
  );
  await heard();
  await server.close({ force: true });
  goOn();
  expect(await heard()).toEqual(['DISCONNECTED', [0, 1], null, 'DISCONNECTED']);
});

for (const device of gpus) {
  test.each([
    ['cupy.asarray(loan)[1:]', 'cupy'],
    ['torch.as_tensor(loan, device="cuda")[1:]', 'torch'],
  ])('%s keeps its loan from being collected', { timeout: 120_000 }, (array, module) =>
    expectToKeepLoan(array, device, module),
  );

  test(`loans on ${device} keep no descriptors`, () => expectNoDescriptorsKept(device));

  test(`CuPy makes an empty array of an empty loan on ${device}, whatever its shape`, {
    timeout: 120_000,
  }, async () => {
    const v = counting(6);
    const { heard } = python(
      await published({ vector: ints([]), rows: v.tensor([0, 3]), columns: v.tensor([3, 0], { strides: [2, 1] }) }),
      `
import cupy
say(*(cupy.asarray(peer.borrow(entry["name"], "read", device="cuda")).shape for entry in peer.list()))`,
    );
    expect(await heard()).toEqual([[0], [0, 3], [3, 0]]);
  });

  test(`PyTorch and CuPy work in place on ${device}, and release waits for them`, { timeout: 120_000 }, async () => {
    const v = UVec.from(Float32Array.from(range(0, 6)));
    const { heard, goOn } = python(
      await published({ matrix: v.tensor([2, 3]).permute(1, 0), empty: ints([]) }),
      `
import cupy, torch
stream = torch.cuda.Stream()
with peer.borrow("matrix", "write", device="cuda:0") as loan, torch.cuda.stream(stream):
    matrix = torch.as_tensor(loan, device="cuda")
    matrix[0] += 1
    torch.cuda._sleep(400_000_000)
    matrix[0] += 9
say(stream.query()); hear()
with peer.borrow("matrix", "write", device="cuda") as loan, peer.borrow("empty", "read", device="cuda") as empty:
    cupy.asarray(loan)[2] *= 2
    say(cupy.asarray(loan).tolist(), cupy.asarray(empty).size, code(lambda: np.asarray(loan)))
loan = peer.borrow("matrix", "read", device="cuda")
say(torch.as_tensor(loan, device="cuda").sum().item())
try:
    torch.as_tensor(loan, device="cuda").fill_(0)
    torch.cuda.synchronize()
except RuntimeError: say("faulted", code(loan.release))`,
    );
    expect(await heard()).toEqual([true]);
    expect(contents(v)).toEqual([10, 1, 2, 13, 4, 5]);
    goOn();
    expect(await heard()).toEqual([
      [
        [10, 13],
        [1, 4],
        [4, 10],
      ],
      0,
      'DEVICE',
    ]);
    expect([await heard(), await heard()]).toEqual([[42], ['faulted', null]]);
    expect(contents(v)).toEqual([10, 1, 4, 13, 4, 10]);
  });
}

test('DLPack gives every type and layout in place, in both of its forms', async () => {
  const v = counting(6);
  const numeric = DTYPES.filter((dtype) => dtype !== 'bfloat16');
  const { heard } = python(
    await published({
      ...Object.fromEntries(numeric.map((dtype) => [dtype, convert(v.view(1, 3), dtype)])),
      turned: v.tensor([2, 2], { strides: [1, -2], offset: 3 }),
      scalar: v.tensor([], { offset: 4 }),
      empty: v.tensor([3, 0]),
      records: v.view(4).reinterpret(struct({ a: 'int16', b: 'int16' })),
    }),
    `
class Old:
    def __dlpack__(self): return loan.__dlpack__()
    def __dlpack_device__(self): return loan.__dlpack_device__()
same = []
for entry in peer.list():
    with peer.borrow(entry["name"], "read") as loan:
        wanted = np.asarray(loan)
        for found in np.from_dlpack(loan), np.from_dlpack(Old()):
            same.append(found.dtype == wanted.dtype and np.array_equal(found, wanted))
            assert found.size == 0 or (found.ctypes.data == wanted.ctypes.data and not found.flags.writeable)
with peer.borrow("scalar", "overwrite") as loan:
    np.from_dlpack(loan)[...] = 40
    try: np.from_dlpack(loan, copy=True)
    except BufferError: say(same)
say(code(lambda: np.from_dlpack(loan)))`,
  );
  expect(await heard()).toEqual([Array(2 * (numeric.length + 4)).fill(true)]);
  expect(await heard()).toEqual(['DISPOSED']);
  expect(v.get(4)).toBe(40);
});

test('an array from DLPack keeps its loan until it is freed, and freeing it loses no exception', async () => {
  const v = counting(4);
  const { heard, goOn } = python(
    await published({ v }),
    `
import time
loan = uvec_client.connect(sys.argv[1]).borrow("v", "read")
try: np.from_dlpack(loan)[100]
except IndexError: array = np.from_dlpack(loan)
loan.__dlpack__(max_version=(1, 0))  # nobody takes this one
del loan
gc.collect()
time.sleep(0.3)
say(array.tolist())
hear()
del array
while True:
    time.sleep(0.05)
    gc.collect()`,
  );
  expect(await heard()).toEqual([[0, 1, 2, 3]]);
  await expect(v.fillAsync(9, { timeoutMs: 50 })).rejects.toEqual(refusal('TIMEOUT'));
  goOn();
  await v.fillAsync(9, { timeoutMs: 5000 });
});

test.each(gpus)(
  'PyTorch and CuPy take a loan on %s through DLPack',
  async (device) => {
    const [v, halves] = [counting(6, device), convert(counting(2), 'bfloat16')];
    const { heard } = python(
      await published({ t: v.tensor([2, 3]).transpose(), halves }),
      `
import cupy, torch
with peer.borrow("t", "write", device="${device}") as loan:
    torch.from_dlpack(loan)[2, 0] = 20
    cupy.from_dlpack(loan)[0, 1] = 30
with peer.borrow("halves", "read", device="${device}") as loan:
    found = torch.from_dlpack(loan)
    say(str(found.dtype), found.tolist())`,
    );
    expect(await heard()).toEqual(['torch.bfloat16', [0, 1]]);
    expect(contents(v)).toEqual([0, 1, 20, 30, 4, 5]);
  },
  120_000,
);
