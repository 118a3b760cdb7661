// The two sides of a loan. The publisher's thread holds a lease on the range for as long as its Loan lasts.
#pragma once

#include <list>

#include "residency/work.h"

namespace uvec {

// While one lasts, the vector's new mirrors are exportable. The last one to end closes their descriptors.
class Publication : Immovable {
 public:
  // Throws ARGUMENT for memory that cannot be moved.
  explicit Publication(VectorPtr vector);
  ~Publication();

 private:
  const VectorPtr vector_;
};

// Nothing is recorded of a write until it ends, so a loan that is given back unused changes nothing.
class Loan : Immovable {
 public:
  // As ENDINGS in src/ipc/lending.ts.
  enum class Ending {
    Unused,
    Released,  // what is `unwritten` stays as it was
    Closed,    // what is `unwritten` is poisoned
    Aborted,   // by the borrower, or by its death
    CutOff,    // the borrower may still be at work
  };

  // Returns null unless `status` is Done. `server` and `note` are for `notesOf`.
  static std::unique_ptr<Loan> open(Caller& caller, Operand operand, size_t server, std::string note, Status& status);
  // Returns the notes of the server's running loans. Any thread may call it.
  static std::vector<std::string> notesOf(size_t server);

  Loan(Operand prepared, size_t server, std::string note);
  ~Loan();

  // Returns null for an empty range.
  ExportableMemory* memory() const { return operand_.mirror.allocation ? operand_.mirror.exportable() : nullptr; }
  bool hasLostWrites() const {
    return operand_.mode != Mode::Read && memory() && memory()->gpu && memory()->gpu->lost();
  }
  // The descriptor by which the borrower maps that memory.
  SharedDescriptor descriptor() const { return descriptor_; }
  // The borrower reports that it has not written these bytes, which count from the start of the loan.
  void markUnwritten(Range range);
  // `tell` is called, on any thread, when the vector no longer has this memory.
  void watchMemory(std::function<void()> tell);

  // What the destructor records. The default holds if the thread ends.
  Ending ending = Ending::CutOff;

 private:
  struct Notes;
  void recordEnding();

  const Operand operand_;
  const SharedDescriptor descriptor_;
  RangeSet unwritten_;
  std::list<std::pair<size_t, std::string>>::iterator note_;
};

// Memory that a publisher has sent. It stays mapped while this or a loan lasts, and needs no descriptor then.
class Import {
 public:
  Import(Descriptor descriptor, size_t bytes) : descriptor_(std::move(descriptor)), bytes_(bytes) {}

  // Maps the memory once. Returns false while the caller is blocked. After a failure it can be tried again.
  bool ensureMapped(Caller& caller, int device);
  // Returns null while the caller is blocked. Throws unless it holds the range.
  std::shared_ptr<Allocation> map(Caller& caller, int device, bool writable, Range range);

 private:
  Descriptor descriptor_;
  size_t bytes_;
  std::array<std::shared_ptr<Allocation>, 2> mappings_;  // for reading, and for writing
};

}  // namespace uvec
