#include "tests/twin/machine.hpp"

#include <cstring>
#include <mutex>

#include "runtime/compile/kernel_compiler.hpp"
#include "runtime/cuda/queue.hpp"
#include "runtime/program.hpp"

namespace convfuse::twin {
namespace {

void run_twice(const Gpu& gpu, const Compiled& compiled, Arena& arena) {
  Queue queue(gpu);
  queue.set_patience(5);
  const DeviceMemory memory(arena.bytes().size());
  std::vector<void*> buffers;
  for (const std::size_t offset : arena.offsets()) buffers.push_back(memory.data() + offset);
  const auto tensors = std::span(buffers).first(arena.tensors().size());
  const Workspace workspace{buffers[tensors.size()], compiled.plan.workspace_bytes};
  auto* const prepared = static_cast<std::byte*>(buffers.back());

  const Program program(queue.context(), arena.tensors(), compiled);
  const std::vector<std::byte> before = arena.snapshot();
  std::vector<std::byte> again(before.size());
  for (const std::span<std::byte> result : {arena.bytes(), std::span(again)}) {
    queue.upload(memory.data(), before);
    program.prepare(tensors, prepared, queue.stream());
    program.run_prepared(tensors, workspace, prepared, queue.stream());
    queue.download(result, memory.data());
  }
  arena.check_writes(before, compiled.plan.kernels);
  if (std::memcmp(again.data(), arena.bytes().data(), arena.offsets()[tensors.size()]) != 0)
    throw std::runtime_error("two runs gave different bits");
}

void run_on_gpu(const Gpu& gpu, const Plan& plan, Arena& arena) {
  const Compiled compiled{plan, KernelCompiler(gpu.target.arch).compile(plan.kernels)};
  // One plan at a time, so that a crash is put down to the right one.
  static std::mutex turn;
  static bool lost = false;
  const std::scoped_lock lock(turn);
  if (lost) throw std::runtime_error("not run, as the GPU is lost");
  try {
    run_twice(gpu, compiled, arena);
  } catch (const GpuLost&) {
    lost = true;
    throw;
  }
}

}  // namespace

Machine twin_machine(const std::string& arch, const TwinOptions& options) {
  Machine machine{target_for(arch), [options](const Plan& plan, Arena& arena) { run_on_twin(plan, arena, options); }};
  machine.target.multiprocessors = kFewMultiprocessors;
  return machine;
}

void compile_only(const Plan& plan, const Target& target) {
  KernelCompiler compiler(target.arch);
  compiler.compile(plan.kernels);
  compiler.keep(plan.kernels);
}

Machine gpu_machine(const std::string& arch) {
  const Gpu gpu = find_gpu({.arch = arch});
  return {gpu.target, [gpu](const Plan& plan, Arena& arena) { run_on_gpu(gpu, plan, arena); }};
}

}  // namespace convfuse::twin
