// In what type and layout a node goes to memory.
#pragma once

#include <vector>

#include "codegen/schedule/site.hpp"

namespace convfuse {

/// The caller's tensors that hold the node, and then a new buffer, unless later kernels can read one of those.
std::vector<Destination> destinations_of(const Site& site, NodeId id);

}  // namespace convfuse
