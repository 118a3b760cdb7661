// Shared libraries that are opened at run time, and the functions in them.
#pragma once

#include <memory>
#include <string>

namespace uvec {

using Library = std::shared_ptr<void>;

// Returns null if the library cannot be opened, and then sets `problem` to the system's reason.
Library openLibrary(const std::string& name, std::string& problem);
// Returns null if the function is missing. Without a library, it searches all that the process exports.
void* findSymbol(const char* name, const Library& library);
template <class Function>
Function findFunction(const char* name, const Library& library = {}) {
  return reinterpret_cast<Function>(findSymbol(name, library));
}
// Returns the path of the library that holds a function, with forward slashes, or an empty string.
std::string libraryOf(void* function);
// Without this, the last worker's exit unloads the addon under its own threads.
void keepAddonLoaded();

}  // namespace uvec
