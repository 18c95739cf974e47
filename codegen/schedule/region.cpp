#include "codegen/schedule/region.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace convfuse {
namespace {

class Grower {
 public:
  Grower(const Site& site, Region& region) : site_(site), region_(region), tiles_(region.map.tiles(site.domain)) {}

  std::optional<Placed> place_map(NodeId id) const {
    const Node& node = site_.graph[id];
    std::vector<const Placed*> operands;
    for (const NodeId operand : node.operands) {
      const Placed* placed = region_.find(operand);
      if (placed ? placed->partial : !site_.ready[operand]) return std::nullopt;
      if (placed) operands.push_back(placed);
    }
    if (operands.empty()) return std::nullopt;

    Placed result{.id = id, .shape = node.shape, .late = operands[0]->late};
    for (const Axis axis : kAxes) {
      Int block = 0;
      for (const Placed* x : operands)
        if (x->shape[axis] == node.shape[axis] && (block == 0 || x->block[axis] < block)) block = x->block[axis];
      if (block == 0 && node.shape[axis] != site_.domain[axis]) return std::nullopt;
      result.block[axis] = std::max<Int>(block, 1);
      for (const Placed* x : operands) {
        const bool everywhere = tiles_[axis] == 1 && x->block[axis] == region_.map.extent[axis];
        const bool lines_up = x->block[axis] == result.block[axis] * (node.shape[axis] / x->shape[axis]);
        if (x->late != result.late || (!lines_up && !everywhere)) return std::nullopt;
      }
    }
    if (result.late && region_.map.size(Level::Step, result.block) > 1) return std::nullopt;
    return result;
  }

  std::optional<Placed> place_reduce(NodeId id) {
    const Node& node = site_.graph[id];
    const Placed* from = region_.find(node.operands[0]);
    if (!from || from->partial) return std::nullopt;

    // Registers carry a state across all of a tile's steps or across none.
    Placed result = reduce_within_tile(id, *from, true);
    const Int steps_left = region_.map.size(Level::Step, result.block);
    if (steps_left > 1 && steps_left < region_.map.size(Level::Step)) result = reduce_within_tile(id, *from, false);
    result.late = region_.map.size(Level::Step, result.block) < region_.map.size(Level::Step);
    if (result.partial && volume(result.shape) >= volume(from->shape)) return std::nullopt;
    return result;
  }

 private:
  Placed reduce_within_tile(NodeId id, const Placed& from, bool across_steps) {
    const Node& node = site_.graph[id];
    Placed result{.id = id, .shape = node.shape, .block = from.block};
    for (const Axis axis : kAxes) {
      const Int size = node.as<Reduce>()->block[axis], wanted = size * from.block[axis];
      if (size == 1) continue;
      const bool whole = node.shape[axis] == 1 && size >= from.shape[axis];

      // Takes in one digit after another, up to the first that reaches beyond a block.
      Int& block = result.block[axis];
      for (;;) {
        const Digits& digits = region_.map.digits;
        const auto next =
            std::ranges::find_if(digits, [&](const Digit& d) { return d.axis == axis && d.stride == block; });
        if (next == digits.end() || (next->level == Level::Step && !across_steps)) break;
        const Int count = next->count, taken = whole ? count : std::gcd(count, wanted / block);
        block *= taken;
        if (taken == count) continue;
        split_at(region_.map.digits, axis, block);
        break;
      }
      const bool complete = whole ? tiles_[axis] == 1 && block == region_.map.extent[axis] : block == wanted;
      if (complete) continue;
      result.partial = true;
      result.shape[axis] =
          whole ? ceil_div(from.shape[axis], block / from.block[axis]) : node.shape[axis] * (wanted / block);
    }
    return result;
  }

  const Site& site_;
  Region& region_;
  Dims tiles_;
};

Destination partials_for(const Site& site, const Placed& node) {
  return {.element = state_of(merged_by(site.graph[node.id])),
          .strides = dense_strides(node.shape, site.graph.signature.layout)};
}

bool find_sinks(const Site& site, Region& region, bool recompute) {
  bool spared = false, reduced = false;
  for (const Placed& node : region.nodes) {
    const Member& member = *site.member(node.id);
    const std::vector<NodeId>& users = site.users[node.id];
    const bool used_later = std::ranges::any_of(users, [&](NodeId x) { return !region.find(x); });
    const bool awaited = used_later && !site.ready[node.id];
    if (node.partial) {
      region.sinks.push_back({node.id, partials_for(site, node)});
    } else if (recompute && awaited && !member.is_wanted() && node.block == kOnes) {
      if (!std::ranges::all_of(users, [&](NodeId x) { return site.member(x); })) return false;
      spared = true;
      continue;
    } else if (awaited || member.is_wanted()) {
      for (const Destination& to : member.destinations)
        if (to.buffer >= 0 || used_later) region.sinks.push_back({node.id, to});
    } else {
      continue;
    }
    reduced |= node.block != kOnes;
  }
  return !recompute || (spared && reduced);
}

}  // namespace

const Placed* Region::find(NodeId id) const {
  const auto found = std::ranges::lower_bound(nodes, id, {}, &Placed::id);
  return found != nodes.end() && found->id == id ? &*found : nullptr;
}

bool selects(const Site& site, const Region& region) {
  return std::ranges::any_of(region.nodes, [&](const Placed& node) {
    const auto* reduce = site.graph[node.id].as<Reduce>();
    return node.needed && reduce && selects(reduce->reducer);
  });
}

std::optional<Region> grow_region(const Site& site, TileMap map, bool recompute) {
  Region region{.map = std::move(map)};
  region.nodes.reserve(site.members.size());
  Grower grower(site, region);
  for (const Member& member : site.members) {
    const std::optional<Placed> placed = member.seed                       ? Placed{member.id, site.domain}
                                         : site.graph[member.id].is<Map>() ? grower.place_map(member.id)
                                                                           : grower.place_reduce(member.id);
    if (placed) region.nodes.push_back(*placed);
  }
  if (!region.find(site.root) || !find_sinks(site, region, recompute)) return std::nullopt;

  for (Placed& node : std::views::reverse(region.nodes)) {
    const std::vector<NodeId>& users = site.users[node.id];
    node.needed = std::ranges::contains(region.sinks, node.id, &Sink::id) ||
                  std::ranges::any_of(users, [&](NodeId x) { return region.find(x) && region.find(x)->needed; });
  }
  return region;
}

Region split_region(const Site& site, TileMap map, Int parts) {
  Placed sums{.id = site.root, .shape = site.domain, .partial = true, .needed = true};
  sums.shape[N] *= parts;
  return {std::move(map), {sums}, {{site.root, partials_for(site, sums)}}};
}

}  // namespace convfuse
