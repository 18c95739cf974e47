#include <algorithm>

#include "codegen/graph/centring.hpp"
#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/passes/weights.hpp"

namespace convfuse {
namespace {

/// Each tap costs a sum of its own over the input, and positions must be exact in float32.
constexpr Int kMostSummedTaps = 7;
constexpr Int kLongestSummedAxis = Int{1} << 24;

/// The mean along `axis` of x with all but positions first, first + step, ... last taken as zero.
NodeId masked_mean(Graph& graph, NodeId x, Axis axis, Int first, Int last, Int step) {
  Dims block = kOnes;
  const Int extent = block[axis] = graph[x].shape[axis];
  const auto number = [&](Int value) { return graph.constant(static_cast<double>(value)); };
  const auto keep_if = [&](Op test, NodeId a, NodeId b) {
    x = graph.map(Op::Where, {graph.map(test, {a, b}), x, number(0)});
  };
  const NodeId position = graph.add(Coordinate{axis}, block);
  if (first > 0) keep_if(Op::LessEqual, number(first), position);
  if (last < extent - 1) keep_if(Op::LessEqual, position, number(last));
  if (step > 1) keep_if(Op::Equal, graph.map(Op::Mod, {position, number(step)}), number((first % step + step) % step));
  return graph.map(Op::Mul, {graph.reduce(Reducer::Sum, x, block), graph.constant(1 / static_cast<double>(extent))});
}

/// Over a whole axis, each tap multiplies the sum of the inputs that it meets. Means stand in for the sums, which
/// could overflow half precision, so the result is to be scaled by the input's extent.
void sum_inputs(Graph& graph, Node& node, Axis axis) {
  auto& conv = std::get<Conv>(node.kind);
  const auto [stride, dilation, padding] = conv.axes[axis];
  const Int taps = graph[node.operands[1]].shape[axis], last_output = node.shape[axis] - 1;
  std::vector<NodeId> means;
  for (Int tap = 0; tap < taps; ++tap) {
    const Int reach = tap * dilation - padding;
    means.push_back(conv.transposed
                        ? masked_mean(graph, node.operands[0], axis, ceil_div(-reach, stride),
                                      floor_div(last_output - reach, stride), 1)
                        : masked_mean(graph, node.operands[0], axis, reach, last_output * stride + reach, stride));
  }
  if (conv.transposed) std::ranges::reverse(means);
  Dims shape = graph[means[0]].shape;
  shape[axis] = taps;
  node.operands[0] = taps == 1 ? means[0] : graph.add(Concat{axis}, shape, means);
  conv.axes[axis] = {.padding = conv.transposed ? taps - 1 : 0};
  node.shape[axis] = 1;
}

/// A pool of a conv is a strided conv whose taps sum the old ones that meet the same input.
bool sum_weights(Graph& graph, Node& node, const PerAxis<WindowAxis>& pool, const Dims& pooled) {
  Conv conv = *node.as<Conv>();
  Window sums;
  const Dims old_shape = graph[node.operands[1]].shape;
  Dims shape = old_shape;
  for (const Axis axis : kSpatialAxes) {
    const WindowAxis& window = pool[axis];
    const auto [stride, dilation, padding] = conv.axes[axis];
    const Int reach = (window.size - 1) * window.dilation;
    if (dilation != 1 || (conv.transposed && (window.stride % stride != 0 || conv.groups != 1))) return false;
    if (conv.transposed) {
      const Int before = -ceil_div(padding - shape[axis] + 1, stride);
      sums.axes[axis] = {
          .size = window.size, .stride = -stride, .dilation = window.dilation, .offset = padding + before * stride};
      conv.axes[axis] = {.stride = window.stride / stride, .padding = before};
      shape[axis] = before + floor_div(reach + padding, stride) + 1;
    } else {
      sums.axes[axis] = {.size = window.size, .dilation = -window.dilation * stride};
      conv.axes[axis].stride *= window.stride;
      shape[axis] += reach * stride;
    }
    if (shape[axis] < 1) return false;
  }
  const auto products = [](const Dims& weights, const Dims& sites) {
    return static_cast<double>(volume(weights)) * static_cast<double>(sites[D] * sites[H] * sites[W]);
  };
  const Dims old_sites = conv.transposed ? graph[node.operands[0]].shape : node.shape;
  if (products(shape, pooled) > products(old_shape, old_sites)) return false;

  node.operands[1] = graph.add(sums, shape, {node.operands[1]});
  if (conv.transposed) node.operands[1] = swap_channel_axes(graph, node.operands[1]);
  conv.transposed = false;
  node.kind = conv;
  node.shape = pooled;
  return true;
}

/// The windows of a sum over space, unless one hangs over the edge.
std::optional<PerAxis<WindowAxis>> windows_of(const Node& sum, const Dims& from) {
  PerAxis<WindowAxis> windows{};
  if (const auto* reduce = sum.as<Reduce>(); reduce && reduce->reducer == Reducer::Sum) {
    for (const Axis axis : kAxes) windows[axis] = {.size = reduce->block[axis], .stride = reduce->block[axis]};
  } else if (sum.is<Window>() && sum.as<Window>()->reducer == Reducer::Sum) {
    windows = sum.as<Window>()->axes;
  } else {
    return std::nullopt;
  }
  for (const Axis axis : kAxes) {
    const WindowAxis& a = windows[axis];
    const bool inside = a.offset == 0 && (sum.shape[axis] - 1) * a.stride + (a.size - 1) * a.dilation < from[axis];
    if (a.kind != WindowAxis::Kind::Sliding || !inside || (axis <= C && a != WindowAxis{})) return std::nullopt;
  }
  return windows;
}

}  // namespace

void fold_sums_into_convs(Rewritten& state) {
  const PerNode<int> uses = count_uses(state.graph);
  state.graph = transform(state.graph, [&](Graph& graph, const Node& sum, NodeId former) -> std::optional<NodeId> {
    if (sum.operands.size() != 1 || !graph[sum.operands[0]].is<Conv>()) return std::nullopt;
    // A conv that runs anyway, as for a norm's statistics, gathers the sum too. Folded weights would be rounded
    // otherwise than its own, and a large mean would then not cancel.
    if (uses[state.graph[former].operands[0]] > 1) return std::nullopt;
    Node conv = graph[sum.operands[0]];
    auto windows = windows_of(sum, conv.shape);
    if (!windows) return std::nullopt;

    // Rounding errors average out over the inputs, but not if their mean is what is rounded.
    const bool may_round_means = !is_centred(state.graph, former);
    double scale = 1;
    bool folded = false, whole_axis_left = false;
    for (const Axis axis : kSpatialAxes) {
      const Int extent = graph[conv.operands[0]].shape[axis], taps = graph[conv.operands[1]].shape[axis];
      if ((*windows)[axis].size != conv.shape[axis] || conv.shape[axis] <= 2 * taps) continue;
      if (!may_round_means || taps > kMostSummedTaps || extent > kLongestSummedAxis) {
        whole_axis_left = true;
        continue;
      }
      sum_inputs(graph, conv, axis);
      (*windows)[axis] = {};
      scale *= static_cast<double>(extent);
      folded = true;
      state.applied.push_back(sum.label + ": folded into the input of " + conv.label);
    }
    if (conv.shape != sum.shape && !whole_axis_left && sum_weights(graph, conv, *windows, sum.shape)) {
      *windows = {};
      folded = true;
      state.applied.push_back(sum.label + ": folded into the weights of " + conv.label);
    }
    if (!folded) return std::nullopt;

    graph.set_label(conv.label);
    NodeId result = graph.add(conv.kind, conv.shape, conv.operands);
    graph.set_label(sum.label);
    if (*windows != PerAxis<WindowAxis>{} && conv.shape != sum.shape)
      result = graph.add(Window{Reducer::Sum, *windows}, sum.shape, {result});
    return scale == 1 ? result : graph.map(Op::Mul, {result, graph.constant(scale)});
  });
}

}  // namespace convfuse
