// A plain copy within host memory: what an emulated device is compared with.
import { copierPeer } from './copier.js';

export const memcpy = copierPeer('memcpy', ({ length }) => {
  const host = new Uint32Array(length);
  const device = new Uint32Array(length);
  return {
    host,
    fillDevice: (value) => device.fill(value),
    download: () => host.set(device),
    upload: () => device.set(host),
    close() {},
  };
});
