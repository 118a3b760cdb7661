// The two sides of a loan. The publisher's thread holds a lease on the range for as long as its Loan lasts.
#pragma once

#include <list>

#include "residency/work.h"

namespace uvec {

// While one lasts, the vector's new mirrors are exportable.
class Publication : Immovable {
 public:
  // Throws ARGUMENT for memory that cannot be moved.
  explicit Publication(VectorPtr vector);
  ~Publication() { --vector_->publications; }

 private:
  const VectorPtr vector_;
};

// Nothing is recorded of a write until it ends, so a loan that is given back unused changes nothing.
class Loan : Immovable {
 public:
  // As ENDINGS in src/ipc/lending.ts.
  enum class Ending {
    Unused,
    Released,
    Aborted,  // by the borrower, or by its death
    CutOff,   // the borrower may still be at work
  };

  // Null unless `status` is Done. `server` and `note` are for `notesOf`.
  static std::unique_ptr<Loan> open(Caller& caller, Operand operand, size_t server, std::string note, Status& status);
  // Of the running loans, on any thread.
  static std::vector<std::string> notesOf(size_t server);

  Loan(Operand prepared, size_t server, std::string note);
  ~Loan();

  // Null for an empty range.
  ExportableMemory* memory() const { return operand_.mirror.allocation ? operand_.mirror.exportable() : nullptr; }
  bool hasLostWrites() const {
    return operand_.mode != Mode::Read && memory() && memory()->gpu && memory()->gpu->lost();
  }
  // `tell` is called, on any thread, when the vector no longer has this memory.
  void watchMemory(std::function<void()> tell);

  // What the destructor records. The default holds if the thread ends.
  Ending ending = Ending::CutOff;

 private:
  struct Notes;
  void recordEnding();

  const Operand operand_;
  std::list<std::pair<size_t, std::string>>::iterator note_;
};

// Memory that a publisher has sent. It is mapped by its first loan, and stays so while this or a loan lasts.
class Import {
 public:
  Import(Descriptor descriptor, size_t bytes) : descriptor_(std::move(descriptor)), bytes_(bytes) {}

  // Null while the caller is blocked. Throws unless it holds the range.
  std::shared_ptr<Allocation> map(Caller& caller, int device, bool writable, Range range);

 private:
  Descriptor descriptor_;
  size_t bytes_;
  std::array<std::shared_ptr<Allocation>, 2> mappings_;  // for reading, and for writing
};

}  // namespace uvec
