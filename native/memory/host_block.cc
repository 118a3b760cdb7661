#include "memory/host_block.h"

#include "memory/retirement.h"
#include "platform/executor.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

std::atomic<size_t> blockBytes;
std::atomic<size_t> pinnedBlockBytes;

}  // namespace

std::shared_ptr<HostBlock> HostBlock::create(size_t bytes) {
  return {new HostBlock(bytes), [](HostBlock* block) {
            blockBytes -= block->pages->size();
            if (!block->pinned()) {
              delete block;
              return;
            }
            pinnedBlockBytes -= block->pages->size();
            releaseInBackground(kHost, [block] { delete block; });
          }};
}

HostBlock::HostBlock(size_t bytes) : pages(std::make_shared<Pages>(bytes)) {
  blockBytes += bytes;
  immortal<PageIndex>().add(pages);
}

HostBlock::~HostBlock() {
  immortal<PageIndex>().remove(toAddress(pages->data()));
  for (const Registration& registration : registrations_) {
    if (Gpu* gpu = registration.through) {
      makeCurrent(gpu->driver, gpu->context);
      gpu->driver.MemHostUnregister(pages->data());
    }
  }
  pages->discard();
}

bool HostBlock::registerWith(Gpu& gpu) {
  const unsigned flags = cu::kRegisterPortable | cu::kRegisterDeviceMap;
  const ExitGuard exit(ExitGuard::kShort);
  makeCurrent(gpu.driver, gpu.context);
  return gpu.driver.MemHostRegister(pages->data(), pages->size(), flags) == cu::kSuccess;
}

HostBlock::Pinning HostBlock::record(Registration& registration, Gpu& gpu, bool accepted) {
  if (!accepted) {
    registration.retryAt = Clock::now() + std::chrono::seconds(10);
    return Pinning::Refused;
  }
  if (!pinned()) pinnedBlockBytes += pages->size();
  registration.through = &gpu;
  return Pinning::Pinned;
}

HostBlock::Pinning HostBlock::pin(Gpu& gpu, Events& blockers) {
  Registration& registration = registrations_[gpu.driverIndex];
  if (registration.through) return Pinning::Pinned;

  Lock lock(mutex_);
  const bool running = registration.job && !registration.job->ended();
  if (!running) {
    if (registration.through) return Pinning::Pinned;
    if (Clock::now() < registration.retryAt) return Pinning::Refused;
    if (pages->size() <= Pages::kHugePage) return record(registration, gpu, registerWith(gpu));
    registration.job = Event::ofJob(Pool::SetUp, [self = shared_from_this(), &gpu, &registration] {
      self->pages->populate();  // several threads fault pages in much sooner than the driver's one
      const bool accepted = self->registerWith(gpu);
      Lock recording(self->mutex_);
      self->record(registration, gpu, accepted);
    });
  }
  addEvent(blockers, registration.job);
  return Pinning::Busy;
}

std::shared_ptr<Pages> HostBlock::pagesAt(uint64_t address, size_t bytes) {
  return immortal<PageIndex>().find(address, bytes);
}

size_t HostBlock::reservedBytes() { return blockBytes; }
size_t HostBlock::pinnedBytes() { return pinnedBlockBytes; }

}  // namespace uvec
