#include <numeric>

#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"

namespace convfuse {
namespace {

/// With fewer inputs, a thread's own FMAs keep up with memory.
constexpr Int kFewestInputs = 16;
/// A wider group takes several tiles, which must divide it and so may be very narrow.
constexpr Int kMostOutputs = 256;

}  // namespace

void widen_narrow_groups(Rewritten& state) {
  if (state.graph.signature.forbids_tensor_cores()) return;
  state.graph = transform(state.graph, [&](Graph& graph, const Node& node, NodeId) -> std::optional<NodeId> {
    const auto* conv = node.as<Conv>();
    if (!conv || conv->groups == 1) return std::nullopt;
    const Int inputs = graph[node.operands[0]].shape[C] / conv->groups, outputs = node.shape[C] / conv->groups;
    const Int copies = kGroupOutputsAtOnce / std::gcd(outputs, kGroupOutputsAtOnce);
    if (copies == 1 || inputs < kFewestInputs || outputs * copies > kMostOutputs) return std::nullopt;
    state.applied.push_back(node.label + ": repeats its filters to fill the tensor cores");

    const Axis filters = conv->transposed ? C : N;
    View repeated;
    repeated.axes[filters].repeat = copies;
    Dims weights = graph[node.operands[1]].shape, results = node.shape;
    weights[filters] *= copies;
    results[C] *= copies;
    const NodeId wide = graph.add(*conv, results, {node.operands[0], graph.add(repeated, weights, {node.operands[1]})});
    return graph.reduce(Reducer::Max, wide, {1, copies, 1, 1, 1});  // of equal values
  });
}

}  // namespace convfuse
