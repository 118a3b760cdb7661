// Bindings for compiling and loading users' kernels.
#include "bindings/bind.h"
#include "device/generated_kernel.h"
#include "platform/processor.h"

namespace uvec {
namespace {

template <class Convert>
auto listOf(Napi::Value value, Convert convert) {
  if (!value.IsArray()) fail("ARGUMENT", "the addon expected an array.");
  const auto array = value.As<Napi::Array>();
  std::vector<decltype(convert(value))> list;
  for (uint32_t index = 0; index < array.Length(); ++index) list.push_back(convert(array.Get(index)));
  return list;
}

template <class T>
T field(Napi::Value object, const char* name) {
  return fromJavaScript<T>(object.ToObject().Get(name));
}

// From a KernelCode of src/native/surface.ts.
KernelCode toKernelCode(Napi::Value code) {
  const auto toParameter = [](Napi::Value each) {
    return KernelParameter{field<std::string>(each, "name"), field<size_t>(each, "offset"),
                           field<size_t>(each, "alignment")};
  };
  return {{field<std::string>(code, "text"), field<std::string>(code, "name"), field<std::string>(code, "factsName"),
           listOf(field<Napi::Value>(code, "flags"), fromJavaScript<std::string>)},
          field<bool>(code, "isPtx"),
          listOf(field<Napi::Value>(code, "parameters"), toParameter)};
}

// The results are the kernel's id, and the most threads that a block of it can have.
Status load(Session& session, DeviceNumber device, Napi::Value code, Numbers results) {
  if (device < kFirstCuda) fail("DEVICE", deviceName(device), " cannot run CUDA code.");
  const Kernel* kernel = loadKernel(session, device, toKernelCode(code));
  if (!kernel) return Status::Busy;
  setResults(results, {kernel->id, static_cast<size_t>(kernel->maxThreads)});
  return Status::Done;
}

// Compiles source and throws the result away. It needs no driver. The calls for one check have the same `key`.
Status checkSource(Session& session, size_t key, Napi::Value code, size_t architecture) {
  EventPtr& job = session.sourceChecks[key];
  if (!job) {
    job = Event::ofJob(Pool::Compile, [source = toKernelCode(code).source, architecture] {
      compileKernel(source, {static_cast<int>(architecture)});
    });
  }
  if (session.blockOn(job)) return Status::Busy;
  if (const auto error = job->error()) std::rethrow_exception(error);
  return Status::Done;
}

// From a CpuProgram of src/native/surface.ts. Gives the kernel's id.
size_t loadProgram(Session& session, Napi::Value given) {
  const auto toMemory = [](Napi::Value memory) {
    using Space = each::MemoryDeclaration::Space;
    const auto name = field<std::string>(memory, "space");
    constexpr std::string_view kNames[] = {"global", "param", "local", "shared", "private", "constant"};
    const auto space = static_cast<Space>((std::ranges::find(kNames, name) - kNames) % std::ssize(kNames));
    each::MemoryDeclaration declared{space,
                                     field<size_t>(memory, "place"),
                                     field<size_t>(memory, "elementBytes"),
                                     field<size_t>(memory, "length"),
                                     {},
                                     {}};
    if (space == Space::Private) declared.reduction = each::reductionNamed(field<std::string>(memory, "reduction"));
    if (space == Space::Constant) {
      const Bytes contents = field<Bytes>(memory, "contents");
      declared.contents.assign(contents.begin(), contents.end());
    }
    return declared;
  };
  each::Bytecode bytecode{listOf(field<Napi::Value>(given, "names"), fromJavaScript<std::string>),
                          {},
                          listOf(field<Napi::Value>(given, "memories"), toMemory),
                          field<size_t>(given, "registerBytes"),
                          field<size_t>(given, "argumentBytes"),
                          field<bool>(given, "isSequential"),
                          field<bool>(given, "staysOnOneCore"),
                          field<bool>(given, "hasGroups")};
  const Bytes code = field<Bytes>(given, "code");
  bytecode.code.resize(code.size() / sizeof(int32_t));
  std::ranges::copy(code.first(bytecode.code.size() * sizeof(int32_t)),
                    std::as_writable_bytes(std::span(bytecode.code)).begin());
  session.programs[session.nextProgram] = each::loadProgram(std::move(bytecode), *session.instructionSet);
  return session.nextProgram++;
}

// Gives the id of a generated kernel. A GPU loads it at its first launch there.
size_t addGenerated(Session& session, Napi::Value code) {
  session.generated[session.nextProgram] = std::make_shared<GeneratedKernel>(toKernelCode(code));
  return session.nextProgram++;
}

void forgetProgram(Session& session, size_t id) {
  session.programs.erase(id);
  session.generated.erase(id);
  session.repeatedLaunches.clear();
}

size_t generatedModules(Session&) { return GeneratedKernel::loadedCount(); }

void letKernelsFinish(Session& session) { session.letKernelsFinish(); }

// For tests: the programs that this thread loads from now on use that set, and so do the process's other loops. False
// if the processor lacks it.
bool useInstructionSet(Session& session, std::string name) {
  const auto all = each::instructionSets();
  const auto found = std::ranges::find_if(all, [&](const each::InstructionSet* set) { return set->name == name; });
  if (found == all.end()) return false;
  session.instructionSet = *found;
  useVectorLevel(static_cast<VectorLevel>(std::max<ptrdiff_t>(found - all.begin() - 1, 0)));
  return true;
}

void forgetCheck(Session& session, size_t key) { session.sourceChecks.erase(key); }

}  // namespace

void exportKernels(Exports& exports) {
  exports.add<load>("kernels", "loadKernel");
  exports.add<loadProgram>("kernels", "loadProgram");
  exports.add<addGenerated>("kernels", "addGenerated");
  exports.add<generatedModules>("kernels", "generatedModules");
  exports.add<forgetProgram>("kernels", "forgetProgram");
  exports.add<letKernelsFinish>("kernels", "letKernelsFinish");
  exports.add<useInstructionSet>("kernels", "useInstructionSet");
  exports.add<checkSource>("kernels", "checkSource");
  exports.add<forgetCheck>("kernels", "forgetCheck");
}

}  // namespace uvec
