// The host implementations of the kernels in convert.cu.
#include "kernels/ops/host.h"
#include "kernels/ops/numbers.h"

namespace uvec {
namespace {

void hostConvert(const ConvertParams& p) {
  constexpr u64 kBatch = 1024;
  forEachPart(p.count, kBatch, [&](u64, u64 begin, u64 end) {
    double values[kBatch];
    withType(p.sourceType, [&]<class T>(T) {
      const T* source = elementsOf<const T>(p.source);
      for (u64 at = begin; at < end; ++at) values[at - begin] = onTheWayTo(p.targetType, source[at]);
    });
    withType(p.targetType, [&]<class T>(T) {
      T* target = elementsOf<T>(p.target);
      for (u64 at = begin; at < end; ++at) target[at] = fromDouble<T>(values[at - begin]);
    });
  });
}

void hostConvertWide(const ConvertParams& p) {
  forEachItem(p.count, 1, [&](u64 at) {
    elementsOf<u64>(p.target)[at] = toOtherWideInteger(p.sourceType, elementsOf<const u64>(p.source)[at]);
  });
}

const bool kConvertRegistered = HostKernel::add<ConvertParams, hostConvert>("uvec_convert") &&
                                HostKernel::add<ConvertParams, hostConvertWide>("uvec_convert_wide");

}  // namespace
}  // namespace uvec
