// How a sink's values get from registers to global memory: straight, or gathered into runs (templates/runs.cuh).
#pragma once

#include "codegen/schedule/region.hpp"

namespace convfuse {

/// Digits here keep the domain's strides. Each list is numbered on its own.
struct StorePlan {
  StoreMode mode = kFromRegisters;
  Digits vector;   // register digits within one store
  Digits vectors;  // register digits within one round
  Digits rounds;   // the other register digits
  Int contiguous_bytes = 0;
  bool sector_aligned = false;  // those pieces start and end at multiples of 32 bytes

  // With runs.
  bool team_wide = false;  // or else each warp has its own
  Axis run_axis = W;       // a run covers all faster axes, and `run_span` elements of this one
  Int run_span = 1;
  Int longest = 0;   // elements
  Digits along_run;  // the digits that move within a run
  Digits runs;       // those that tell a round's runs apart
  Int pitch = 0;     // elements between runs in shared memory
  bool aligned = false;
  Int shared_bytes = 0;  // for a team
};

StorePlan plan_store(const TileMap& map, const Placed& node, const Destination& to, const Knobs& knobs);

/// The shared memory that a team needs to merge reductions between its warps, in bytes. All its reductions keep the two
/// apart in the same way, so that one's parts never overwrite another's results.
struct MergeScratch {
  Int parts = 0, results = 0;

  Int bytes() const { return parts + results; }
};
MergeScratch merge_scratch(const Site& site, const Region& region);

}  // namespace convfuse
