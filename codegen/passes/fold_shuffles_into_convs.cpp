#include <algorithm>

#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/passes/weights.hpp"

namespace convfuse {
namespace {

constexpr int kMostMaps = 8;

/// Moves one shuffle up through elementwise maps, to the conv before them.
class ShuffleMover {
 public:
  ShuffleMover(Graph& graph, const Node& shuffle)
      : graph_(graph), kind_(*shuffle.as<Shuffle>()), shape_(shuffle.shape) {}

  std::string conv_label;

  std::optional<NodeId> shuffled(NodeId id, int depth = 0) {
    const Node node = graph_[id];
    if (volume(node.shape) == 1) return id;
    if (node.is<Conv>()) return as_phases(node);
    if (volume(node.shape) == node.shape[C]) return as_pattern(id);
    if (!node.is<Map>() || depth > kMostMaps) return std::nullopt;
    std::vector<NodeId> operands;
    for (const NodeId operand : node.operands) {
      const std::optional<NodeId> moved = shuffled(operand, depth + 1);
      if (!moved) return std::nullopt;
      operands.push_back(*moved);
    }
    return graph_.map(node.as<Map>()->op, operands);
  }

 private:
  Dims shuffled_shape(Dims shape) const {
    shape[C] /= kind_.factor * kind_.factor;
    shape[H] *= kind_.factor;
    shape[W] *= kind_.factor;
    return shape;
  }

  /// A value for each channel becomes a pattern that repeats over the image.
  std::optional<NodeId> as_pattern(NodeId id) {
    const Dims cell = shuffled_shape(graph_[id].shape);
    if (graph_[id].shape[C] != shape_[C] * kind_.factor * kind_.factor) return std::nullopt;
    return graph_.add(View{.border = Border::Circular}, {1, shape_[C], 1, shape_[H], shape_[W]},
                      {graph_.add(kind_, cell, {id})});
  }

  // Tap k for the channel that lands in phase i is tap i + f * (K - 1 - k) of a transposed conv of stride f.
  std::optional<NodeId> as_phases(const Node& node) {
    Conv conv = *node.as<Conv>();
    if (conv.transposed || conv.groups != 1 || shuffled_shape(node.shape) != shape_) return std::nullopt;
    const Dims kernel = graph_[node.operands[1]].shape;
    View flip{.border = Border::Reflect};
    for (const Axis axis : kSpatialAxes) {
      if (conv.axes[axis].stride != 1 || conv.axes[axis].dilation != 1) return std::nullopt;
      const Int stride = axis == D ? 1 : kind_.factor;
      conv.axes[axis] = {.stride = stride, .padding = stride * (kernel[axis] - 1 - conv.axes[axis].padding)};
      flip.axes[axis].offset = 1 - kernel[axis];
    }
    conv.transposed = true;
    conv_label = node.label;
    graph_.set_label(node.label);
    const NodeId swapped = swap_channel_axes(graph_, graph_.add(flip, kernel, {node.operands[1]}));
    const NodeId weights = graph_.add(kind_, shuffled_shape(graph_[swapped].shape), {swapped});
    return graph_.add(conv, shape_, {node.operands[0], weights});
  }

  Graph& graph_;
  Shuffle kind_;
  Dims shape_;
};

/// Whether anything but the shuffle needs the results of a conv that leads to it.
bool has_other_users(const Graph& graph, const PerNode<int>& uses, NodeId id, int depth = 0) {
  const Node& node = graph[id];
  if (volume(node.shape) == node.shape[C]) return false;
  return uses[id] > 1 ||
         (node.is<Map>() && depth <= kMostMaps && std::ranges::any_of(node.operands, [&](NodeId operand) {
            return has_other_users(graph, uses, operand, depth + 1);
          }));
}

}  // namespace

void fold_shuffles_into_convs(Rewritten& state) {
  const Graph before = state.graph;
  const PerNode<int> uses = count_uses(before);
  state.graph = transform(before, [&](Graph& graph, const Node& node, NodeId former) -> std::optional<NodeId> {
    if (!node.is<Shuffle>() || has_other_users(before, uses, before[former].operands[0])) return std::nullopt;
    ShuffleMover mover(graph, node);
    const std::optional<NodeId> folded = mover.shuffled(node.operands[0]);
    if (!folded || mover.conv_label.empty() || graph[*folded].shape != node.shape) return std::nullopt;
    state.applied.push_back(node.label + ": folded into the phases of " + mover.conv_label);
    return folded;
  });
}

}  // namespace convfuse
