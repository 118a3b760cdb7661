#include "platform/process.h"

#include <windows.h>

#include <thread>

#include "platform/windows/text.h"

namespace uvec {

int processId() { return GetCurrentProcessId(); }

// `getenv` would miss what the program has assigned to `process.env`, since Node has a C library of its own.
std::string environmentVariable(const char* name) {
  return fromWide(
      askForText([&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(toWide(name).c_str(), text, size); }));
}

void startDetachedThread(std::function<void()> body) { std::thread(std::move(body)).detach(); }

// An exit ends all other threads before it runs a library's handlers, so none of them can be waited for.
void callAtExit(void (*)()) {}

}  // namespace uvec
