#include "codegen/schedule/flatten.hpp"

#include <limits>

namespace convfuse {
namespace {

void merge(Dims& extents, Axis outer) {
  extents[W] *= extents[outer];
  extents[outer] = 1;
}

class Flattener {
 public:
  Flattener(const Site& site, Axis outer) : graph_(site.graph), outer_(outer), domain_(site.domain) {}

  bool can_merge(const Node& node) const {
    if (!spans(node.shape) && (node.shape[outer_] != 1 || node.shape[W] != 1)) return false;
    if (const auto* source = node.as<Source>()) return is_contiguous(node.shape, source->strides);
    if (const auto* reduce = node.as<Reduce>()) {
      const Dims& from = graph_[node.operands[0]].shape;
      return spans(node.shape) || (reduce->block[outer_] == from[outer_] && reduce->block[W] == from[W]);
    }
    if (const auto* conv = node.as<Conv>()) {
      const Dims& kernel = graph_[node.operands[1]].shape;
      return conv->axes[outer_] == ConvAxis{} && conv->axes[W] == ConvAxis{} && kernel[outer_] * kernel[W] == 1 &&
             spans(graph_[node.operands[0]].shape);
    }
    if (const auto* view = node.as<View>()) {
      const Dims& from = graph_[node.operands[0]].shape;
      return view->axes[outer_] == ViewAxis{outer_} && view->axes[W] == ViewAxis{W} &&
             from[outer_] == node.shape[outer_] && from[W] == node.shape[W];
    }
    return node.is<Map>() || node.is<Constant>() || (node.is<Concat>() && node.as<Concat>()->axis == C);
  }

  bool is_contiguous(const Dims& shape, const Dims& strides) const {
    return shape[outer_] == 1 || strides[outer_] == strides[W] * shape[W];
  }

 private:
  bool spans(const Dims& shape) const { return shape[outer_] == domain_[outer_] && shape[W] == domain_[W]; }

  const Graph& graph_;
  Axis outer_;
  Dims domain_;
};

bool merge_into_w(Site& site, Axis outer, const PerNode<bool>& touched) {
  if (site.domain[outer] == 1) return true;
  if (site.domain[W] == 1 || site.domain[outer] * site.domain[W] > std::numeric_limits<int>::max() / 2) return false;
  const Flattener flattener(site, outer);
  for (NodeId id = 0; id < site.graph.size(); ++id)
    if (touched[id] && !flattener.can_merge(site.graph[id])) return false;
  for (const Member& member : site.members)
    for (const Destination& to : member.destinations)
      if (!flattener.is_contiguous(site.graph[member.id].shape, to.strides)) return false;

  for (NodeId id = 0; id < site.graph.size(); ++id) {
    if (!touched[id]) continue;
    Node& node = site.graph.edit(id);
    merge(node.shape, outer);
    if (auto* reduce = std::get_if<Reduce>(&node.kind)) merge(reduce->block, outer);
  }
  merge(site.domain, outer);
  return true;
}

}  // namespace

void flatten_space(Site& site, const Dims& like) {
  std::vector<NodeId> members;
  for (const Member& member : site.members) members.push_back(member.id);
  const PerNode<bool> touched = ancestors(site.graph, members);
  for (const Axis outer : {H, D})
    if (like[outer] > 1 || !merge_into_w(site, outer, touched)) return;
}

}  // namespace convfuse
