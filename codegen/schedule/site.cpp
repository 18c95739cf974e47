#include "codegen/schedule/site.hpp"

#include <algorithm>

#include "codegen/schedule/destinations.hpp"
#include "codegen/schedule/flatten.hpp"
#include "codegen/schedule/follower.hpp"

namespace convfuse {
namespace {

/// Each view or concat evaluates its operands at a new index, so nested ones multiply the work.
constexpr int kMostIndexPaths = 24;

/// Every candidate schedule looks at every member, so a long chain of reductions is taken a part at a time.
constexpr int kMostReductions = 12;

bool all_operands(const Node& node, const auto& test) { return std::ranges::all_of(node.operands, test); }

std::vector<NodeId> find_seeds(const Site& site, bool fuse) {
  const Graph& graph = site.graph;
  if (site.kind == Site::Kind::Reduce) {
    // Reductions of one kind over the same memory share a pass.
    std::vector<NodeId> seeds;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      const bool alike = node.is<Reduce>() && node.label == graph[site.root].label && site.ready[node.operands[0]] &&
                         graph[node.operands[0]].shape == site.domain && node.shape == graph[site.root].shape;
      if (alike) seeds.push_back(node.operands[0]);
    }
    return seeds;
  }
  std::vector<NodeId> seeds{site.root};
  if (site.ready[site.root] && fuse)
    for (const Result& result : graph.results)
      if (site.ready[result.node] && graph[result.node].shape == site.domain) seeds.push_back(result.node);
  return seeds;
}

void find_members(Site& site, const std::vector<NodeId>& seeds, bool fuse) {
  const Graph& graph = site.graph;
  PerNode<bool> inside(graph);
  int reductions = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool seed = std::ranges::contains(seeds, id);
    const bool follows = !site.ready[id] &&
                         (node.is<Map>() || (node.is<Reduce>() && (id == site.root || reductions < kMostReductions))) &&
                         (fuse || node.label == graph[site.root].label) &&
                         all_operands(node, [&](NodeId x) { return inside[x] || site.ready[x]; }) &&
                         !all_operands(node, [&](NodeId x) { return !inside[x]; });
    inside[id] = seed || follows;
    reductions += follows && node.is<Reduce>() ? 1 : 0;
    if (inside[id]) site.members.push_back({.id = id, .seed = seed});
  }
}

void describe_members(Site& site, const std::optional<Destination>& forced) {
  const Graph& graph = site.graph;
  for (Member& member : site.members) {
    const Node& node = graph[member.id];
    const bool is_forced = forced && member.id == site.root;
    member.destinations = is_forced ? std::vector{*forced} : destinations_of(site, member.id);

    std::vector<NodeId> large;
    for (const NodeId operand : member.seed ? std::vector<NodeId>{} : node.operands) {
      if (site.member(operand) || volume(graph[operand].shape) == 1) continue;
      const auto* view = graph[operand].as<View>();
      const bool pattern = view && view->border == Border::Circular && graph[graph[operand].operands[0]].is<Shuffle>();
      if (graph[operand].shape[W] > 1 && graph[operand].shape[C] > 1 && !pattern)
        large.push_back(operand);
      else
        ++member.small_operands;
    }
    if (!large.empty()) member.other_operands = access_of(graph, *site.buffers, large);
  }
}

bool slides_over_space(const Node& node) {
  const auto* window = node.as<Window>();
  return window && window->axes[N] == WindowAxis{} && window->axes[C] == WindowAxis{} &&
         std::ranges::all_of(window->axes,
                             [](const WindowAxis& a) { return a.kind == WindowAxis::Kind::Sliding && a.stride > 0; });
}

std::optional<Pool> find_pool(const Site& site) {
  const Graph& graph = site.graph;
  const PerNode<int> uses = count_uses(graph);
  const auto only_user = [&](NodeId id) {
    return uses[id] == 1 && !site.users[id].empty() ? &graph[site.users[id][0]] : nullptr;
  };
  const NodeId last = site.members.back().id;
  if (!only_user(last) || !slides_over_space(*only_user(last))) return std::nullopt;

  Pool pool{site.users[last][0], site.users[last][0]};
  for (const Node* next = nullptr; (next = only_user(pool.result)) && next->is<Map>() &&
                                   next->shape == graph[pool.window].shape &&
                                   all_operands(*next, [&](NodeId x) { return x == pool.result || site.ready[x]; });)
    pool.result = site.users[pool.result][0];
  const std::vector<Destination> destinations = destinations_of(site, pool.result);
  if (destinations.size() > 1) return std::nullopt;
  pool.to = destinations.front();
  return pool;
}

NodeId domain_node(const Site& site) {
  return site.kind == Site::Kind::Reduce ? site.graph[site.root].operands[0] : site.root;
}

