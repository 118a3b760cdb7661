// Files. A descriptor is the same kind of number as Node's own, and paths are in UTF-8.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "platform/basics.h"

namespace uvec {

struct FileStatus {
  enum Kind { kRegularFile, kFolder, kSpecialFile } kind = kSpecialFile;
  size_t bytes = 0;
  uint64_t id = 0;  // within its file system
  uint64_t writtenAtMicroseconds = 0;
};

// Why this thread's last call on a file failed: libuv's code for it without the sign, which on POSIX is the `errno`.
int lastFileError();
std::string describeFileError(int error);

// A file descriptor that is closed with this object. A call that fails sets `lastFileError`.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  // These return the number of bytes that were moved, or -1.
  int64_t readAt(std::span<std::byte> bytes, size_t position) const;
  int64_t writeAt(std::span<const std::byte> bytes, size_t position) const;
  // Reads from the start until `bytes` is full or the file ends.
  int64_t readAll(std::span<std::byte> bytes) const;
  // Has the disk start on a range that was written, and does not wait for it.
  void startWriteBack(size_t position, size_t bytes) const;
  bool describe(FileStatus& status) const;
  bool resize(size_t bytes) const;
  // Locks the file until it is closed. Returns false only if another holds the lock, since some file systems have none.
  bool tryLock() const;

 private:
  int number_;
};

using SharedDescriptor = std::shared_ptr<const Descriptor>;

// Never waits for the writer of a pipe.
Descriptor openForReading(const std::string& path);
// Creates the file if it is missing, keeps its contents, and never waits for the reader of a pipe.
Descriptor openForWriting(const std::string& path);
// Returns nullopt if a call has failed.
std::optional<std::string> readWholeFile(const std::string& path);
// Throws LIMIT.
Descriptor duplicate(int descriptor);

// Like a rename, but on Windows it also replaces a file that is open, if those who have opened it allow that.
bool renameOver(const std::string& from, const std::string& to);

// Gives a file the permissions of another, on a system where a mode and an owner do not hold them.
bool copyAccessList(const std::string& from, const std::string& to);

// Returns a text that is equal for all absolute paths that lead to one name in one folder, through any links and
// mounts. The file need not exist, and may be replaced. This waits for the file system.
std::string identifyFile(std::string path);

}  // namespace uvec
