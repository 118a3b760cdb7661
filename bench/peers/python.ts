// CuPy and PyTorch, each in a process of its own that lasts for the run. They time and check themselves.
import { fileURLToPath } from 'node:url';
import type { Device } from 'uvec';
import { Absent, CUPY, type Kind, type Peer, PYTORCH } from './peer.js';
import { isOnPath, startProgram } from './program.js';
import { request } from './request.js';

const PYTHON = 'python3';
const SERVER = fileURLToPath(new URL('../../../bench/peers/python/serve.py', import.meta.url));

type Greeting = { absent: string } | { version: string; kinds: Kind[] };

export function cupy(device: Device): Promise<Peer> {
  return pythonPeer(CUPY, 'cupy', device);
}

export function pytorch(device: Device): Promise<Peer> {
  return pythonPeer(PYTORCH, 'torch', device);
}

async function pythonPeer(name: string, module: string, device: Device): Promise<Peer> {
  if (!isOnPath(PYTHON)) throw new Absent(name, `there is no ${PYTHON}.`);
  const program = startProgram(PYTHON, ['-B', SERVER], `${name} and a GPU`);
  try {
    const greeting = await request<Greeting>(program, { call: 'start', module, gpu: Number(device.split(':')[1]) });
    if ('absent' in greeting) throw new Absent(name, greeting.absent);
    return {
      name,
      ...greeting,
      async open(work, pace) {
        const trial = await request<number>(program, { call: 'open', work, pace });
        return {
          sample: () => request<number>(program, { call: 'sample', trial }),
          close: () => request<void>(program, { call: 'close', trial }),
        };
      },
      close: program.close,
    };
  } catch (error) {
    program.close();
    throw error;
  }
}
