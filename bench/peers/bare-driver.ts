// The limit of the hardware: one asynchronous copy to or from cuMemHostAlloc memory, and a wait for its stream.
import koffi from 'koffi';
import { copierPeer } from './copier.js';
import { loadDriver } from './libcuda.js';

const CU_STREAM_NON_BLOCKING = 1;

export const bareDriver = copierPeer('bare driver', ({ device, length }) => {
  const cu = loadDriver();
  cu.init(0);
  const gpu = cu.deviceGet(Number(device.slice('cuda:'.length)));
  const context = cu.primaryCtxRetain(gpu);
  cu.ctxSetCurrent(context);

  const bytes = length * Uint32Array.BYTES_PER_ELEMENT;
  const stream = cu.streamCreate(CU_STREAM_NON_BLOCKING);
  const onDevice = cu.memAlloc(bytes);
  const onHost = cu.memHostAlloc(bytes, 0);

  function finish(queue: () => void): void {
    cu.ctxSetCurrent(context);
    queue();
    cu.streamSynchronize(stream);
  }

  return {
    host: new Uint32Array(koffi.view(onHost, bytes)),
    fillDevice: (value) => finish(() => cu.memsetD32Async(onDevice, value, length, stream)),
    download: () => finish(() => cu.memcpyDtoHAsync(onHost, onDevice, bytes, stream)),
    upload: () => finish(() => cu.memcpyHtoDAsync(onDevice, onHost, bytes, stream)),
    close() {
      cu.ctxSetCurrent(context);
      cu.memFreeHost(onHost);
      cu.memFree(onDevice);
      cu.streamDestroy(stream);
      cu.primaryCtxRelease(gpu);
    },
  };
});
