// Everything that can be chosen about one kernel. A Choice is these numbers by name.
#pragma once

#include <compare>
#include <span>
#include <string_view>

#include "codegen/plan.hpp"

namespace convfuse {

enum MainLoop : int { kDirect, kMma, kWgmma };

/// Which 8-pixel groups one wgmma multiplies. They must be evenly spaced in shared memory.
enum Sheet : int {
  kRows,     // one row of the tile, or all rows if the halo fits in the columns that the tile wastes anyway
  kStrips,   // all rows, each group with a halo of its own
  kColumns,  // the same group of every row
};

enum StoreMode : int { kFromRegisters, kCopiedRuns, kBulkRuns };

struct Knobs {
  // Kernels with no main loop.
  int vector = 1;  // adjacent elements a thread
  int values = 1;  // elements a thread and step

  // All kernels.
  int warps = 1;  // along the pixels; in warpgroups for wgmma
  int walk = 1;   // steps of a tile along the outermost spatial axis, or along the reduced ones
  int store = kFromRegisters;
  int store_rounds = 1;  // runs are gathered in this many parts, to save shared memory
  int team_store = 0;    // runs span warps

  // Convs. Tile sizes are a step's on tensor cores and a thread's in the direct loop.
  int loop = kDirect;
  int channels = 1;
  int tile_n = 1, tile_d = 1, tile_h = 1, tile_w = 1;  // in sites: outputs of one phase
  int phase_axes = 0;                                  // how many inner axes have their phases in registers
  int recompute = 0;                                   // run the conv again after a reduction, and do not store it
  int stage_input = 0;                                 // write the input to memory first, channels last

  // Tensor cores.
  int half_operands = 0;  // for float32, behind a guard
  int gather = 0;         // take in the overlapping pool that follows
  int follower = 0;       // other than 0: take in the 1x1 conv that follows, this many of its channels a step
  int split = 1;          // K is cut into this many tiles, whose sums a later kernel adds up
  int tensor_copies = 0;  // the copy engine (TMA) loads the boxes
  int pixels_on_m = 0;
  int channel_warps = 1;
  int warps_along_w = 0;
  int channel_steps = 1;
  int sheet = kRows;
  int teams = 1;
  int hold = 0;         // one box serves all steps and stages of a tile
  int looped_axes = 0;  // how many of D, H, W take a box for each tap
  int chunks = 1;       // 16-byte pieces of the input channels a stage
  int resident = 0;     // the weights stay in shared memory
  int box_slots = 2, weight_slots = 2;
  int producers = 4;           // warps
  int crews = 1;               // groups of them that fill a box together
  int producer_registers = 0;  // other than 0: producers hand the rest to the consumers
  int prefetch = 0;            // ask L2 for the next tile's input

  auto operator<=>(const Knobs&) const = default;
};

/// The kinds of kernel that a knob applies to, as bits.
enum KnobScope : unsigned { kPlainKernels = 1, kDirectKernels = 2, kTensorKernels = 4 };

struct KnobInfo {
  std::string_view name;
  int Knobs::* field;
  unsigned scope;
  int lowest, highest;
};

std::span<const KnobInfo> all_knobs();

/// Leaves out the knobs that are at their defaults.
Choice to_choice(const Knobs& knobs);
/// Values are clamped to their knobs' ranges.
Knobs to_knobs(const Choice& choice);
/// Whether each name in the choice is a knob that has its value.
bool agrees_with(const Knobs& knobs, const Choice& choice);

}  // namespace convfuse
