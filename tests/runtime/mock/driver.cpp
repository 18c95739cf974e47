// Stands in for libcuda: a small Hopper whose memory is the host's and whose clock is made up. Work is done at once,
// one call at a time, and replaying a graph only moves the clock. $MOCK_CUDA_FAULT picks what goes wrong.
#include <algorithm>
#include <cstring>
#include <iostream>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/cuda/driver.hpp"
#include "tests/runtime/mock/kernels.hpp"
#include "tests/runtime/mock/trace.hpp"

namespace {

using convfuse::Kernel;
using convfuse::mock::trace;

enum Status { Success, InvalidValue, OutOfMemory, NoDevice = 100, NoContext = 201, NotReady = 600, BadAddress = 700 };

/// Only this much of an allocation exists, which makes flushing L2 free.
constexpr std::size_t kBackedBytes = std::size_t{12} << 20;

struct Stream {
  bool capturing = false;
  double captured_ms = 0;
};

struct Module {
  std::string source;
  std::list<Kernel> functions;
};

std::mutex mutex;
std::map<std::byte*, std::size_t, std::greater<>> allocations;
double clock_ms = 0;
int sticky_status = Success;
int primary_context = 0;
thread_local std::vector<void*> contexts;

/// The fault "NAME:TEXT" hits only the kernels whose source holds that text.
bool has_fault(std::string_view name, std::string_view source = "") {
  const char* setting = std::getenv("MOCK_CUDA_FAULT");
  const std::string_view fault = setting == nullptr ? "" : setting;
  return fault.starts_with(name) && source.contains(fault.substr(std::min(fault.size(), name.size() + 1)));
}

std::span<std::byte> allocation_of(const void* pointer) {
  const auto found = allocations.lower_bound(static_cast<const std::byte*>(pointer));
  if (found == allocations.end() || pointer >= found->first + found->second)
    throw std::runtime_error("a pointer is outside device memory");
  return {found->first, found->second};
}

template <class Work>
int in_context(const std::string& call, const Work& work) try {
  const std::scoped_lock lock(mutex);
  if (!call.empty()) trace(call);
  if (contexts.empty()) return NoContext;
  if (sticky_status == Success) work();
  return sticky_status == NotReady ? Success : sticky_status;
} catch (const std::exception& error) {
  std::cerr << "mock driver: " << error.what() << '\n';
  return sticky_status = BadAddress;
}

int transfer(void* to, const void* from, std::size_t bytes) {
  return in_context("copy", [&] {
    if (bytes <= kBackedBytes) std::memcpy(to, from, bytes);
    clock_ms += 2 * static_cast<double>(bytes) / (has_fault("slow") ? 1e9 : 3e9);
  });
}

template <class T>
int give(T* to, T value) {
  *to = value;
  return Success;
}

template <class T>
int destroy(T* object) {
  delete object;
  return Success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.
extern "C" {

int cuInit(unsigned) { return has_fault("no-device") ? NoDevice : Success; }
int cuDriverGetVersion(int* version) { return give(version, has_fault("old-driver") ? 11040 : 13000); }
int cuGetErrorString(int, const char** text) { return give<const char*>(text, "mock failure"); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGetName(char* name, int size, int) {
  return std::snprintf(name, size, "Mock GPU") > 0 ? Success : InvalidValue;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
  static const std::map<int, int> values{{16, 4}, {36, 2619000}, {37, 5120}, {75, 9}, {76, 0}, {97, 232448}};
  return values.contains(attribute) ? give(value, values.at(attribute)) : InvalidValue;
}

int cuDevicePrimaryCtxRetain(void** context, int) { return give<void*>(context, &primary_context); }
int cuCtxGetCurrent(void** context) { return give(context, contexts.empty() ? nullptr : contexts.back()); }
int cuCtxGetDevice(int* device) { return contexts.empty() ? NoContext : give(device, 0); }

int cuCtxPushCurrent_v2(void* context) {
  contexts.push_back(context);
  return Success;
}

int cuCtxPopCurrent_v2(void** context) {
  *context = contexts.back();
  contexts.pop_back();
  return Success;
}

int cuMemAlloc_v2(std::byte** memory, std::size_t bytes) {
  if (has_fault("no-memory")) return OutOfMemory;
  return in_context("allocate", [&] {
    *memory = new std::byte[std::min(bytes, kBackedBytes)]();
    allocations[*memory] = std::min(bytes, kBackedBytes);
  });
}

int cuMemFree_v2(std::byte* memory) {
  return in_context("free", [&] {
    allocations.erase(memory);
    delete[] memory;
  });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, Stream*) { return transfer(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, Stream*) { return transfer(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t bytes, Stream*) { return transfer(to, from, bytes); }

int cuMemsetD8Async(void* to, unsigned char value, std::size_t bytes, Stream*) {
  return in_context("fill", [&] { std::memset(to, value, bytes <= kBackedBytes ? bytes : 0); });
}

int cuModuleLoadData(Module** module, const char* image) {
  constexpr int kInvalidImage = 200;
  if (has_fault("newer-compiler")) return kInvalidImage;
  return in_context("load", [&] { *module = new Module{image}; });
}
int cuModuleUnload(Module* module) { return destroy(module); }

int cuModuleGetFunction(Kernel** function, Module* module, const char* name) {
  return give(function, &module->functions.emplace_back(
                            Kernel{.name = name, .source = module->source, .shared_bytes = 48 << 10}));
}

int cuFuncSetAttribute(Kernel* function, int attribute, int value) {
  return attribute == 8 ? give(&function->shared_bytes, static_cast<unsigned>(value)) : InvalidValue;
}

int cuTensorMapEncodeTiled(convfuse::mock::Encoded* encoded, convfuse::TensorMap::Type type, unsigned,
                           std::uintptr_t data, const std::array<std::uint64_t, 5>* extents,
                           const std::array<std::uint64_t, 4>* strides, const std::array<std::uint32_t, 5>* box,
                           const std::array<std::uint32_t, 5>* steps, int, int swizzle, int, int) {
  return give(encoded, {data, type, swizzle, *extents, *strides, *box, *steps});
}

int cuLaunchKernelEx(const convfuse::Launch* config, const Kernel* function, void** parameters, void**) {
  if (config->shared_bytes > function->shared_bytes) return InvalidValue;
  const Kernel kernel{function->name, function->source, config->blocks, config->threads, config->shared_bytes};
  auto* const stream = static_cast<Stream*>(config->stream);
  return in_context("launch " + kernel.name, [&] {
    const double ms = 0.1 + 0.0001 * static_cast<double>(std::hash<std::string>{}(kernel.source) % 1000);
    if (stream != nullptr && stream->capturing) {
      stream->captured_ms += ms;
      return;
    }
    clock_ms += ms;
    if (convfuse::mock::run_utility(kernel, parameters)) return;
    if (has_fault("crash", kernel.source))
      sticky_status = BadAddress;
    else if (has_fault("hang", kernel.source))
      sticky_status = NotReady;
    else if (!has_fault("idle", kernel.source))
      convfuse::mock::run_generated(kernel, parameters, allocation_of);
  });
}

int cuStreamCreate(Stream** stream, unsigned) {
  return in_context("", [&] { *stream = new Stream; });
}
int cuStreamDestroy_v2(Stream* stream) { return destroy(stream); }

int cuStreamQuery(Stream*) {
  const int status = in_context("wait", [] {});
  return status != Success ? status : sticky_status;
}

int cuEventCreate(double** event, unsigned) { return give(event, new double); }
int cuEventDestroy_v2(double* event) { return destroy(event); }
int cuEventRecord(double* event, Stream*) { return give(event, clock_ms); }
int cuEventElapsedTime(float* ms, const double* start, const double* stop) {
  return give(ms, static_cast<float>(*stop - *start));
}

int cuStreamBeginCapture_v2(Stream* stream, int) { return give(stream, Stream{true}); }
int cuStreamEndCapture(Stream* stream, double** graph) {
  return give(graph, new double(std::exchange(*stream, {}).captured_ms));
}
int cuGraphDestroy(double* graph) { return destroy(graph); }
int cuGraphInstantiateWithFlags(double** instance, const double* graph, unsigned long long) {
  return give(instance, new double(*graph));
}
int cuGraphExecDestroy(double* instance) { return destroy(instance); }
int cuGraphLaunch(const double* instance, Stream*) { return give(&clock_ms, clock_ms + *instance); }
}
// NOLINTEND(readability-identifier-naming)
