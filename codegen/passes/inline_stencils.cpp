#include <algorithm>

#include "codegen/graph/transform.hpp"
#include "codegen/passes/rewrite.hpp"

namespace convfuse {
namespace {

constexpr Int kMostReaderTerms = 25;

/// More would take longer than the result's trip through memory.
Int most_terms(const Graph& graph) { return graph.signature.dtype == DType::Float32 ? 7 : 3; }

/// How many products each output channel sums: one of PyTorch's filters.
Int terms_of(const Graph& graph, const Node& conv) {
  const Dims& weights = graph[conv.operands[1]].shape;
  return volume(weights) / weights[N];
}

bool is_stencil(const Graph& graph, const Node& node) {
  const auto* conv = node.as<Conv>();
  return conv && !conv->transposed && node.shape[C] == conv->groups && terms_of(graph, node) <= most_terms(graph) &&
         (conv->groups == 1 || graph[node.operands[0]].shape[C] == conv->groups) &&
         std::ranges::all_of(conv->axes, [](const ConvAxis& axis) { return axis.stride == 1; });
}

/// The small depthwise conv that alone reads the stencil, through maps and padding. Its taps must lie along other axes,
/// or it would work most of the stencil's results out several times.
std::optional<NodeId> reader_of(const Graph& graph, const PerNode<int>& uses, const PerNode<std::vector<NodeId>>& users,
                                NodeId stencil) {
  NodeId id = stencil;
  for (;; id = users[id][0]) {
    if (uses[id] != 1 || users[id].empty()) return std::nullopt;
    if (const Node& user = graph[users[id][0]]; !user.is<Map>() && !user.is<View>()) break;
  }
  const Node& reader = graph[users[id][0]];
  const auto* conv = reader.as<Conv>();
  if (!conv || conv->transposed || reader.operands[0] != id || conv->groups != graph[id].shape[C]) return std::nullopt;
  const Dims &own = graph[graph[stencil].operands[1]].shape, &other = graph[reader.operands[1]].shape;
  const bool crosses = std::ranges::all_of(kSpatialAxes, [&](Axis a) { return own[a] == 1 || other[a] == 1; });
  const bool small = volume(other) / conv->groups <= kMostReaderTerms && reader.shape[C] <= 4 * conv->groups &&
                     volume(graph[id].shape) < 2 * volume(graph[stencil].shape);
  return crosses && small ? std::optional(users[id][0]) : std::nullopt;
}

/// The sum of shifted inputs times single weights.
NodeId spelled_out(Graph& graph, const Node& stencil) {
  const Conv& conv = *stencil.as<Conv>();
  const Dims filter = graph[stencil.operands[1]].shape, strides = dense_strides(filter, Layout::ChannelsFirst);
  std::optional<NodeId> sum;
  for (Int term = 0; term < terms_of(graph, stencil); ++term) {
    View input, weight;
    weight.axes[N].from = C;
    for (const Axis axis : {C, D, H, W}) {
      const Int tap = filter[axis] == 1 ? 0 : term / strides[axis] % filter[axis];
      input.axes[axis].offset = tap * conv.axes[axis].dilation - conv.axes[axis].padding;
      weight.axes[axis] = {.from = axis == C ? N : axis, .offset = tap};
    }
    const NodeId product = graph.map(Op::Mul, {graph.add(input, stencil.shape, {stencil.operands[0]}),
                                               graph.add(weight, {1, conv.groups, 1, 1, 1}, {stencil.operands[1]})});
    sum = sum ? graph.map(Op::Add, {*sum, product}) : product;
  }
  return sum.value();
}

}  // namespace

void inline_stencils(Rewritten& state) {
  const Graph& former = state.graph;
  const PerNode<int> uses = count_uses(former);
  const PerNode<std::vector<NodeId>> users = users_of(former);
  PerNode<bool> reads_one(former);
  state.graph = transform(former, [&](Graph& graph, const Node& node, NodeId id) -> std::optional<NodeId> {
    const std::optional<NodeId> reader =
        is_stencil(graph, node) && !reads_one[id] ? reader_of(former, uses, users, id) : std::nullopt;
    if (!reader) return std::nullopt;
    reads_one[*reader] = true;
    state.applied.push_back(node.label + ": computed where " + former[*reader].label + " reads it");
    return spelled_out(graph, node);
  });
}

}  // namespace convfuse
