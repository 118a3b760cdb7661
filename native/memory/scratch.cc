#include "memory/scratch.h"

#include "memory/retirement.h"
#include "platform/error.h"

namespace uvec {

Scratch::Scratch(Caller& caller, Stream& stream, size_t bytes)
    : stream_(stream), bytes_(bytes), memory_(allocateOnGpu(caller, stream.gpu, bytes)) {
  if (memory_ && memory_->streamOrdered) stream.wait(*stream.gpu.streams().memory().record());
}

Scratch::~Scratch() {
  if (!memory_) return;
  try {
    stream_.gpu.bind();
    const EventPtr end = stream_.record();
    retire(stream_.gpu.device, std::move(memory_), bytes_, {end});
  } catch (const std::exception&) {
    // The GPU is lost, or the stream has been drained: nothing touches the memory any more.
  }
}

}  // namespace uvec
