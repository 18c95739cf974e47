#pragma once

#include <vector>

#include "codegen/schedule/buffer.hpp"

namespace convfuse {

/// What it takes to evaluate a node in place, from memory.
struct Access {
  double instructions = 0, special_functions = 0, loads = 0;  // for each element
  double evaluated_loads = 0;                                 // with those of the parts that a concat does not pick
  double bytes = 0;                                           // of all its buffers
  Dims strides{};                                             // of the largest
  Element element = Element::Float32;                         // likewise
  Int views = 0;                                              // each reads at another place
  bool bends_rows = false;   // a reflected, replicated or circular border along W, which rules vectors out there
  bool branches = false;     // so each load waits for the one before it
  bool addressable = false;  // each element is simply one in memory, or zero
  bool in_chunks = false;    // and every 16 bytes of channels are one aligned piece there
};

Access access_of(const Graph& graph, const Buffers& buffers, const std::vector<NodeId>& nodes);

/// The axes from the smallest stride to the largest, those of extent 1 last.
PerAxis<Axis> axes_by_stride(const Dims& shape, const Dims& strides);

}  // namespace convfuse
