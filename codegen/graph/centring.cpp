#include "codegen/graph/centring.hpp"

#include <algorithm>

#include "codegen/graph/transform.hpp"

namespace convfuse {
namespace {

bool mixes_positions(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return volume(reduce->block) > reduce->block[C];
  return !node.is<Map>() && !node.is<Concat>();
}

}  // namespace

bool is_centred(const Graph& graph, NodeId id) {
  PerNode<bool> reached(graph), mixed(graph);
  reached[id] = true;
  for (NodeId user = id + 1; user < graph.size(); ++user) {
    const Node& node = graph[user];
    const auto paths = std::ranges::count_if(node.operands, [&](NodeId x) { return reached[x]; });
    if (paths == 0 || node.is<Conv>()) continue;
    if (node.is<Map>() && paths > 1 && takes(node, mixed)) return true;
    reached[user] = true;
    mixed[user] = takes(node, mixed) || mixes_positions(node);
  }
  return false;
}

}  // namespace convfuse
