// NVRTC has threadIdx and its like built in.
