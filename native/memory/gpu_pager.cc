// Paged mirrors on a GPU, through the driver's virtual memory calls.
#include <bit>

#include "memory/gpu_mappings.h"
#include "memory/gpu_shortage.h"

namespace uvec {
namespace {

// The sizes are in pieces. Larger mappings are quicker to make, but hold more memory back when a part of one is freed.
constexpr size_t kSmallestMapping = 4, kLargestMapping = 256;
constexpr size_t kMappingsToAMirror = 32;

class GpuPages : public PagedMemory {
 public:
  // Null if addresses are refused. With `reuses` it may take over the spare mappings of a mirror that has ended.
  static std::unique_ptr<GpuPages> reserve(Gpu& owner, size_t capacity, size_t piece, bool reuses) {
    owner.bind();
    for (const size_t addresses : Paging::current().addressesFor(capacity, piece, &owner)) {
      if (auto* reservation = GpuMappings::of(owner.device).reserve(owner, addresses, piece, reuses ? capacity : 0))
        return std::make_unique<GpuPages>(*reservation);
    }
    return nullptr;
  }

  explicit GpuPages(GpuMappings::Reservation& reservation)
      : PagedMemory(&reservation.gpu, reservation.pieceBytes, reservation.bytes),
        mappings_(GpuMappings::of(reservation.gpu.device)),
        reservation_(reservation) {
    address = reservation.address;
  }

  ~GpuPages() override { mappings_.giveBack(reservation_); }

  bool commit(Caller& caller, Range pieces, Demand demand) override {
    GpuRequest request(caller, *gpu, pieces.size());
    if (request.waitsForRetired()) return false;
    gpu->check(cu::kSuccess, "an allocation");
    GpuMappings::Layout layout = layoutFor(pieces, demand);
    cu::Result result =
        demand.range.size() > totalBytes() ? cu::kOutOfMemory : mappings_.use(reservation_, pieces, layout);
    if (result == cu::kOutOfMemory && std::exchange(layout.aheadBytes, 0) > 0)
      result = mappings_.use(reservation_, pieces, layout);
    if (result != cu::kSuccess) {
      gpu->bind();
      request.retryOrFail(result, demand.range.size(), gpuPool(gpu->device));
      return false;
    }
    if (demand.appends) appendedBytes_ += pieces.size();
    return true;
  }

  void decommit(Range pieces) noexcept override { mappings_.stopUsing(reservation_, pieces); }

  std::unique_ptr<PagedMemory> relocate(size_t capacity) override {
    auto moved = reserve(*gpu, capacity, pieceBytes, false);
    if (!moved) return nullptr;
    gpu->check(mappings_.move(reservation_, moved->reservation_), "moving a mirror to new addresses");
    moved->appendedBytes_ = appendedBytes_;
    return moved;
  }

 private:
  // An emulated GPU's size can change.
  size_t totalBytes() const { return gpu->runsOnHost ? SIZE_MAX : gpu->totalBytes; }

  GpuMappings::Layout layoutFor(Range pieces, Demand demand) const {
    const size_t share = std::bit_floor(demand.capacity / pieceBytes / kMappingsToAMirror);
    GpuMappings::Layout layout{std::clamp(share, kSmallestMapping, kLargestMapping) * pieceBytes};
    layout.slackBytes = kSmallestMapping * pieceBytes;
    if (!demand.appends) {
      // A piece that the range shares with its neighbours may stay when the others go, and must not keep them mapped.
      const auto [begin, end] = demand.range;
      layout.isFirstApart = begin % pieceBytes != 0 && pieces.begin < begin;
      layout.isLastApart = end % pieceBytes != 0 && pieces.end > end && end < demand.capacity;
    }
    if (!demand.appends || !reservation_.keepsSpare) return layout;
    // A run of appends maps ahead, by at most a twelfth of the length and no more than it has appended so far.
    const size_t largest = kLargestMapping * pieceBytes;
    layout.aheadBytes = roundDown(std::min({pieces.begin / 12, appendedBytes_, largest}), pieceBytes);
    layout.slackBytes += pieces.begin / 8;
    if (pieces.size() <= layout.aheadBytes) layout.unitBytes = addressBytes;
    return layout;
  }

  GpuMappings& mappings_;
  GpuMappings::Reservation& reservation_;
  size_t appendedBytes_ = 0;
};

struct GpuPager : MemoryResource {
  using MemoryResource::MemoryResource;

  MemoryPtr allocate(Caller&, size_t capacity) override {
    Gpu* gpu = Gpu::ifStarted(device);
    if (!gpu || gpu->granularity == 0) return nullptr;
    return GpuPages::reserve(*gpu, capacity, roundUp(Paging::current().pieceBytes, gpu->granularity), true);
  }

  size_t reservedBytes() override { return GpuMappings::of(device).mappedBytes(); }
  void trim() override { GpuMappings::of(device).releaseSpare(); }
};

}  // namespace

MemoryResource& gpuPager(int device) { return resourceOf<GpuPager>(device); }

}  // namespace uvec
