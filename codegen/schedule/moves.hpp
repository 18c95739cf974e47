// Where the search for a schedule starts, and the steps that it takes. Knobs from here need not be legal.
#pragma once

#include <functional>
#include <vector>

#include "codegen/schedule/site.hpp"

namespace convfuse {

/// Offers one shape of tile after another. `offer` says whether it was legal, since smaller buffers are tried if not.
void for_each_seed(const Site& site, const std::function<bool(const Knobs&)>& offer);

/// Knobs that differ from these in one respect.
std::vector<Knobs> moves_from(const Site& site, const Knobs& knobs);

/// Sets that knob, and those that must go with it.
void use_tensor_copies(Knobs& knobs);

/// Ways for these tiles to take in the site's follower, and to split K until they fill the GPU, the most parts first.
std::vector<Knobs> with_follower(const Site& site, Knobs knobs);
std::vector<Knobs> with_split(const Site& site, Knobs knobs);

}  // namespace convfuse
