#include "codegen/schedule/redo.hpp"

#include <algorithm>

namespace convfuse {
namespace {

/// Such as a running mean, whose new value depends on the old.
bool updates_in_place(const Site& site, const Region& region) {
  for (NodeId id = 0; id < site.graph.size(); ++id)
    if (const auto* source = site.graph[id].as<Source>())
      if (std::ranges::any_of(region.sinks, [&](const Sink& sink) { return sink.to.buffer == source->tensor; }))
        return true;
  return false;
}

bool stores_alike(const Region& a, const Region& b) {
  return a.map.extent == b.map.extent && std::ranges::equal(a.sinks, b.sinks, [&](const Sink& x, const Sink& y) {
           return x.id == y.id && a.find(x.id)->shape == b.find(y.id)->shape &&
                  a.find(x.id)->block == b.find(y.id)->block;
         });
}

}  // namespace

std::optional<Schedule> redo_schedule(const Site& site, const Schedule& halves) {
  if (updates_in_place(site, halves.storing().region)) return std::nullopt;
  // Whatever does not shape the tile is fixed, so that the tuner's candidates share this kernel.
  Knobs knobs = halves.knobs;
  knobs.half_operands = knobs.hold = knobs.resident = knobs.prefetch = 0;
  knobs.chunks = 2;
  if (knobs.producer_registers == 0) knobs.producers = 4;
  for (int thrift = 0; thrift < 3; ++thrift) {
    knobs.box_slots = knobs.weight_slots = thrift == 0 ? 3 : 2;
    knobs.crews = thrift == 0 ? 3 : 1;
    if (thrift == 2) knobs.teams = knobs.chunks = 1, knobs.producer_registers = 0;
    std::optional<Schedule> redo = make_schedule(site, knobs);
    if (!redo || !stores_alike(redo->storing().region, halves.storing().region)) continue;
    if (redo->follower && redo->follower->knobs.pixels_on_m != halves.follower->knobs.pixels_on_m) continue;
    redo->redoes = true;
    redo->blocks = halves.blocks;
    return redo;
  }
  return std::nullopt;
}

Dims weight_chunks(const Site& site) {
  Dims counts = site.graph[site.graph[site.root].operands[1]].shape;
  counts[N] = site.domain[C];
  counts[C] = ceil_div(site.form->inputs_per_group, kHalvesInChunk);
  return counts;
}

Int magnitude_blocks(const Site& site) {
  return std::min<Int>(ceil_div(volume(weight_chunks(site)), kMagnitudeThreads), 32);
}

Int mark_words(const Schedule& halves) { return halves.blocks * (1 + 2 * ceil_div(halves.tiles, halves.blocks)); }

}  // namespace convfuse
