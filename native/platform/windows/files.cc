// A descriptor is a number of the C library that is linked into Node, which only libuv can open, close and look up.
#include "platform/files.h"

#include <fcntl.h>
#include <windows.h>

#include <cstring>
#include <vector>

#include "platform/error.h"
#include "platform/windows/text.h"

extern "C" {
size_t uv_req_size(int type);
int uv_fs_open(void* loop, void* request, const char* path, int flags, int mode, void* callback);
int uv_fs_close(void* loop, void* request, int descriptor, void* callback);
void uv_fs_req_cleanup(void* request);
HANDLE uv_get_osfhandle(int descriptor);
int uv_open_osfhandle(HANDLE handle);
int uv_translate_sys_error(int error);
char* uv_strerror_r(int error, char* text, size_t size);
}

namespace uvec {
namespace {

thread_local int fileError = 0;

bool succeeded(BOOL result) {
  if (!result) fileError = -uv_translate_sys_error(GetLastError());
  return result;
}

// Gives `call` the memory of a request, which libuv needs for a blocking call too.
int callLibuv(auto call) {
  constexpr int kFileRequest = 6;
  std::vector<std::byte> request(uv_req_size(kFileRequest));
  const int result = call(request.data());
  uv_fs_req_cleanup(request.data());
  return result;
}

Descriptor openFile(const std::string& path, int flags) {
  const int number =
      callLibuv([&](void* request) { return uv_fs_open(nullptr, request, path.c_str(), flags, 0666, nullptr); });
  if (number < 0) fileError = -number;
  return Descriptor(std::max(number, -1));
}

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

// It opens folders too, and stands in nobody's way.
Handle openShared(const std::wstring& path, DWORD access) {
  constexpr DWORD kSharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const HANDLE handle =
      CreateFileW(path.c_str(), access, kSharing, nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, CloseHandle};
}

uint64_t joinHalves(DWORD high, DWORD low) { return uint64_t{high} << 32 | low; }

OVERLAPPED startingAt(uint64_t position) {
  OVERLAPPED start{};
  start.Offset = static_cast<DWORD>(position);
  start.OffsetHigh = position >> 32;
  return start;
}

}  // namespace

int lastFileError() { return fileError; }

std::string describeFileError(int error) {
  char text[128];
  return uv_strerror_r(-error, text, sizeof text);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) callLibuv([&](void* request) { return uv_fs_close(nullptr, request, number_, nullptr); });
}

int64_t Descriptor::readAt(std::span<std::byte> bytes, size_t position) const {
  OVERLAPPED start = startingAt(position);
  DWORD count = 0;
  const BOOL isRead = ReadFile(uv_get_osfhandle(number_), bytes.data(), std::min(bytes.size(), GiB), &count, &start);
  return succeeded(isRead || GetLastError() == ERROR_HANDLE_EOF) ? int64_t{count} : -1;
}

int64_t Descriptor::writeAt(std::span<const std::byte> bytes, size_t position) const {
  OVERLAPPED start = startingAt(position);
  DWORD count = 0;
  const BOOL isWritten =
      WriteFile(uv_get_osfhandle(number_), bytes.data(), std::min(bytes.size(), GiB), &count, &start);
  return succeeded(isWritten) ? int64_t{count} : -1;
}

void Descriptor::startWriteBack(size_t, size_t) const {}

bool Descriptor::describe(FileStatus& status) const {
  const HANDLE handle = uv_get_osfhandle(number_);
  status = {};
  if (GetFileType(handle) != FILE_TYPE_DISK) return true;
  BY_HANDLE_FILE_INFORMATION found;
  if (!succeeded(GetFileInformationByHandle(handle, &found))) return false;
  status.kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FileStatus::kFolder : FileStatus::kRegularFile;
  status.bytes = joinHalves(found.nFileSizeHigh, found.nFileSizeLow);
  status.id = joinHalves(found.nFileIndexHigh, found.nFileIndexLow);
  constexpr uint64_t kMicrosecondsTo1970 = 11'644'473'600'000'000;
  const FILETIME written = found.ftLastWriteTime;
  status.writtenAtMicroseconds = joinHalves(written.dwHighDateTime, written.dwLowDateTime) / 10 - kMicrosecondsTo1970;
  return true;
}

