// Walking and rebuilding graphs.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "codegen/graph/graph.hpp"

namespace convfuse {

/// A value for each node of a graph.
template <class T>
class PerNode {
 public:
  PerNode() = default;
  explicit PerNode(const Graph& graph, T value = {}) : cells_(static_cast<std::size_t>(graph.size()), Cell{value}) {}
  T& operator[](NodeId id) { return cells_[static_cast<std::size_t>(id)].value; }
  const T& operator[](NodeId id) const { return cells_[static_cast<std::size_t>(id)].value; }

 private:
  struct Cell {  // keeps std::vector<bool> out
    T value;
  };
  std::vector<Cell> cells_;
};

/// Whether any of the node's operands is marked.
bool takes(const Node& node, const PerNode<bool>& marked);

/// The nodes that read each node, each listed once.
PerNode<std::vector<NodeId>> users_of(const Graph& graph);

/// How many nodes and results read each node.
PerNode<int> count_uses(const Graph& graph);

/// The nodes that `roots` need, themselves included.
PerNode<bool> ancestors(const Graph& graph, const std::vector<NodeId>& roots);

/// Whether each node depends only on tensors that pass the test.
PerNode<bool> depends_only_on(const Graph& graph, const std::function<bool(int tensor)>& test);

/// Gets the graph being built, a node whose operands already are in it, and that node's former id.
/// Returns what takes the node's place, or nothing to keep it.
using Rule = std::function<std::optional<NodeId>(Graph& built, const Node& node, NodeId former)>;

/// Rebuilds a graph through a rule, and drops the nodes that no result needs.
Graph transform(const Graph& graph, const Rule& rule);

}  // namespace convfuse
