import { expect, test } from 'vitest';
import { checked } from '../support/each.js';
import { thrownBy } from '../support/expect.js';

test('a refusal has the line, a caret and a remedy', () => {
  expect(
    thrownBy(() => checked('(i, { y }) => {\r\n\tconst a = 1;\r\n\ty[i] = a * scale;\r\n}')).message.split('\n'),
  ).toEqual([
    'line 3 of each: scale is a variable from outside the function.',
    '  y[i] = a * scale;',
    '             ^',
    expect.stringMatching(/^Put the line uses: \(\) => \[scale\] in/),
  ]);
});

test('of a minified line, only the part around the caret is shown', () => {
  const [, line, caret] = thrownBy(() =>
    checked(`i=>{${'i++;'.repeat(999)}wrong;${'i++;'.repeat(999)}}`),
  ).message.split('\n');
  expect(line.length).toBeLessThan(130);
  expect(line.slice(caret.indexOf('^'))).toMatch(/^wrong/);
});

// The caret must stand at the «.
test.each([
  ['«outer = 1', /from outside/],
  ['«arguments[0]', /from outside/],
  ['«console.error(i)', /Only console.log/],
  ['console.log(«i++)', /leaves out console.log/],
  ['«isNaN(i)', /Number.isNaN/],
  ['«cov_1x9a2b().s[0]++', /coverage tool.*@preserve/s],
  ['{ let a; } «a', /from outside/],
  ['«a; let a', /before its declaration/],
  ['const a = «a + 1', /before its declaration/],
  ['switch (i) { case 0: let a = 1; case 1: «a = 2 }', /before its declaration/],
  ['const a = 1; «a++', /constant/],
  ['«NaN = 1', /constant/],
  ['i = «"text"', /strings/],
  ['i = «`text`', /strings/],
  ['i = «/a/', /strings/],
  ['i = «null', /null/],
  ['«new Array(3)', /typed arrays with new/],
  ['i = «[1, , 2]', /hole/],
  ['i = { «get a() {} }', /getters/],
  ['const f = «async () => 1', /async functions/],
  ['if (i) «function f() {}', /in a block/],
  ['i = function f() { «f() }', /call itself/],
  ['«for (const a in i);', /for…in/],
  ['«throw i', /exceptions/],
  ['«try {} finally {}', /exceptions/],
  ['Math.max(«...i)', /spread/],
  ['const { «a = 1 } = i', /default/],
  ['const { «[i]: a } = i', /written out/],
  ['«i?.a', /optional chaining/],
  ['«this.a', /this/],
  ['«typeof i', /typeof/],
  ['«delete i.a', /delete/],
  ['«0 in i', /no in\b/],
  ['«class A {}', /outside the language/],
])('%s is refused', (marked, message) => {
  const { message: text } = thrownBy(() => checked(`function (i) {\n${marked.replace('«', '')}\n}`));
  expect(text).toMatch(message);
  expect(text.split('\n')[2].indexOf('^') - 2).toBe(marked.indexOf('«'));
});

test.each(['async (i) => {}', 'function* (i) {}', 'async each(i) {}'])('%s is refused', (text) => {
  expect(() => checked(text)).toThrow(/async functions and generators/);
});

test('nesting is bounded', () => {
  const sum = (terms: number) => `(i) => ${Array(terms).fill('i').join(' + ')}`;
  expect(checked(sum(390)).variables.size).toBe(391);
  expect(() => checked(sum(410))).toThrow(/nested more than 400 levels/);
});

test('names are resolved by their scopes, and a loop knows what it assigns', () => {
  const { variables, hoistedIn, assignedIn, tree } = checked(
    '(i) => { let a = 0, b = 0; for (let k = 0; k < b; k++) { let Math = k; a += Math; var c = 1; } Math.abs(c); }',
  );
  expect(
    hoistedIn(tree)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(['c', 'i']);
  expect([...assignedIn(tree.body.body[1])].map(({ name }) => name)).toEqual(['k', 'Math', 'a', 'c']);
  expect([...variables.keys()].filter(({ name }) => name === 'Math')).toHaveLength(2);
});
