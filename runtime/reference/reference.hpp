// Evaluates any graph on the CPU, node by node, in float64 and on all cores.
#pragma once

#include <span>

#include "codegen/graph/graph.hpp"

namespace convfuse {

enum class Rounding {
  None,     // only results are rounded, as they are stored
  Allowed,  // what the spec allows: every value and a conv's running sums to float32, a conv's operands to TF32 or
            // the dtype, and its result, bias included, to the dtype
};

/// `tensors` are host buffers, one for each of the signature's tensors, in its dtype and strides.
void run_reference(const Graph& graph, std::span<void* const> tensors, Rounding rounding = Rounding::None);

}  // namespace convfuse
