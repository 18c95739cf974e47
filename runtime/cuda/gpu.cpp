#include "runtime/cuda/gpu.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

namespace convfuse {
namespace {

enum class Attribute {
  Multiprocessors = 16,
  MemoryKilohertz = 36,
  MemoryBusBits = 37,
  Major = 75,
  Minor = 76,
  SharedBytesPerBlock = 97,
};

/// -1 if this thread has no context.
int current_device() {
  Handle context = nullptr;
  driver().current_context(&context);
  int ordinal = -1;
  if (context != nullptr) driver().current_device(&ordinal);
  return ordinal;
}

}  // namespace

Gpu find_gpu(const Options& options) {
  Gpu gpu{.ordinal = options.device.value_or(std::max(current_device(), 0))};
  int count = 0;
  driver().device_count(&count);
  if (gpu.ordinal < 0 || gpu.ordinal >= count)
    throw Error(fmt::format("there is no GPU number {}; this machine has {}, counted from 0", gpu.ordinal, count));

  std::array<char, 256> model{};
  driver().device_name(model.data(), model.size(), gpu.ordinal);
  gpu.model = model.data();
  const auto get = [&](Attribute attribute) {
    int value = 0;
    driver().device_attribute(&value, std::to_underlying(attribute), gpu.ordinal);
    return value;
  };
  const int capability = 10 * get(Attribute::Major) + get(Attribute::Minor);
  const std::string own_arch = fmt::format("sm_{}{}", capability, capability == 90 ? "a" : "");
  gpu.target = target_for(options.arch.empty() ? own_arch : options.arch);
  if (gpu.target.capability != capability)
    throw Error(fmt::format("the {} cannot run code for {}; it is an {}", gpu.model, options.arch, own_arch));
  gpu.target.multiprocessors = get(Attribute::Multiprocessors);
  gpu.target.shared_bytes_per_block = get(Attribute::SharedBytesPerBlock);

  constexpr double kTransfersPerCycle = 2, kSustainedShare = 0.895;
  const double bus_bytes = get(Attribute::MemoryBusBits) / 8.0;
  gpu.copy_gb_per_s = kSustainedShare * kTransfersPerCycle * bus_bytes * get(Attribute::MemoryKilohertz) / 1e6;
  if (gpu.copy_gb_per_s == 0) gpu.copy_gb_per_s = gpu.target.dram_gb_per_s;  // memory shared with the CPU
  return gpu;
}

Gpu find_or_assume_gpu(const Options& options) try { return find_gpu(options); } catch (const Error&) {
  if (options.device) throw;
  const Target target = target_for(options.arch.empty() ? "sm_90a" : options.arch);
  return {.target = target, .copy_gb_per_s = target.dram_gb_per_s};
}

Handle context_on(const Gpu& gpu) {
  Handle context = nullptr;
  if (current_device() == gpu.ordinal)
    driver().current_context(&context);
  else
    driver().retain_primary_context(&context, gpu.ordinal);
  return context;
}

DeviceMemory::DeviceMemory(std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  void* memory = nullptr;
  const int status = driver().allocate.unchecked(&memory, bytes);
  if (status == Driver::kOutOfMemory)
    throw Error(fmt::format("the GPU has too little free memory for {:.0f} MB more; free some, or use a smaller batch",
                            static_cast<double>(bytes) / 1e6));
  if (status != 0) throw_driver_error(status, driver().allocate.name);
  memory_ = own(memory, driver().free.unchecked);
}

Module::Module(const std::string& cubin) {
  Handle loaded = nullptr;
  driver().load_module(&loaded, cubin.data());
  module_ = own(loaded, driver().unload_module.unchecked);
}

Handle Module::function(const std::string& name, unsigned shared_bytes) const {
  constexpr int kMaxDynamicSharedBytes = 8;
  Handle function = nullptr;
  driver().find_function(&function, module_.get(), name.c_str());
  if (shared_bytes > 0)
    driver().set_function_attribute(function, kMaxDynamicSharedBytes, static_cast<int>(shared_bytes));
  return function;
}

}  // namespace convfuse
