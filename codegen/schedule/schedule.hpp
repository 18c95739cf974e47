// One legal way to run a site: tiles, what they fuse, the threads and their shared memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codegen/schedule/gather.hpp"
#include "codegen/schedule/region.hpp"
#include "codegen/schedule/store_plan.hpp"
#include "codegen/schedule/tensor_tiles.hpp"

namespace convfuse {

/// How a crew's threads share a box. Each round's loads are all in flight together.
struct LoaderPlan {
  bool copies = false;        // asynchronously, with no stop in registers
  bool keeps_indices = true;  // registers can spare what each pixel's position comes to, from box to box
  bool by_parts = false;      // each part of a concat has its own loop, which keeps the choice out of every load
  Int crew_warps = 1;
  Int pixels = 1, chunks = 1;  // a thread and round
  Int pixel_rounds = 1, chunk_rounds = 1;
};

/// What only a kernel on tensor cores has. Sizes and places in shared memory are in bytes.
struct Pipeline {
  TensorTiles tiles;
  LoaderPlan loader;
  Int products = 0;             // for one slice of the input channels and all phases
  Int packed_chunks = 0;        // 16-byte pieces of the weights for one tile's channels
  Int weight_bytes = 0;         // of one slot, or of all resident weights
  bool packs_own = false;       // each block packs its few weights itself, which saves a launch
  bool awaits_weights = false;  // resident ones come by a bulk copy, while the first boxes load
  Int consumer_registers = 0;
  Int fragment_registers = 0;  // mma's operands
  bool shares_pixels = false;  // mma keeps pixels in registers from one row of taps to the next
  std::vector<NodeId> tables;  // values for each channel, worked out once a block
  Int tables_at = 0, weights_at = 0, boxes_at = 0, zeros_at = 0, zero_bytes = 0;
};

struct Schedule {
  Knobs knobs;
  Region region;
  std::vector<StorePlan> stores;  // one for each sink
  std::optional<Pipeline> pipeline;
  std::optional<GatherPlan> gather;
  std::shared_ptr<Schedule> follower;  // which stores in this one's place
  Int tiles = 1, blocks = 1, threads = 32;
  Int register_limit = 255;               // of a thread that runs the epilogue
  Int scratch_at = 0, scratch_bytes = 0;  // each team's, for merges and then for runs
  Int shared_bytes = 0;
  bool redoes = false;  // only the tiles that a kernel with half operands has marked

  /// The schedule whose sinks reach memory.
  const Schedule& storing() const { return follower ? *follower : *this; }
  Schedule& storing() { return follower ? *follower : *this; }
};

/// Likewise the site.
inline const Site& storing_site(const Site& site, const Schedule& schedule) {
  return schedule.follower ? *site.follower : site;
}

/// Empty if the knobs are not legal here.
std::optional<Schedule> make_schedule(const Site& site, const Knobs& knobs);

/// The node that a sink puts in memory.
inline NodeId stored_by(const Site& site, const Schedule& schedule, const Sink& sink) {
  return schedule.gather ? site.pool->result : sink.id;
}

/// Its main loop and tiles, in words.
std::string describe(const Site& site, const Schedule& schedule);

/// A table is padded to whole vectors.
constexpr Int table_bytes(Int channels) { return round_up(channels, 4) * 4; }

}  // namespace convfuse
