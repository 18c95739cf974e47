#include "codegen/graph/transform.hpp"

#include <algorithm>

namespace convfuse {
namespace {

Graph rebuild(const Graph& graph, const Rule& rule) {
  std::vector<NodeId> roots;
  for (const Result& result : graph.results) roots.push_back(result.node);
  const PerNode<bool> live = ancestors(graph, roots);

  Graph built;
  built.signature = graph.signature;
  PerNode<NodeId> moved(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = moved[operand];
    built.set_label(node.label);
    const std::optional<NodeId> replacement = rule ? rule(built, node, id) : std::nullopt;
    moved[id] = replacement ? *replacement : built.add(node.kind, node.shape, node.operands);
  }
  built.results = graph.results;
  for (Result& result : built.results) result.node = moved[result.node];
  return built;
}

}  // namespace

bool takes(const Node& node, const PerNode<bool>& marked) {
  return std::ranges::any_of(node.operands, [&](NodeId x) { return marked[x]; });
}

PerNode<std::vector<NodeId>> users_of(const Graph& graph) {
  PerNode<std::vector<NodeId>> users(graph);
  for (NodeId id = 0; id < graph.size(); ++id)
    for (const NodeId operand : graph[id].operands)
      if (users[operand].empty() || users[operand].back() != id) users[operand].push_back(id);
  return users;
}

PerNode<int> count_uses(const Graph& graph) {
  PerNode<int> uses(graph);
  for (NodeId id = 0; id < graph.size(); ++id)
    for (const NodeId operand : graph[id].operands) ++uses[operand];
  for (const Result& result : graph.results) ++uses[result.node];
  return uses;
}

PerNode<bool> ancestors(const Graph& graph, const std::vector<NodeId>& roots) {
  PerNode<bool> needed(graph);
  for (const NodeId root : roots) needed[root] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id)
    if (needed[id])
      for (const NodeId operand : graph[id].operands) needed[operand] = true;
  return needed;
}

PerNode<bool> depends_only_on(const Graph& graph, const std::function<bool(int)>& test) {
  PerNode<bool> passes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const std::vector<NodeId>& operands = graph[id].operands;
    const auto* source = graph[id].as<Source>();
    passes[id] = source ? test(source->tensor) : std::ranges::all_of(operands, [&](NodeId x) { return passes[x]; });
  }
  return passes;
}

Graph transform(const Graph& graph, const Rule& rule) { return rebuild(rebuild(graph, rule), nullptr); }

}  // namespace convfuse
