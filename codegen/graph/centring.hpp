#pragma once

#include "codegen/graph/graph.hpp"

namespace convfuse {

/// Whether the value's elements are set against those at other positions before the next conv, as by a norm or a
/// softmax over space. That cancels an error that all positions share, and magnifies one that differs among them.
bool is_centred(const Graph& graph, NodeId id);

/// Whether they are set against those at other positions or in other channels, and not only as one term of a
/// residual sum.
bool is_normalised(const Graph& graph, NodeId id);

}  // namespace convfuse
