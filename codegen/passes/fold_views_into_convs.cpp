#include <algorithm>

#include "codegen/graph/centring.hpp"
#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/passes/weights.hpp"

namespace convfuse {
namespace {

/// Whether the view leaves images and channels alone, and keeps every axis in its place.
bool is_spatial(const Graph& graph, const Node& node) {
  const Dims& from = graph[node.operands[0]].shape;
  for (const Axis axis : kAxes) {
    const ViewAxis& a = node.as<View>()->axes[axis];
    if (a.from != axis || a.scale != 0) return false;
    if (axis <= C && (a != ViewAxis{axis} || from[axis] != node.shape[axis])) return false;
  }
  return true;
}

std::optional<NodeId> fold_padding(Graph& graph, const Node& node, const Node& padded) {
  const View& view = *padded.as<View>();
  if (view.border != Border::Fill || view.fill != 0) return std::nullopt;
  Conv conv = *node.as<Conv>();
  for (const Axis axis : kSpatialAxes) {
    const ViewAxis& a = view.axes[axis];
    const bool crops = a.offset > 0 || padded.shape[axis] + a.offset < graph[padded.operands[0]].shape[axis];
    if (a.repeat != 1 || crops) return std::nullopt;
    conv.axes[axis].padding -= a.offset;
  }
  return graph.add(conv, node.shape, {padded.operands[0], node.operands[1]});
}

// Repeating an input f times and then applying K taps is a transposed conv of stride f, each of whose K + f - 1 taps
// sums the f old ones that meet the same input.
std::optional<NodeId> fold_upsampling(Graph& graph, const Node& node, const Node& upsampled) {
  Conv conv = *node.as<Conv>();
  if (conv.groups != 1) return std::nullopt;
  Window sums;
  Dims shape = graph[node.operands[1]].shape;
  for (const Axis axis : kSpatialAxes) {
    const ViewAxis& a = upsampled.as<View>()->axes[axis];
    ConvAxis& taps = conv.axes[axis];
    const bool whole = a.offset == 0 && upsampled.shape[axis] == graph[upsampled.operands[0]].shape[axis] * a.repeat;
    if (!whole || taps.stride != 1 || taps.dilation != 1 || a.repeat > 4) return std::nullopt;
    sums.axes[axis] = {.size = a.repeat, .stride = -1, .offset = shape[axis] - 1};
    taps = {.stride = a.repeat, .padding = shape[axis] - 1 - taps.padding};
    shape[axis] += a.repeat - 1;
  }
  conv.transposed = true;
  const NodeId weights = swap_channel_axes(graph, graph.add(sums, shape, {node.operands[1]}));
  return graph.add(conv, node.shape, {upsampled.operands[0], weights});
}

/// Each phase's summed weights are rounded on their own, which turns the input's mean into a faint checkerboard. Half
/// precision rounds the results by as much anyway, unless they are flat, and padding keeps them from that.
bool would_show_checkerboard(const Graph& graph, NodeId conv) {
  if (graph.signature.forbids_tensor_cores()) return false;
  const auto& axes = graph[conv].as<Conv>()->axes;
  const bool padded = std::ranges::any_of(kSpatialAxes, [&](Axis axis) { return axes[axis].padding > 0; });
  return (graph.signature.dtype == DType::Float32 || !padded) && is_centred(graph, conv);
}

}  // namespace

void fold_views_into_convs(Rewritten& state) {
  state.graph = transform(state.graph, [&](Graph& graph, const Node& node, NodeId former) -> std::optional<NodeId> {
    if (!node.is<Conv>() || node.as<Conv>()->transposed) return std::nullopt;
    const Node view = graph[node.operands[0]];
    if (!view.is<View>() || !is_spatial(graph, view)) return std::nullopt;
    std::optional<NodeId> folded = fold_padding(graph, node, view);
    if (!folded && !would_show_checkerboard(state.graph, former)) folded = fold_upsampling(graph, node, view);
    if (folded) state.applied.push_back(view.label + ": folded into the taps of " + node.label);
    return folded;
  });
}

}  // namespace convfuse
