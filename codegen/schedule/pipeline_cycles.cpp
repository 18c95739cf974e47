#include <algorithm>
#include <cmath>

#include "codegen/schedule/cycles.hpp"

namespace convfuse {
namespace {

/// The share of a looped axis's taps that are not skipped for lying in padding.
double share_in_range(const AxisForm& form, Int tile) {
  double reached = 0;
  for (const std::vector<Tap>& taps : form.taps)
    for (const Tap& tap : taps) {
      const Int outside =
          std::max<Int>(-tap.offset, 0) + std::max<Int>((form.sites - 1) * form.step + tap.offset + 1 - form.inputs, 0);
      reached += std::max(1 - real(outside / form.step / tile) / real(ceil_div(form.sites, tile)), 0.1);
    }
  return reached / real(form.total_taps());
}

/// What one team's step asks of the tensor cores.
struct ProductCost {
  double stages = 0, weight_bytes = 0;
  double tensor = 0, shared = 0;  // cycles
  double instructions = 0;        // of one warp
  double alone = 0;               // cycles, if no other team were there
};

ProductCost product_cost(const Site& site, const Schedule& schedule, const Rates& rates) {
  const Knobs& knobs = schedule.knobs;
  const Pipeline& pipeline = *schedule.pipeline;
  const TensorTiles& tiles = pipeline.tiles;
  const TileMap& map = schedule.region.map;
  double stages = real(tiles.slices / knobs.split),
         products = stages * real(pipeline.products) / real(volume(tiles.step_phases));
  for (const Axis axis : kSpatialAxes) {
    if (!tiles.box[axis].looped) continue;
    const AxisForm& form = site.form->axes[axis];
    const double share = share_in_range(form, Dims{1, 1, knobs.tile_d, knobs.tile_h, knobs.tile_w}[axis]);
    stages *= real(form.total_taps()) / real(form.phases()) * share;
    products *= share;
  }
  const double warps = real(map.size(Level::Warp)), columns = real(tiles.columns);
  const double sheets = real(map.size(Level::Register) / volume(tiles.register_phases)) / (columns / 2);
  const double math = products * sheets * warps * columns * 128 / site.target.tf32_fmas_per_cycle;
  ProductCost cost{.stages = stages, .weight_bytes = knobs.resident != 0 ? 0 : products * knobs.channels * 32};

  if (knobs.loop == kWgmma) {
    cost.shared = products * sheets * warps / 4 * (16 + columns / 4) * rates.wgmma_operand_weight;
    cost.instructions = products * sheets * 3 + stages * 30;
    cost.tensor = math * rates.wgmma_weight * (tiles.chunk_elements == 8 ? rates.half_weight : 1);
    cost.tensor = std::max(cost.tensor, cost.shared) +
                  stages * (rates.wgmma_stage + (pipeline.loader.copies ? rates.copy_fence : 0));
    cost.alone = cost.tensor + rates.wgmma_drain;
    return cost;
  }
  // The compiler merges the loads that sheets, and rows of taps, have in common.
  const double channels = real(knobs.channels / knobs.channel_warps), pixels = sheets * columns * 16 / channels;
  const double rows = real(site.form->axes[H].most_taps());
  const double tall = real(map.size(Level::Register) / map.size(Level::Register, {1, 1, 1, map.extent[H], 1}));
  const double reuse = !pipeline.shares_pixels || site.form->axes[H].step > 1 ? 1 : rows * tall / (tall + rows - 1);
  const double fragments = products * (channels + pixels / reuse) / 16;
  cost.shared = fragments * 4 * warps * rates.mma_operand_weight;
  cost.instructions = (products * sheets * columns / 8 + fragments * 1.3 + stages * 25) * rates.mma_issue_weight;
  cost.tensor = math * rates.mma_weight;
  cost.alone = std::max(cost.tensor * std::max(1.0, kSchedulers / warps), cost.shared) * rates.mma_chain_weight;
  return cost;
}

/// What one box asks of its crew.
struct BoxCost {
  double instructions = 0;  // of one warp
  double special_functions = 0, shared = 0, l2 = 0, lines = 0, engine = 0;
  double latency = 0, first_latency = 0;  // of all its rounds, and of the one that needs no slot yet
};

BoxCost tensor_copy_cost(const TensorTiles& tiles, const Rates& rates) {
  const double bytes = real(tiles.copied_pixels() * tiles.box_chunks * 16), rows = bytes / real(tiles.row_chunks * 16);
  const double copies = real(tiles.box_chunks / tiles.row_chunks * tiles.pieces * tiles.box[D].residues *
                             tiles.box[H].residues * tiles.box[W].residues);
  return {.instructions = rates.request_instructions + 8 * copies,
          .shared = bytes / 128,
          .l2 = bytes * rates.l2_copied_byte + rows * rates.l2_copied_row,
          .engine = rows * rates.copied_row,
          .latency = rates.copy_latency + rows * rates.copied_row};
}

BoxCost box_cost(const Site& site, const Schedule& schedule, const Rates& rates) {
  const Knobs& knobs = schedule.knobs;
  const TensorTiles& tiles = schedule.pipeline->tiles;
  if (site.follows) return {};
  if (knobs.tensor_copies != 0) return tensor_copy_cost(tiles, rates);
  const LoaderPlan& loader = schedule.pipeline->loader;
  const Access input = site.conv_input(knobs);
  const bool last = input.strides[C] == 1;
  const double size = real(size_of(input.element)), chunks = real(tiles.loaded_pixels() * tiles.box_chunks);
  const double elements = real(std::min(tiles.chunk_elements, site.form->inputs_per_group));
  const bool vectors = last && site.form->inputs_per_group % tiles.chunk_elements == 0;
  const double loads = (loader.copies     ? 1
                        : loader.by_parts ? input.loads
                                          : input.evaluated_loads) *
                       (vectors ? elements * size / 16 : elements);
  const double per_element = input.instructions * rates.loader_map_weight + (size == 2 ? 1.5 : 1) +
                             knobs.half_operands * rates.guard_instructions;
  const double per_chunk = loader.copies ? rates.copy_instructions : loads + elements * per_element + 4;
  const double rounds = real(loader.pixel_rounds * loader.chunk_rounds);

  const double bytes = chunks * elements * size * input.loads;
  const double rows = bytes / (last ? real(tiles.box_chunks) * elements * size : real(tiles.box[W].loaded) * size);
  const double latency = rates.load_latency * (knobs.prefetch != 0 ? rates.prefetched_weight : 1);
  // With one round of pixels, where each lies in the box is worked out once a block.
  const double per_pixel =
      rates.pixel_instructions + (loader.keeps_indices && loader.pixel_rounds == 1 ? 0 : rates.unravel_instructions);
  return {.instructions =
              rounds * real(loader.pixels) * (per_pixel + real(loader.chunks) * per_chunk) + rates.box_instructions,
          .special_functions = chunks * elements * input.special_functions / 32,
          .shared = (chunks / 8 + chunks * loads / 32 * (vectors ? 4 : 1.5)) *
                    (loader.copies ? rates.copy_shared_weight : rates.loader_shared_weight),
          .l2 = bytes * rates.l2_input_byte + rows * rates.l2_row,
          .lines = (bytes / 128 + rows * (last ? 0.5 : 1)) * (loader.copies ? rates.copied_line_weight : 1),
          .latency = (loader.copies ? 1 : rounds) * (input.branches ? real(loader.pixels * loader.chunks) * loads : 1) *
                     latency,
          .first_latency = loader.copies ? 0 : latency};
}

/// L1 has what shared memory leaves, which grows in steps of 32 KiB.
double l1_lines(const Target& target, Int shared_bytes) {
  constexpr Int kStep = Int{32} * 1024, kLeast = Int{28} * 1024;
  return real(kLeast + (target.shared_bytes_per_block - shared_bytes) / kStep * kStep) / 128;
}

}  // namespace

Cycles pipeline_cycles(const Site& site, const Schedule& schedule, const EpilogueCost& epilogue, const Rates& rates) {
  const Knobs& knobs = schedule.knobs;
  const Pipeline& pipeline = *schedule.pipeline;
  const TileMap& map = schedule.region.map;
  const ProductCost products = product_cost(site, schedule, rates);
  const BoxCost box = box_cost(site, schedule, rates);
  const double steps = real(map.size(Level::Step)), warps = real(map.size(Level::Warp));
  const double turns = steps * real(ceil_div(schedule.tiles, schedule.blocks));

  // From here on, for one turn.
  const double values = real(map.size(Level::Register));
  const double spilled =
      std::max(0.0, values + epilogue.registers + rates.spare_registers - real(schedule.register_limit));
  const double instructions =
      epilogue.instructions + spilled * rates.spill_instructions + rates.step_instructions + values / 2;
  const double finishing =
      std::max({instructions * rates.instruction, epilogue.special_functions * rates.special_function,
                epilogue.shared_cycles * rates.shared_access}) *
          std::max(1.0, warps / 6) +
      epilogue.stalls + std::min(spilled, epilogue.operand_words) * rates.spilled_operand;

  const double boxes = site.follows ? 0 : knobs.hold != 0 ? 1 / steps : products.stages;
  const double working = box.instructions * rates.loader_instruction, filling = box.latency + working;
  const bool awaits_loads = !pipeline.loader.copies && knobs.tensor_copies == 0;
  const double in_use = knobs.hold != 0 ? steps * (products.alone + finishing) - finishing
                                        : products.alone / products.stages * rates.held_stages;
  const double round_trip = (filling - box.first_latency) * rates.starved_weight + in_use;
  const double weights_trip =
      knobs.resident != 0 ? 0 : products.stages * rates.weights_latency + products.tensor * rates.held_stages;
  const double read_bytes = site.follows ? 0 : site.conv_input(knobs).bytes;
  return {
      .tensor = turns * std::max(products.tensor, weights_trip / knobs.weight_slots),
      .shared = turns * (products.shared + boxes * box.shared + products.weight_bytes / 128 +
                         warps * (epilogue.shared_cycles + spilled * rates.spill_instructions) * rates.shared_weight),
      .issue = turns * rates.issue_weight / kSchedulers *
               (warps * (instructions + products.instructions) +
                boxes * box.instructions * real(pipeline.loader.crew_warps) * rates.loader_issue_weight),
      .special =
          turns * 2 * rates.special_weight * (warps * epilogue.special_functions + boxes * box.special_functions),
      .l2 = turns * (boxes * box.l2 + products.weight_bytes * rates.l2_weight_byte + warps * epilogue.l2_cycles),
      .dram = dram_cycles(site.target, read_bytes * rates.dram_read_weight + epilogue.dram_bytes),
      .chain = turns * rates.chain_weight * (products.alone + finishing) / std::min<double>(knobs.teams, turns / steps),
      .loader = turns * boxes *
                std::max({(awaits_loads ? filling : working) / knobs.crews, round_trip / knobs.box_slots, box.engine}),
      .lines = turns * boxes * box.lines * rates.l1_line / l1_lines(site.target, schedule.shared_bytes),
      .startup = rates.startup + filling + finishing + (knobs.resident != 0 ? real(pipeline.weight_bytes) / 30 : 0)};
}

}  // namespace convfuse
