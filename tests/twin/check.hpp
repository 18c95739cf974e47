// Holds a plan against the CPU reference.
#pragma once

#include <string>

#include "codegen/lower.hpp"
#include "runtime/reference/host_tensor.hpp"
#include "tests/twin/machine.hpp"

namespace convfuse::twin {

struct Verdict {
  bool ok = false;
  std::string detail;  // one line if ok; else what went wrong, the plan's choices and its kernels
  Tuning choices;
};

/// A graph, its inputs, and the right results.
class Problem {
 public:
  /// On random data, of a kind that the seed chooses. Where it is centred on zero, a few inputs are so small that
  /// kernels with half operands leave their tiles to be redone.
  Problem(const Graph& graph, std::uint64_t seed);
  /// An error up to `allowed_error` passes even if it is above the usual bound.
  Problem(Graph graph, HostTensors inputs, double allowed_error = 0);

  /// Throws only if the machine is of no further use.
  Verdict check(const Machine& machine, const LowerOptions& options = {}) const;

 private:
  Graph graph_;
  HostTensors inputs_;
  Expected expected_;
  double allowed_error_;
};

/// Choices as "site:key=value,key=value site:key=value".
std::string to_text(const Tuning& tuning);
Tuning parse_tuning(const std::string& text);

}  // namespace convfuse::twin
