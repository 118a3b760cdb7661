import { expect, test } from 'vitest';
import { parse } from '../../src/compiler/js/parse.js';

const parsed = (text: string) => parse({ title: 'each', text });

test.each([
  'function (i) { return i; }',
  'function named(i) { return i; }',
  'each(i) { return i; }',
  '"a name"(i) { return i; }',
  '[computed](i) { return i; }',
  'function(i){return i}',
  'i=>i',
  '(i) => { /* } */ return i; // )\n}',
])('%j is a function whose parameter is found in its text', (text) => {
  const { tree, locate } = parsed(text);
  expect(text.slice(locate(tree.params[0]).offset)).toMatch(/^i[)=]/);
});

test.each([
  [String(Math.sqrt), /has no text/],
  [String((() => {}).bind(null)), /has no text/],
  ['class A {}', /no plain function/],
  ['(i) => import.meta.url', /cannot be read by itself.*\n.*\n {9}\^/],
  [`(i) => ${'('.repeat(100_000)}i${')'.repeat(100_000)}`, /nested more than 400 levels/],
  [`(i) => {${' '.repeat(500_000)}}`, /longer than 500000 characters/],
])('text %# is refused', (text, message) => {
  expect(() => parsed(text)).toThrow(message);
});
