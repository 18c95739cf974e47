#include "codegen/schedule/destinations.hpp"

#include <algorithm>
#include <ranges>

#include "codegen/graph/centring.hpp"

namespace convfuse {
namespace {

/// The conv that reads `id` through elementwise nodes and views, if any. With `unchanged`, through views alone.
std::optional<NodeId> conv_behind(const Site& site, NodeId id, bool unchanged) {
  PerNode<bool> reached(site.graph);
  reached[id] = true;
  for (NodeId user = id + 1; user < site.graph.size(); ++user) {
    const Node& node = site.graph[user];
    if (node.is<Conv>() && reached[node.operands[0]]) return user;
    const bool passes = node.moves_elements() || (!unchanged && node.is<Map>() && node.shape == site.graph[id].shape);
    reached[user] = passes && takes(node, reached);
  }
  return std::nullopt;
}

/// The value, and those that it is a map of.
PerNode<bool> origins_of(const Graph& graph, NodeId id) {
  PerNode<bool> origins(graph);
  origins[id] = true;
  for (NodeId user = id; user >= 0; --user)
    if (origins[user] && graph[user].is<Map>())
      for (const NodeId operand : graph[user].operands) origins[operand] |= graph[operand].shape == graph[id].shape;
  return origins;
}

/// Whether a map joins the value with a statistic that would no longer cancel it once it is rounded: its maximum or
/// minimum, as in a softmax, or a mean that a rewrite has moved ahead of it. A mean of the value itself does cancel,
/// since the epilogue takes that from the rounded value.
bool meets_exact_statistic(const Graph& graph, NodeId id) {
  const PerNode<bool> earlier = ancestors(graph, {id});
  PerNode<bool> has_origin = origins_of(graph, id), has_value(graph), has_statistic(graph);
  has_value[id] = true;
  for (NodeId user = 0; user < graph.size(); ++user) {
    const Node& node = graph[user];
    if (const auto* reduce = node.as<Reduce>()) {
      has_statistic[user] = !earlier[user] && (selects(reduce->reducer) || !takes(node, has_value)) &&
                            (takes(node, has_origin) || takes(node, has_statistic));
    } else if (node.is<Map>() || node.is<Window>() || node.moves_elements()) {
      for (PerNode<bool>* marked : {&has_origin, &has_value, &has_statistic}) (*marked)[user] |= takes(node, *marked);
      if (node.is<Map>() && has_value[user] && has_statistic[user]) return true;
    }
  }
  return false;
}

/// Whether the node may leave its data further from zero, for their spread: a shift that all pixels or all channels
/// share, a sigmoid's half, or a pool. The promise of accuracy allows for a conv's own bias.
bool adds_offset(const Graph& graph, const Node& node) {
  if (node.is<Window>()) return true;
  if (!node.is<Map>()) return false;
  if (node.is(Op::Add) || node.is(Op::Sub)) {
    const Node &first = graph[node.operands[0]], &second = graph[node.operands[1]];
    const Dims& shift = first.shape == node.shape ? second.shape : first.shape;
    const bool is_bias = !first.is<Map>() && first.label == node.label;
    return !is_bias && (shift[C] < node.shape[C] || shift[D] * shift[H] * shift[W] == 1);
  }
  const OpInfo& op = info(node.as<Map>()->op);
  return op.arity == 1 && op.evaluate && op.evaluate(0, 0, 0) != 0;
}

/// Whether a norm takes away an offset that the value has gained, which would leave its rounding error behind.
bool loses_offset(const Graph& graph, NodeId id) {
  const PerNode<bool> origins = origins_of(graph, id);
  return is_normalised(graph, id) && std::ranges::any_of(std::views::iota(0, id + 1), [&](NodeId origin) {
           return origins[origin] && adds_offset(graph, graph[origin]) && is_normalised(graph, origin);
         });
}

Element element_for(const Site& site, NodeId id) {
  const Node& node = site.graph[id];
  if (const auto* reduce = node.as<Reduce>(); reduce && !is_number(state_of(reduce->reducer)))
    return state_of(reduce->reducer);
  if (site.graph.signature.dtype == DType::Float32) return Element::Float32;
  bool ends_op = std::ranges::any_of(site.users[id], [&](NodeId user) { return site.graph[user].label != node.label; });
  // A maximum that went ahead of a scale takes the conv's result times that scale's sign.
  ends_op |= node.is(Op::Mul) && site.graph[node.operands[0]].is<Conv>() && site.graph[node.operands[1]].is(Op::Sign);
  // Values from inside an op, such as squares, may not fit in half precision; small ones are not worth rounding.
  const bool large = node.shape == site.domain && volume(node.shape) >= Int{1} << 16;
  const bool rounded = ends_op && (large || conv_behind(site, id, true)) && !meets_exact_statistic(site.graph, id) &&
                       !loses_offset(site.graph, id);
  return rounded ? element_of(site.graph.signature.dtype) : Element::Float32;
}

/// A loader's lanes suit one layout, so what is concatenated with a tensor in memory takes that one's.
bool joins_channels_first(const Site& site, NodeId id) {
  const auto is_channels_first = [&](NodeId part) {
    const auto* source = site.graph[part].as<Source>();
    return source && source->strides[C] > 1;
  };
  return std::ranges::any_of(site.users[id], [&](NodeId user) {
    return site.graph[user].is<Concat>() && std::ranges::any_of(site.graph[user].operands, is_channels_first);
  });
}

Destination new_buffer_for(const Site& site, NodeId id) {
  const Dims& shape = site.graph[id].shape;
  const std::optional<NodeId> conv = conv_behind(site, id, false);
  const Int chunk = 16 / size_of(element_of(site.graph.signature.dtype));
  const bool for_tensor_cores =
      conv && allows_tensor_cores(site.graph, *conv) && shape[C] % chunk == 0 && !joins_channels_first(site, id);
  return {.element = element_for(site, id),
          .strides = dense_strides(shape, for_tensor_cores ? Layout::ChannelsLast : site.graph.signature.layout)};
}

}  // namespace

std::vector<Destination> destinations_of(const Site& site, NodeId id) {
  std::vector<Destination> destinations;
  for (const Result& result : site.graph.results)
    if (result.node == id)
      destinations.push_back({result.tensor, (*site.buffers)[result.tensor].element, result.strides});
  if (!destinations.empty() && site.users[id].empty()) return destinations;
  const Destination own = new_buffer_for(site, id);
  if (destinations.empty() || size_of(own.element) > size_of(destinations.back().element)) destinations.push_back(own);
  return destinations;
}

}  // namespace convfuse
