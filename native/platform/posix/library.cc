#include "platform/library.h"

#include <dlfcn.h>

namespace uvec {

Library openLibrary(const std::string& name, std::string& problem) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) problem = dlerror();
  return handle ? Library(handle, dlclose) : nullptr;
}

void* findSymbol(const char* name, const Library& library) {
  return dlsym(library ? library.get() : RTLD_DEFAULT, name);
}

std::string libraryOf(void* function) {
  Dl_info info{};
  return dladdr(function, &info) ? info.dli_fname : "";
}

void keepAddonLoaded() {
  dlopen(libraryOf(reinterpret_cast<void*>(keepAddonLoaded)).c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

}  // namespace uvec
