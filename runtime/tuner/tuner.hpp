#pragma once

#include <functional>
#include <string>
#include <vector>

#include "convfuse/tune.hpp"
#include "runtime/compile/serialise.hpp"
#include "runtime/measure/testbed.hpp"

namespace convfuse {

/// A plan that the tuner tried.
struct Trial {
  std::string site;  // empty for the default plan and for an earlier record
  Tuning change;     // from the best plan so far
  Compiled compiled;
  std::string fault;
  double ms = 0;  // of the whole plan
  std::vector<double> kernel_ms;
  bool dropped = false;  // as too slow, so the times are those of one run
};

struct TuneSettings {
  double budget_seconds = kDefaultTuningSeconds;
  bool start_from_record = true;
  std::function<void(const Trial& trial, double best_ms)> on_trial = [](const Trial&, double) {};
  /// Called with each new best as soon as it is found, and with whether the cache took it.
  std::function<void(const TuningRecord& record, bool stored)> on_record = [](const TuningRecord&, bool) {};
};

TuneResult tune(Testbed& bed, const Graph& graph, const TuneSettings& settings);

}  // namespace convfuse
