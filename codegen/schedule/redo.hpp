// A conv with half operands has a second kernel, which does in TF32 the tiles whose operands were no halves.
// templates/half_operands.cuh has the idea.
#pragma once

#include <optional>

#include "codegen/schedule/schedule.hpp"

namespace convfuse {

/// A schedule with the same tiles, blocks and sinks. Empty if there is none, or if a tile must not be done twice.
std::optional<Schedule> redo_schedule(const Site& site, const Schedule& halves);

/// The weights as [outputs, chunks of inputs, taps].
Dims weight_chunks(const Site& site);
inline constexpr Int kHalvesInChunk = 8;

/// How many blocks find the magnitudes of the weights, their threads, and the size of what each finds.
Int magnitude_blocks(const Site& site);
inline constexpr Int kMagnitudeThreads = 1024, kMagnitudesBytes = 16;

/// The integers in which all blocks mark their tiles.
Int mark_words(const Schedule& halves);

}  // namespace convfuse
