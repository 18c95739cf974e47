// A 1x1 conv inside the kernel of the conv before it (templates/follower.cuh). It has a site and a schedule of its own,
// with the leader's pixels and threads.
#pragma once

#include "codegen/schedule/schedule.hpp"

namespace convfuse {

/// The 1x1 conv that alone uses the site's last member, if tensor cores may run both.
std::optional<NodeId> find_follower(const Site& site);

/// Whether a tile with these knobs has all that the follower needs of its pixels, and nothing else to store.
bool can_lead(const Site& site, const Knobs& knobs, const Region& region);

/// The registers that a follower keeps while its leader takes further steps.
inline Int carried_sums(const Schedule& leader) {
  return leader.follower && leader.knobs.channel_steps > 1 ? leader.follower->region.map.size(Level::Register) : 0;
}

/// The follower's knobs, with pixels on M or not.
Knobs follower_knobs(const Site& leader, const Knobs& knobs, int pixels_on_m);

}  // namespace convfuse
