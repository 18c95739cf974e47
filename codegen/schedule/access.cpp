#include "codegen/schedule/access.hpp"

#include <algorithm>
#include <tuple>

#include "codegen/graph/transform.hpp"

namespace convfuse {
namespace {

constexpr double kPatchInstructions = 12;

/// Whether a view takes whole, aligned chunks of its operand's channels.
bool slices_chunks(const Graph& graph, const Node& view, Int chunk) {
  const ViewAxis& channels = view.as<View>()->axes[C];
  return channels == ViewAxis{.from = C, .offset = channels.offset} && channels.offset % chunk == 0 &&
         channels.offset >= 0 && channels.offset + view.shape[C] <= graph[view.operands[0]].shape[C];
}

}  // namespace

Access access_of(const Graph& graph, const Buffers& buffers, const std::vector<NodeId>& nodes) {
  const PerNode<bool> needed = ancestors(graph, nodes);
  const Dims& shape = graph[nodes.front()].shape;
  Access access{.strides = dense_strides(shape, graph.signature.layout), .addressable = true, .in_chunks = true};
  const Int chunk = 16 / size_of(element_of(graph.signature.dtype));
  Int largest = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) continue;
    const Node& node = graph[id];
    const bool varies = node.shape[D] * node.shape[H] * node.shape[W] > 1 || node.shape == shape;
    if (const auto* source = node.as<Source>()) {
      const Element element = buffers[source->tensor].element;
      access.bytes += static_cast<double>(volume(node.shape) * size_of(element));
      access.loads += varies ? std::min(1.0, static_cast<double>(node.shape[C]) / static_cast<double>(shape[C])) : 0;
      access.evaluated_loads += varies || node.shape[N] > 1 ? 1 : 0;
      access.addressable &= largest == 0 || (element == access.element && source->strides[C] == access.strides[C]);
      if (volume(node.shape) > largest) {
        largest = volume(node.shape);
        access.strides = source->strides;
        access.element = element;
      }
    } else if (const auto* map = node.as<Map>(); map && varies) {
      access.instructions += info(map->op).instructions;
      access.special_functions += info(map->op).special_functions;
      access.branches |= map->op == Op::Pow;
    }
    if (node.is<Patches>()) {
      access.instructions += kPatchInstructions;
      access.loads = access.evaluated_loads;
      access.strides = dense_strides(shape, Layout::ChannelsLast);  // its channels are neighbours in either layout
    }
    const auto* view = node.as<View>();
    access.views += view && varies ? 1 : 0;
    access.bends_rows |= view && view->border != Border::Fill && node.shape[W] > graph[node.operands[0]].shape[W];
    access.addressable &= node.is<Source>() || node.is<Concat>() || (view && view->fill == 0);
    access.in_chunks &= node.shape[C] % chunk == 0 && (!view || slices_chunks(graph, node, chunk));
  }
  access.in_chunks &=
      access.addressable && access.strides[C] == 1 && access.element == element_of(graph.signature.dtype);
  return access;
}

PerAxis<Axis> axes_by_stride(const Dims& shape, const Dims& strides) {
  PerAxis<Axis> order{W, H, D, C, N};
  const auto rank = [&](Axis a) { return std::tuple(shape[a] == 1, strides[a] == 0, strides[a]); };
  std::ranges::stable_sort(order, {}, rank);
  return order;
}

}  // namespace convfuse
