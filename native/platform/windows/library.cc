#include "platform/library.h"

#include <windows.h>

#include "platform/windows/text.h"

namespace uvec {
namespace {

HMODULE moduleOf(void* function, DWORD flag) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flag, static_cast<const wchar_t*>(function), &module);
  return module;
}

}  // namespace

// A bare name is never looked for in the current folder, which by default it would be.
Library openLibrary(const std::string& name, std::string& problem) {
  std::wstring path = toWide(name);
  DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  if (name.find_first_of("/\\") != name.npos) {
    path = askForText([&](wchar_t* text, DWORD size) { return GetFullPathNameW(path.c_str(), size, text, nullptr); });
    places |= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
  }
  if (HMODULE module = LoadLibraryExW(path.c_str(), nullptr, places))
    return Library(module, [](void* opened) { FreeLibrary(static_cast<HMODULE>(opened)); });
  const DWORD error = GetLastError();
  problem = name + (error == ERROR_MOD_NOT_FOUND ? ": no such library" : ": Windows error " + std::to_string(error));
  return nullptr;
}

void* findSymbol(const char* name, const Library& library) {
  const HMODULE module = library ? static_cast<HMODULE>(library.get()) : GetModuleHandleW(nullptr);
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

std::string libraryOf(void* function) {
  const HMODULE module = moduleOf(function, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
  if (!module) return "";
  return withForwardSlashes(
      fromWide(askForText([&](wchar_t* text, DWORD size) { return GetModuleFileNameW(module, text, size); })));
}

void keepAddonLoaded() { moduleOf(reinterpret_cast<void*>(keepAddonLoaded), GET_MODULE_HANDLE_EX_FLAG_PIN); }

}  // namespace uvec
