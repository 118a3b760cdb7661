import { type Device, devices } from 'uvec';

export const emulated = ['emu:0', 'emu:1', 'emu:2', 'emu:3'] as const;

/** The first real GPU, or nothing. Cases are generated from these lists, so none is ever skipped. */
export const gpus: Device[] = devices().some(({ id }) => id === 'cuda:0') ? ['cuda:0'] : [];

/** The devices with memory of their own. */
export const accelerators: Device[] = ['emu:0', ...gpus];

export const allDevices: Device[] = ['cpu', ...accelerators];
