// The process's vectors by id, and how each comes to its end: disposed by its owner, or abandoned by everybody.
//
// An id is a slot and the slot's generation, so the id of a vector that has ended never names another.
// An anchor is one byte that JavaScript holds as a SharedArrayBuffer, in objects, handles and messages alike.
// V8 tells when the last buffer over it is collected, on any thread and with no need of an event loop.
#pragma once

#include "residency/vector.h"

namespace uvec {

// Throws LIMIT.
VectorPtr registerVector(const Caller& creator, size_t length, size_t capacity, int home);
// Returns null once the vector has ended.
VectorPtr findVector(size_t id);

// The same for several vectors, under one lock. Drop no vector while it lasts.
class VectorFinder : Immovable {
 public:
  VectorFinder();
  VectorPtr operator()(size_t id) const;

 private:
  Lock lock_;
};

// Whether any thread holds a lease on the vector.
bool isLeased(size_t id);

// Refuses new leases, and ends the vector if none is running.
void disposeVector(size_t id);
// Ends the disposed vector in this slot if its last lease has ended.
void finishDisposal(size_t slot);
void finishDisposals();

std::byte* createAnchor(size_t id);
// Makes an anchor that no handle has ever carried hold another vector.
void reuseAnchor(size_t number, size_t id);
size_t anchorNumber(const void* anchor);
// The vector that an anchor holds, or 0 if this is no anchor.
size_t anchoredVector(const void* anchor);
// Safe during garbage collection: the vector is ended on another thread.
void dropAnchor(const void* anchor);
// Ends, on this thread, the vectors whose anchors have been dropped.
void endAbandonedVectors();

}  // namespace uvec
