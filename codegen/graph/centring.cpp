#include "codegen/graph/centring.hpp"

#include <algorithm>

#include "codegen/graph/transform.hpp"

namespace convfuse {
namespace {

bool mixes_positions(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return volume(reduce->block) > reduce->block[C];
  return !node.is<Map>() && !node.is<Concat>();
}

/// Whether a map joins the value with a mixture of its own elements, before a conv or a node that `ends` the search.
bool meets_mixture(const Graph& graph, NodeId id, const auto& mixes, const auto& ends) {
  PerNode<bool> reached(graph), mixed(graph);
  reached[id] = true;
  for (NodeId user = id + 1; user < graph.size(); ++user) {
    const Node& node = graph[user];
    const auto paths = std::ranges::count_if(node.operands, [&](NodeId x) { return reached[x]; });
    if (paths == 0 || node.is<Conv>()) continue;
    if (node.is<Map>() && paths > 1 && takes(node, mixed)) return true;
    if (ends(node)) continue;
    reached[user] = true;
    mixed[user] = takes(node, mixed) || mixes(node);
  }
  return false;
}

}  // namespace

bool is_centred(const Graph& graph, NodeId id) {
  return meets_mixture(graph, id, mixes_positions, [](const Node&) { return false; });
}

bool is_normalised(const Graph& graph, NodeId id) {
  const auto mixes = [](const Node& node) { return node.is<Reduce>() || mixes_positions(node); };
  const auto is_residual_sum = [&](const Node& node) {
    return node.is(Op::Add) && graph[node.operands[0]].shape == graph[node.operands[1]].shape;
  };
  return meets_mixture(graph, id, mixes, is_residual_sum);
}

}  // namespace convfuse
