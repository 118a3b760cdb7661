// Kernels with nested loops, in which a barrier that is missing or misplaced would show.
export const NESTED_PARAMS = { n: 'int32', x: { read: 'int32' }, y: { write: 'int32' }, totals: { write: 'int32' } };

const START = 'const { parallelFor, parallelSum, parallelMax } = helpers; const row = i * n;';

export const NESTED_KERNELS = Object.fromEntries(
  Object.entries({
    'a row that is reduced twice': `const top = parallelMax(n, (j) => x[row + j]);
      const total = parallelSum(n, (j) => top - x[row + j]);
      parallelFor(n, (j) => { y[row + j] = x[row + j] + total; });`,
    'counts that differ, and a return before the loop': `if (i % 3 === 1) return;
      y[i] = parallelSum((x[i] * i) % (n + 1), (j) => x[row + j]);`,
    'a tile that is reversed again and again': `const [a, b] = [new Int32Array(70), new Int32Array(70)];
      parallelFor(70, (j) => { a[j] = x[row + j]; });
      for (let round = 0; round < 1 + (i & 3); round++) {
        a[round] += a[69];
        parallelFor(70, (j) => { b[69 - j] = a[j]; });
        parallelFor(70, (j) => { a[j] = b[j] + round; });
      }
      y[i] = a[0] * 3 + a[69];`,
    'a loop that ends on what it has stored': `if (n === 0) return;
      y[row] = 5;
      while (y[row] < 9) { const old = y[row]; parallelFor(n, (j) => { y[row + n - 1 - j] = old + 1; }); }
      y[row] += y[row + n - 1];`,
    'a store of the outer call that every inner call loads': `const box = new Int32Array(1);
      box[0] = i + 5;
      parallelFor(n, (j) => { y[row + j] = box[0] + j; });`,
    'a histogram for each call': `const bins = new Uint16Array(7);
      parallelFor(n, (j) => { bins[x[row + j] % 7]++; });
      parallelFor(7, (j) => { totals[j] += bins[j]; });`,
    'tickets, and statements that take effect once': `const count = new Int32Array(1);
      const before = Atomics.add(y, i, 2);
      totals[0] += 1;
      const tickets = parallelSum(Math.min(n, 500), () => Atomics.add(count, 0, 1) + before);
      y[i] += tickets + count[0];`,
  }).map(([name, body]) => [name, `${START} ${body}`]),
);

/** Calls, and inner calls. They give groups of every kind. */
export const SIZES = [
  [3, 0],
  [70, 1],
  [300, 5],
  [9000, 33],
  [37, 70],
  [5, 3000],
];

export const argumentsFor = (calls, n) => ({
  n,
  x: Int32Array.from({ length: calls * n + 3 }, (_, k) => (k * k) % 101),
  y: new Int32Array(calls * Math.max(n, 1)),
  totals: new Int32Array(7),
});