/// All but the input, which is described once the axes are merged.
Site start_site(const Graph& graph, const Buffers& buffers, const Target& target, NodeId root, bool fuse,
                const std::optional<Destination>& forced) {
  Site site{.graph = graph, .buffers = &buffers, .target = target, .root = root};
  const Node& node = graph[root];
  site.kind = node.is<Conv>() ? Site::Kind::Conv : node.is<Reduce>() ? Site::Kind::Reduce : Site::Kind::Store;
  site.domain = graph[domain_node(site)].shape;
  site.ready = find_ready(graph, buffers, fuse);
  site.users = users_of(graph);
  if (forced)
    site.members = {{.id = root, .seed = true}};
  else
    find_members(site, find_seeds(site, fuse), fuse);
  describe_members(site, forced);
  return site;
}

void describe_input(Site& site) {
  site.domain = site.graph[domain_node(site)].shape;
  std::vector<NodeId> inputs;
  for (const Member& member : site.members)
    if (member.seed) inputs.push_back(member.id);
  if (site.kind == Site::Kind::Conv) {
    inputs = {site.graph[site.root].operands[0]};
    site.form = normal_form(site.graph, site.root);
    site.parts = parts_of(site.graph, *site.buffers, inputs[0]);
  }
  site.input = access_of(site.graph, *site.buffers, inputs);
}

/// Empty if its axes cannot be merged as the leader's are.
std::shared_ptr<const Site> follower_site(const Site& leader, Graph graph, NodeId conv) {
  Node& handed_over = graph.edit(graph[conv].operands[0]);
  handed_over.kind = Source{.strides = dense_strides(handed_over.shape, Layout::ChannelsLast)};
  handed_over.operands.clear();
  Site site = start_site(graph, *leader.buffers, leader.target, conv, true, std::nullopt);
  site.follows = true;
  flatten_space(site, leader.domain);
  describe_input(site);
  const bool same_pixels =
      std::ranges::all_of(kSpatialAxes, [&](Axis a) { return site.domain[a] == leader.domain[a]; });
  return same_pixels ? std::make_shared<const Site>(std::move(site)) : nullptr;
}

}  // namespace

const Member* Site::member(NodeId id) const {
  const auto found = std::ranges::lower_bound(members, id, {}, &Member::id);
  return found != members.end() && found->id == id ? &*found : nullptr;
}

Access Site::conv_input(const Knobs& knobs) const {
  if (knobs.stage_input == 0) return input;
  const Dims& shape = graph[graph[root].operands[0]].shape;
  const Element element = element_of(graph.signature.dtype);
  return {.loads = 1,
          .evaluated_loads = 1,
          .bytes = static_cast<double>(volume(shape) * size_of(element)),
          .strides = dense_strides(shape, Layout::ChannelsLast),
          .element = element,
          .addressable = true,
          .in_chunks = shape[C] * size_of(element) % 16 == 0};
}

PerNode<bool> find_ready(const Graph& graph, const Buffers& buffers, bool fuse) {
  const PerNode<bool> constant = depends_only_on(graph, [&](int buffer) { return buffers[buffer].from_parameters; });
  const PerNode<std::vector<NodeId>> users = users_of(graph);
  PerNode<bool> ready(graph);
  PerNode<int> paths(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    for (const NodeId operand : node.operands) paths[id] = std::min(paths[id] + paths[operand], kMostIndexPaths + 1);
    if (node.moves_elements() || node.is<Window>()) ++paths[id];
    const bool in_place = node.is<Map>() || node.moves_elements() || (node.is<Window>() && constant[id]);
    const bool ends_op = std::ranges::any_of(users[id], [&](NodeId x) { return graph[x].label != node.label; });
    ready[id] = node.operands.empty() || (in_place && paths[id] <= kMostIndexPaths && (fuse || !ends_op) &&
                                          all_operands(node, [&](NodeId x) { return ready[x]; }));
  }
  return ready;
}

NodeId next_root(const Graph& graph, const PerNode<bool>& ready) {
  // Convs wait, since what is finished before one starts can join its epilogue.
  std::optional<NodeId> conv;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (ready[id] || !all_operands(graph[id], [&](NodeId x) { return ready[x]; })) continue;
    if (!graph[id].is<Conv>()) return id;
    if (!conv) conv = id;
  }
  return conv.value_or(graph.results.front().node);
}

Site make_site(const Graph& graph, const Buffers& buffers, const Target& target, NodeId root, bool fuse,
               const std::optional<Destination>& forced) {
  Site site = start_site(graph, buffers, target, root, fuse, forced);
  const bool fuses_conv = site.kind == Site::Kind::Conv && fuse;
  const std::optional<NodeId> follower = fuses_conv ? find_follower(site) : std::nullopt;
  if (fuses_conv) site.pool = find_pool(site);
  if (!site.pool) flatten_space(site);
  describe_input(site);
  if (follower) site.follower = follower_site(site, graph, *follower);
  return site;
}

bool allows_tensor_cores(const Graph& graph, NodeId conv) {
  const Int groups = graph[conv].as<Conv>()->groups;
  return !graph.signature.forbids_tensor_cores() &&
         (groups == 1 || graph[conv].shape[C] / groups % kGroupOutputsAtOnce == 0);
}

}  // namespace convfuse
