#include <algorithm>

#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"

namespace convfuse {
namespace {

/// The activation that x * gate is, if there is one.
std::optional<Op> activation_of(const Graph& graph, NodeId x, NodeId gate) {
  const auto operand_of = [&](Op op, NodeId id) { return id >= 0 && graph[id].is(op) ? graph[id].operands[0] : -1; };
  if (operand_of(Op::Softplus, operand_of(Op::Tanh, gate)) == x) return Op::Mish;
  if (operand_of(Op::Hardsigmoid, gate) == x) return Op::Hardswish;
  return std::nullopt;
}

}  // namespace

void name_activations(Rewritten& state) {
  state.graph = transform(state.graph, [&](Graph& graph, const Node& node, NodeId) -> std::optional<NodeId> {
    if (!node.is(Op::Mul)) return std::nullopt;
    const auto [x, gate] = std::minmax(node.operands[0], node.operands[1]);
    const std::optional<Op> op = activation_of(graph, x, gate);
    if (!op) return std::nullopt;
    state.applied.push_back(node.label + ": computed as " + std::string(info(*op).name));
    return graph.map(*op, {x});
  });
}

}  // namespace convfuse
