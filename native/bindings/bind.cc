#include "bindings/bind.h"

#include <algorithm>

namespace uvec {
namespace {

void expect(bool condition, const char* what) {
  if (!condition) fail("ARGUMENT", "the addon expected ", what, ".");
}

}  // namespace

DeviceNumber toDevice(double number) {
  expect(number >= 0 && number < kDeviceCount, "a device");
  return {static_cast<int>(number)};
}

VectorPtr toVector(double id) {
  VectorPtr vector = findVector(toSize(id));
  if (!vector) failDisposed();
  return vector;
}

uint64_t toDeviceAddress(Napi::Value value) {
  uint64_t address = 0;
  bool lossless = false;
  expect(napi_get_value_bigint_uint64(value.Env(), value, &address, &lossless) == napi_ok && lossless, "an address");
  return address;
}

std::vector<Operand> toOperands(Numbers numbers, size_t count, int device) {
  expect(count <= numbers.size() / kOperandNumbers, "more operands");
  std::vector<Operand> operands;
  operands.reserve(count);
  const VectorFinder find;
  for (size_t index = 0; index < count; ++index) {
    const Numbers fields = numbers.subspan(index * kOperandNumbers);
    const size_t mode = toSize(fields[3]);
    expect(mode <= static_cast<size_t>(Mode::Patch), "a mode");
    const Range range{toSize(fields[1]), toSize(fields[2])};
    operands.push_back({find(toSize(fields[0])), range, device, static_cast<Mode>(mode)});
    if (!operands.back().vector) failDisposed();
  }
  return operands;
}

void setResults(Numbers results, std::initializer_list<size_t> values) {
  expect(results.size() >= values.size(), "room for the results");
  std::ranges::copy(values, results.begin());
}

template <>
Napi::Value fromJavaScript(Napi::Value value) {
  return value;
}

template <>
bool fromJavaScript(Napi::Value value) {
  bool result = false;
  expect(napi_get_value_bool(value.Env(), value, &result) == napi_ok, "a boolean");
  return result;
}

template <>
double fromJavaScript(Napi::Value value) {
  double result = 0;
  expect(napi_get_value_double(value.Env(), value, &result) == napi_ok, "a number");
  return result;
}

template <>
std::optional<double> fromJavaScript(Napi::Value value) {
  return value.IsUndefined() ? std::nullopt : std::optional(fromJavaScript<double>(value));
}

template <>
size_t fromJavaScript(Napi::Value value) {
  return toSize(fromJavaScript<double>(value));
}

template <>
DeviceNumber fromJavaScript(Napi::Value value) {
  return toDevice(fromJavaScript<double>(value));
}

template <>
VectorPtr fromJavaScript(Napi::Value value) {
  return toVector(fromJavaScript<double>(value));
}

template <>
std::string fromJavaScript(Napi::Value value) {
  expect(value.IsString(), "a string");
  return value.As<Napi::String>();
}

template <>
Bytes fromJavaScript(Napi::Value value) {
  bool isTypedArray = false;
  size_t bytes = 0;
  void* data = nullptr;
  // A Buffer is any view to this call, which is quicker than the one for typed arrays and counts in bytes.
  expect(napi_is_typedarray(value.Env(), value, &isTypedArray) == napi_ok && isTypedArray &&
             napi_get_buffer_info(value.Env(), value, &data, &bytes) == napi_ok,
         "a typed array");
  return {static_cast<std::byte*>(data), bytes};
}

template <>
Numbers fromJavaScript(Napi::Value value) {
  const Bytes bytes = fromJavaScript<Bytes>(value);
  expect(toAddress(bytes.data()) % alignof(double) == 0, "a Float64Array");
  return {reinterpret_cast<double*>(bytes.data()), bytes.size() / sizeof(double)};
}

}  // namespace uvec
