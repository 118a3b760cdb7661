// A child process that runs the functions which it is sent, with the kit and a state that lasts between them.
import { runInThisContext } from 'node:vm';
import * as kit from './kit.js';

const state = {};

process.on('message', async ({ id, source, args }) => {
  try {
    process.send({ id, value: await runInThisContext(`(${source})`)(kit, args, state) });
  } catch (error) {
    process.send({ id, error: { code: error.code, message: error.message } });
  }
});
process.on('disconnect', () => process.exit());
