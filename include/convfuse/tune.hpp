#pragma once

#include <string>
#include <vector>

#include "convfuse/options.hpp"
#include "convfuse/spec.hpp"

namespace convfuse {

struct TuneResult {
  double default_ms = 0;
  double best_ms = 0;
  int candidates_timed = 0;
  /// Candidates that did not compile, or gave another result than the default plan. Each is a bug in convfuse.
  std::vector<std::string> faults;
};

inline constexpr double kDefaultTuningSeconds = 7;

/// Times schedules on the GPU for about `budget_seconds`, and records the fastest in the cache, where later Pipelines
/// find it. It works on random data in memory of its own.
TuneResult tune(const Spec& spec, const Options& options = {}, double budget_seconds = kDefaultTuningSeconds);

}  // namespace convfuse
