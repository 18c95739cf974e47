// The two places where a plan can be checked.
#pragma once

#include <functional>
#include <string>

#include "codegen/target.hpp"
#include "tests/twin/twin.hpp"

namespace convfuse::twin {

/// So few that persistent blocks loop even on small shapes.
inline constexpr int kFewMultiprocessors = 3;

struct Machine {
  Target target;
  /// Throws if a kernel misbehaves. Any thread may call it.
  std::function<void(const Plan&, Arena&)> run;
};

Machine twin_machine(const std::string& arch, const TwinOptions& options = {});

/// Only compiles each plan with NVRTC and keeps it in the cache, where a later run on a GPU finds it.
void compile_only(const Plan& plan, const Target& target);

/// The default GPU, as `arch` unless that is empty. It runs each plan twice, and requires the same bits.
/// The first kernel that crashes or hangs throws GpuLost.
Machine gpu_machine(const std::string& arch = "");

}  // namespace convfuse::twin
