#include "codegen/schedule/follower.hpp"

#include <algorithm>

namespace convfuse {

std::optional<NodeId> find_follower(const Site& site) {
  const Graph& graph = site.graph;
  const NodeId last = site.members.back().id;
  if (count_uses(graph)[last] != 1 || site.users[last].empty() || graph[last].shape != site.domain) return std::nullopt;
  const NodeId id = site.users[last][0];
  const auto* conv = graph[id].as<Conv>();
  if (!conv || conv->groups != 1 || graph[id].operands[0] != last) return std::nullopt;
  const NodeId weights = graph[id].operands[1];
  const auto keeps_pixels = [&](Axis axis) {
    return conv->axes[axis] == ConvAxis{} && graph[weights].shape[axis] == 1 &&
           graph[id].shape[axis] == site.domain[axis];
  };
  const bool fits = site.ready[weights] && std::ranges::all_of(kSpatialAxes, keeps_pixels);
  return fits && allows_tensor_cores(graph, site.root) && allows_tensor_cores(graph, id) ? std::optional(id)
                                                                                         : std::nullopt;
}

bool can_lead(const Site& site, const Knobs& knobs, const Region& region) {
  if (!site.follower || knobs.loop == kDirect || knobs.walk > 1 || region.sinks.size() != 1) return false;
  const Placed& stored = *region.find(region.sinks.front().id);
  const bool has_phases = std::ranges::any_of(kSpatialAxes, [&](Axis a) { return site.form->axes[a].phases() > 1; });
  return !has_phases && stored.id == site.members.back().id && stored.block == kOnes && !stored.late &&
         knobs.channel_steps == ceil_div(site.domain[C], knobs.channels) &&
         (knobs.channel_steps == 1 || knobs.follower >= site.follower->domain[C]);
}

Knobs follower_knobs(const Site& leader, const Knobs& knobs, int pixels_on_m) {
  return {.warps = knobs.warps,
          .store = knobs.store,
          .store_rounds = knobs.store_rounds,
          .team_store = knobs.team_store,
          .loop = knobs.loop,
          .channels = knobs.follower,
          .tile_n = knobs.tile_n,
          .tile_d = knobs.tile_d,
          .tile_h = knobs.tile_h,
          .tile_w = knobs.tile_w,
          .pixels_on_m = pixels_on_m,
          .channel_warps = knobs.channel_warps,
          .warps_along_w = knobs.warps_along_w,
          .channel_steps = static_cast<int>(ceil_div(leader.follower->domain[C], knobs.follower)),
          .teams = knobs.teams,
          .chunks = static_cast<int>(knobs.channels / leader.chunk_elements({})),
          .resident = 1,
          .box_slots = knobs.teams,
          .producers = knobs.producers,
          .producer_registers = knobs.producer_registers};
}

}  // namespace convfuse
