// Turns `Result function(Session&, Arguments...)` into a JavaScript function that checks its arguments.
// src/native/surface.ts declares the same functions for TypeScript.
// No function returns undefined: that is what JavaScript gets when Node drops an error, so "nothing" is null.
#pragma once

#include <span>
#include <tuple>

#include "bindings/session.h"
#include "residency/registry.h"
#include "residency/work.h"

namespace uvec {

// The contents of any typed array. They stay valid until JavaScript runs again.
using Bytes = std::span<std::byte>;
using Numbers = std::span<double>;

// What a new vector is for: a buffer of the library's own, a vector that is still to be filled, a finished one, or
// the next storage of a published vector.
enum Role { kBuffer, kUnfinished, kExposed, kExportable };

struct DeviceNumber {
  int value;
  operator int() const { return value; }
};

DeviceNumber toDevice(double number);
VectorPtr toVector(double id);

std::vector<Operand> toOperands(Numbers numbers, size_t count, int device);

// Stores results in an array of the caller's, which is far cheaper than making one.
void setResults(Numbers results, std::initializer_list<size_t> values);

template <class T>
T fromJavaScript(Napi::Value value);

inline Napi::Value toJavaScript(Session&, Napi::Value value) { return value; }
inline Napi::Value toJavaScript(Session& session, bool value) { return Napi::Boolean::New(session.env, value); }
inline Napi::Value toJavaScript(Session& session, size_t value) { return Napi::Number::New(session.env, value); }
inline Napi::Value toJavaScript(Session& session, Status status) {
  return Napi::Number::New(session.env, status == Status::Busy ? session.keepBlockers() : static_cast<int>(status));
}

template <class Result, class... Arguments, size_t... index>
Napi::Value invoke(Result (*function)(Session&, Arguments...), Session& session, const Napi::CallbackInfo& info,
                   std::index_sequence<index...>) {
  if constexpr (std::is_void_v<Result>) {
    function(session, fromJavaScript<Arguments>(info[index])...);
    return session.env.Null();
  } else {
    return toJavaScript(session, function(session, fromJavaScript<Arguments>(info[index])...));
  }
}

template <class Result, class... Arguments>
constexpr auto argumentIndices(Result (*)(Session&, Arguments...)) {
  return std::index_sequence_for<Arguments...>();
}

template <auto function>
Napi::Value bound(const Napi::CallbackInfo& info) {
  auto& session = *static_cast<Session*>(info.Data());
  session.blockers.clear();
  try {
    const DriverScope scope;
    return invoke(function, session, info, argumentIndices(function));
  } catch (const Error& error) {
    throw session.toJavaScript(error);
  } catch (const std::bad_alloc&) {
    throw session.toJavaScript({"OUT_OF_MEMORY", "the system refused host memory. Dispose vectors."});
  } catch (const std::system_error& error) {
    throw session.toJavaScript({"LIMIT", concat("the system refused a thread: ", error.what(), ".")});
  }
}

class Exports {
 public:
  // Each function keeps `anchor` from being collected.
  Exports(Session& session, Napi::Value anchor)
      : object(Napi::Object::New(session.env)), session_(session), anchor_(anchor) {}

  template <auto function>
  void add(const char* subject, const char* name) {
    Napi::Function exported = Napi::Function::New<bound<function>>(session_.env, name, &session_);
    exported["session"] = anchor_;
    group(subject)[name] = exported;
  }

  Napi::Object group(const char* subject) {
    if (!object.Has(subject)) object[subject] = Napi::Object::New(session_.env);
    return object.Get(subject).As<Napi::Object>();
  }

  Napi::Object object;

 private:
  Session& session_;
  Napi::Value anchor_;
};

void exportCommands(Exports& exports);
void exportDevices(Exports& exports);
void exportEmulator(Exports& exports);
void exportFiles(Exports& exports);
void exportInfo(Exports& exports);
void exportIpc(Exports& exports);
void exportKernels(Exports& exports);
void exportLeases(Exports& exports);
void exportStreams(Exports& exports);
void exportMemory(Exports& exports);
void exportStorage(Exports& exports);
void exportTracing(Exports& exports, int nodeThreadId);

void exportVectors(Exports& exports);
void exportOperations(Exports& exports);

#define UVEC_ARGUMENT(Type) \
  template <>               \
  Type fromJavaScript<Type>(Napi::Value value);
UVEC_ARGUMENT(Napi::Value)
UVEC_ARGUMENT(bool)
UVEC_ARGUMENT(double)
UVEC_ARGUMENT(size_t)
UVEC_ARGUMENT(std::string)
UVEC_ARGUMENT(std::optional<double>)
UVEC_ARGUMENT(Bytes)
UVEC_ARGUMENT(Numbers)
UVEC_ARGUMENT(DeviceNumber)
UVEC_ARGUMENT(VectorPtr)
UVEC_ARGUMENT(ArenaPtr)
#undef UVEC_ARGUMENT

// A device address, which is a bigint.
uint64_t toDeviceAddress(Napi::Value value);

}  // namespace uvec
