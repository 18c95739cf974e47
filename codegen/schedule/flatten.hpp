#pragma once

#include "codegen/schedule/site.hpp"

namespace convfuse {

/// Merges H, and then D, into W wherever nothing that the kernel could touch tells them apart, so that tiles need not
/// divide each of them. Nodes keep their ids, and memory its order.
/// An axis stays apart if it is longer than 1 in `like`.
void flatten_space(Site& site, const Dims& like = kOnes);

}  // namespace convfuse
