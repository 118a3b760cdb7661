// TypeScript and C++ each have the layout of the control block, the statuses and the limits. They must agree.
import { expect, test } from 'vitest';
import { native, sharedConstants } from '../../dist/lib/internals.js';

test.each(Object.entries(native.session.constants))('%s is %i in both languages', (name, value) => {
  expect(sharedConstants()).toHaveProperty(name, value);
});

test('the addon names its constants', () => {
  expect(Object.keys(native.session.constants)).toContain('COPY_LOCKS');
});
