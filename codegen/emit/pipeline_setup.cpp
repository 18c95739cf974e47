#include <fmt/format.h>

#include <utility>

#include "codegen/emit/conv_parts.hpp"

namespace convfuse {

void emit_pipeline_constants(Code& code, const Site& site, const Schedule& schedule) {
  const Knobs& knobs = schedule.knobs;
  const Pipeline& pipeline = *schedule.pipeline;
  const TileMap& map = schedule.region.map;
  code.line("static constexpr int kTiles = {}, kBlocks = {};", schedule.tiles, schedule.blocks);
  code.line("static constexpr int kTeams = {}, kTeamWarps = {}, kCrews = {}, kCrewWarps = {};", knobs.teams,
            map.size(Level::Warp), knobs.crews, pipeline.loader.crew_warps);
  code.line("static constexpr int kConsumerRegisters = {}, kProducerRegisters = {};", pipeline.consumer_registers,
            knobs.producer_registers);
  code.line("static constexpr int kBoxSlots = {}, kBoxBytes = {}, kBoxesAt = {};", knobs.box_slots,
            pipeline.tiles.box_bytes(), pipeline.boxes_at);
  code.line("static constexpr int kWeightSlots = {}, kWeightBytes = {}, kWeightsAt = {};",
            knobs.resident != 0 ? 1 : knobs.weight_slots, pipeline.weight_bytes, pipeline.weights_at);
  code.line("static constexpr Loading kLoading = Loading::{};", knobs.tensor_copies != 0 ? "TensorCopies"
                                                                : pipeline.loader.copies ? "Copies"
                                                                                         : "ThroughRegisters");
  code.line("static constexpr bool kHoldsBox = {}, kPrefetches = {}, kBulkCopies = {};", knobs.hold != 0,
            knobs.prefetch != 0, site.target.has_bulk_copies());
  code.line("static constexpr bool kResidentWeights = {}, kAwaitsWeights = {};", knobs.resident != 0,
            pipeline.awaits_weights);
}

void emit_follower_constants(Code& code, const Schedule& schedule) {
  const Pipeline& pipeline = *schedule.pipeline;
  code.line("static constexpr int kSlices = {}, kTeamWarps = {};", pipeline.tiles.slices,
            schedule.region.map.size(Level::Warp));
  code.line("static constexpr int kBoxBytes = {}, kBoxesAt = {}, kWeightsAt = {};", pipeline.tiles.box_bytes(),
            pipeline.boxes_at, pipeline.weights_at);
}

void emit_prologue(KernelWriter& writer, const Schedule& schedule) {
  Code& code = writer.code;
  const Pipeline& pipeline = *schedule.pipeline;
  const Int chunks = pipeline.packed_chunks;
  if (pipeline.packs_own) emit_packed_chunk(writer, schedule);

  const auto body = code.function("DEVICE void prologue(Tile tile) const");
  const auto for_each = [&](Int count) {
    return code.open(fmt::format("for (int i = threadIdx.x; i < {}; i += {})", count, schedule.threads));
  };
  Int at = pipeline.tables_at;
  for (const NodeId id : pipeline.tables) {
    const Int channels = writer.site.graph[id].shape[C];
    const auto loop = for_each(channels);
    code.line("table({})[i] = {};", at, evaluate(writer, id, {Coord{}, Coord::variable("i", {0, channels - 1})}));
    at += table_bytes(channels);
  }
  if (schedule.knobs.resident != 0 && !pipeline.awaits_weights) {
    code.line("#pragma unroll {}", pipeline.packs_own ? 1 : 8);
    const auto loop = for_each(chunks);
    code.line("reinterpret_cast<uint4*>(shared_memory() + kWeightsAt)[i] = {};",
              pipeline.packs_own ? fmt::format("packed_chunk(tile.c * {} + i)", chunks) : "packed_weights(tile)[i]");
  }
  if (pipeline.zero_bytes > 0) {
    const auto loop = for_each(pipeline.zero_bytes / 4);
    code.line("table({})[i] = 0;", pipeline.zeros_at);
  }
  if (schedule.follower) code.line("follower.prologue(tile);");

  at = pipeline.tables_at;
  for (const NodeId id : pipeline.tables)
    writer.tables[id] = std::exchange(at, at + table_bytes(writer.site.graph[id].shape[C]));
}

void emit_packed_weights(KernelWriter& writer, const Schedule& schedule, int packed) {
  const auto body = writer.code.function("DEVICE const uint4* packed_weights(Tile tile) const");
  writer.code.line("return reinterpret_cast<const uint4*>({}) + tile.c * {};", writer.read(packed),
                   schedule.pipeline->packed_chunks);
}

}  // namespace convfuse