bool Descriptor::resize(size_t bytes) const {
  FILE_END_OF_FILE_INFO end{{.QuadPart = static_cast<LONGLONG>(bytes)}};
  return succeeded(SetFileInformationByHandle(uv_get_osfhandle(number_), FileEndOfFileInfo, &end, sizeof end));
}

// A lock keeps readers out of its bytes, so it is on one that no file reaches.
bool Descriptor::tryLock() const {
  OVERLAPPED start = startingAt(uint64_t{1} << 62);
  return LockFileEx(uv_get_osfhandle(number_), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &start) ||
         GetLastError() != ERROR_LOCK_VIOLATION;
}

Descriptor openForReading(const std::string& path) { return openFile(path, _O_RDONLY); }
Descriptor openForWriting(const std::string& path) { return openFile(path, _O_WRONLY | _O_CREAT); }

Descriptor duplicate(int descriptor) {
  const HANDLE process = GetCurrentProcess();
  HANDLE made = nullptr;
  DuplicateHandle(process, uv_get_osfhandle(descriptor), process, &made, 0, FALSE, DUPLICATE_SAME_ACCESS);
  Handle copy(made, CloseHandle);
  Descriptor file(copy ? uv_open_osfhandle(made) : -1);
  if (!file) fail("LIMIT", "the system refused a file descriptor. Close some files.");
  copy.release();
  return file;
}

// Only NTFS and ReFS have POSIX's rename. Other file systems, and Wine 8, take the ordinary one.
bool renameOver(const std::string& from, const std::string& to) {
  constexpr DWORD kReplace = 1, kAsInPosix = 2;
  const std::wstring source = toWide(from), target = toWide(to);
  const size_t nameBytes = target.size() * sizeof(wchar_t);
  std::vector<std::byte> bytes(sizeof(FILE_RENAME_INFO) + nameBytes);
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  request->Flags = kReplace | kAsInPosix;
  request->FileNameLength = nameBytes;
  std::memcpy(&bytes[offsetof(FILE_RENAME_INFO, FileName)], target.data(), nameBytes);
  if (const Handle file = openShared(source, DELETE)) {
    if (SetFileInformationByHandle(file.get(), FileRenameInfoEx, request, bytes.size())) return true;
  }
  return succeeded(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING));
}

bool copyAccessList(const std::string& from, const std::string& to) {
  std::vector<std::byte> list(128 * KiB);  // twice the longest that Windows allows
  DWORD needed = 0;
  const bool isCopied =
      GetFileSecurityW(toWide(from).c_str(), DACL_SECURITY_INFORMATION, list.data(), list.size(), &needed) &&
      SetFileSecurityW(toWide(to).c_str(), DACL_SECURITY_INFORMATION, list.data());
  // The file system may have no such lists, and the first file may be gone by now.
  const DWORD error = isCopied ? 0 : GetLastError();
  return error == ERROR_NOT_SUPPORTED || error == ERROR_INVALID_FUNCTION || error == ERROR_FILE_NOT_FOUND ||
         succeeded(isCopied);
}

std::string identifyFile(std::string path) {
  const auto finalPath = [](const std::wstring& given) {
    const Handle file = openShared(given, 0);
    if (!file) return std::wstring();
    return askForText([&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(file.get(), text, size, 0); });
  };
  const std::wstring given = toWide(path);
  const size_t nameAt = given.rfind(L'\\') + 1;
  std::wstring found = finalPath(given);
  // NTFS moves a file there that another save replaces at this moment.
  if (found.empty() || found.find(L"\\$Extend\\$Deleted\\") != found.npos) {
    found = finalPath(given.substr(0, nameAt));
    found = found.empty() ? given : found + (found.ends_with(L'\\') ? L"" : L"\\") + given.substr(nameAt);
  }
  const int length = found.size();
  LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, found.data(), length, found.data(), length, nullptr, nullptr,
                0);
  return fromWide(found);
}

}  // namespace uvec
