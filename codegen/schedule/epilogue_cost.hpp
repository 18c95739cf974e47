#pragma once

#include "codegen/schedule/rates.hpp"
#include "codegen/schedule/schedule.hpp"

namespace convfuse {

constexpr double real(Int value) { return static_cast<double>(value); }

/// What one warp spends on one step's epilogue, on average.
struct EpilogueCost {
  double instructions = 0, special_functions = 0;
  double shared_cycles = 0;
  double stalls = 0;  // cycles at barriers and behind loads
  double l2_cycles = 0;
  double registers = 0;      // a thread's, beside the accumulators
  double operand_words = 0;  // that a thread loads at once
  double dram_bytes = 0;     // of the whole kernel, with ill-aligned stores counted at what they cost
};

EpilogueCost epilogue_cost(const Site& site, const Schedule& schedule, const Rates& rates);

}  // namespace convfuse
