#include "codegen/schedule/schedule.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

#include "codegen/schedule/follower.hpp"
#include "codegen/schedule/redo.hpp"
#include "codegen/schedule/thread_tiles.hpp"

namespace convfuse {
namespace {

constexpr Int kBarrierBytes = 384;
constexpr Int kSampleBytes = 32 * kMagnitudesBytes;  // the guard of half operands borrows the boxes at the start
constexpr Int kMostTableBytes = Int{16} * 1024;
constexpr Int kMostOwnPackedBytes = Int{24} * 1024;
constexpr Int kMostProductsInStage = 160, kMostProducts = 2048;
constexpr Int kSpareRegisters = 28;  // beside accumulators and operands; with fewer, ptxas spills or fails

Int register_limit(Int threads) { return std::min<Int>(512 / ceil_div(threads, 128) / 8 * 8, 255); }

/// The largest ready nodes below `id` that vary with the channel alone.
void find_tables(const Site& site, NodeId id, std::vector<NodeId>& seen, std::vector<NodeId>& tables) {
  if (std::ranges::contains(seen, id)) return;
  seen.push_back(id);
  const Node& node = site.graph[id];
  if (volume(node.shape) == node.shape[C] && node.shape[C] > 1) {
    const auto* source = node.as<Source>();
    if (!source || is_number((*site.buffers)[source->tensor].element)) tables.push_back(id);
  } else if (node.is<Map>() || node.is<View>()) {
    for (const NodeId operand : node.operands) find_tables(site, operand, seen, tables);
  }
}

std::vector<NodeId> tables_for(const Site& site, const Schedule& schedule) {
  std::vector<NodeId> seen, tables;
  for (const Placed& node : schedule.region.nodes)
    if (node.needed && node.id != site.root)
      for (const NodeId operand : site.graph[node.id].operands)
        if (site.ready[operand]) find_tables(site, operand, seen, tables);
  for (NodeId id = schedule.gather ? site.pool->window : 0; schedule.gather && id != site.pool->result;) {
    id = site.users[id][0];
    for (const NodeId operand : site.graph[id].operands)
      if (site.ready[operand]) find_tables(site, operand, seen, tables);
  }
  if (const NodeId input = site.graph[site.root].operands[0]; !site.conv_input(schedule.knobs).addressable)
    find_tables(site, input, seen, tables);
  Int bytes = 0;
  std::erase_if(tables, [&](NodeId id) { return (bytes += table_bytes(site.graph[id].shape[C])) > kMostTableBytes; });
  return tables;
}

/// What divides every channel at which the parts of a concatenated input meet, or 0 if there are none.
Int grain_of_parts(const Site& site) {
  const Node& input = site.graph[site.graph[site.root].operands[0]];
  if (!input.is<Concat>() || input.as<Concat>()->axis != C || site.form->groups > 1) return 0;
  Int grain = 0;
  for (const NodeId part : input.operands | std::views::take(input.operands.size() - 1))
    grain = std::gcd(grain, site.graph[part].shape[C]);
  return grain;
}

LoaderPlan plan_loader(const Site& site, const Knobs& knobs, const TensorTiles& tiles, Int registers) {
  if (knobs.tensor_copies != 0 || site.follows) return {};
  const Access input = site.conv_input(knobs);
  const bool vectors = input.strides[C] == 1 && site.form->inputs_per_group % tiles.chunk_elements == 0;
  LoaderPlan plan{.copies = vectors && input.in_chunks && size_of(input.element) == 2,
                  .crew_warps = (knobs.producers - (knobs.resident != 0 ? 0 : 1)) / knobs.crews};
  if (plan.crew_warps == 0) return plan;
  const Int pixels = ceil_div(tiles.loaded_pixels() * tiles.chunk_lanes, plan.crew_warps * 32);
  const Int chunks = tiles.box_chunks / tiles.chunk_lanes;
  const Int per_chunk = vectors && size_of(input.element) == 2 ? 4 : tiles.chunk_elements;
  const Int room = std::clamp<Int>(plan.copies ? (registers - 32) / 5 : (registers - 36) * 3 / 4 / per_chunk, 1, 26);

  // A thread's chunks of one round must lie in one part.
  const Int grain = knobs.stage_input == 0 ? grain_of_parts(site) : 0;
  plan.by_parts = grain > 0 && grain % tiles.chunk_elements == 0;
  const auto straddles = [&] {
    return plan.by_parts && grain % (plan.chunks * tiles.chunk_lanes * tiles.chunk_elements) != 0;
  };
  plan.chunks = std::min(chunks, room);
  while (plan.chunks > 1 && (chunks % plan.chunks != 0 || straddles())) --plan.chunks;
  plan.chunk_rounds = chunks / plan.chunks;
  plan.pixel_rounds = ceil_div(pixels, plan.copies ? room : room / plan.chunks);
  plan.pixels = ceil_div(pixels, plan.pixel_rounds);
  plan.keeps_indices = plan.pixels * ((plan.copies ? 0 : plan.chunks * per_chunk) + 5) + 32 <= registers;
  return plan;
}

/// A fragment of 16 rows takes 4 registers. Sharing keeps the weights and the pixels of a whole column of taps.
void plan_fragments(const Site& site, Schedule& schedule) {
  const Knobs& knobs = schedule.knobs;
  Pipeline& pipeline = *schedule.pipeline;
  const TensorTiles& tiles = pipeline.tiles;
  const AxisForm& h = site.form->axes[H];
  const Int rows = tiles.box[H].looped ? 1 : tiles.register_phases[H] > 1 ? h.total_taps() : h.most_taps();
  const Int products = rows * tiles.register_phases[W] * tiles.register_phases[D];
  const Int weights = knobs.channels / knobs.channel_warps / 4;
  const Int shared = products * weights + 4 * (rows * h.spacing + 1);
  pipeline.shares_pixels =
      products > 1 && schedule.region.map.size(Level::Register) + shared + kSpareRegisters <= schedule.register_limit;
  pipeline.fragment_registers = pipeline.shares_pixels ? shared : weights + 8;
}

bool fits_registers(const Schedule& schedule) {
  const Int sums = schedule.region.map.size(Level::Register) + carried_sums(schedule);
  return sums + schedule.pipeline->fragment_registers + kSpareRegisters <= schedule.register_limit;
}

bool plan_threads(const Site& site, Schedule& schedule) {
  const Knobs& knobs = schedule.knobs;
  Pipeline& pipeline = *schedule.pipeline;
  const TileMap& map = schedule.region.map;
  const Int consumers = map.size(Level::Warp) * 32 * knobs.teams, producers = Int{knobs.producers} * 32;
  schedule.threads = consumers + producers;
  if (schedule.threads > 1024 || knobs.producers % 4 != 0) return false;
  schedule.register_limit = register_limit(schedule.threads);
  Int producer_registers = schedule.register_limit;
  if (knobs.producer_registers != 0) {
    producer_registers = knobs.producer_registers;
    const Int freed = (schedule.register_limit - producer_registers) * producers;
    pipeline.consumer_registers = std::min<Int>(schedule.register_limit + freed / consumers / 8 * 8, 240);
    const bool helps = pipeline.consumer_registers > schedule.register_limit && producer_registers >= 40;
    if (!site.target.has_wgmma() || !helps || consumers % 128 != 0 || producer_registers % 8 != 0) return false;
    schedule.register_limit = pipeline.consumer_registers;
  }
  pipeline.loader = plan_loader(site, knobs, pipeline.tiles, producer_registers);
  if (knobs.loop == kMma) plan_fragments(site, schedule);

  // Resident weights tie a block to its channels, which are the fastest part of a tile's number.
  const Int multiple = knobs.resident != 0 ? map.tiles(site.domain)[C] : 1;
  schedule.blocks = std::min<Int>(schedule.tiles, site.target.multiprocessors / multiple * multiple);
  return schedule.blocks > 0 && pipeline.loader.crew_warps > 0 && fits_registers(schedule) &&
         pipeline.tiles.columns / 2 + kSpareRegisters <= register_limit(schedule.threads);
}

/// A slot that is refilled too early, or waited for too long, hangs the kernel.
bool rings_are_safe(const Knobs& knobs) {
  const int least = knobs.hold == 0 ? 2 : knobs.resident != 0 ? 1 : knobs.teams;
  return knobs.box_slots >= least && knobs.box_slots % knobs.crews == 0;
}

bool plan_shared_memory(const Site& site, Schedule& schedule, Int first_byte) {
  const Knobs& knobs = schedule.knobs;
  Pipeline& pipeline = *schedule.pipeline;
  const TensorTiles& tiles = pipeline.tiles;
  Int largest = 0;
  bool pads = false;
  for (Int phase = 0; phase < volume(tiles.step_phases); ++phase) {
    const StageSize stage = stage_size(*site.form, tiles, knobs, phase);
    pipeline.products += stage.products * volume(looped_taps(*site.form, tiles, phase));
    largest = std::max(largest, stage.products);
    pads |= stage.pads;
  }
  if (largest > kMostProductsInStage || pipeline.products > kMostProducts) return false;
  pipeline.packed_chunks = pipeline.products * tiles.slices * 2 * knobs.channels * knobs.channel_steps;
  pipeline.weight_bytes = knobs.resident != 0 ? pipeline.packed_chunks * 16 : largest * knobs.channels * 32;
  pipeline.packs_own = knobs.resident != 0 && pipeline.weight_bytes <= kMostOwnPackedBytes;
  pipeline.awaits_weights =
      knobs.resident != 0 && !pipeline.packs_own && site.target.has_bulk_copies() && !site.follows;
  pipeline.tables = tables_for(site, schedule);

  Int end = round_up(first_byte, 128);
  const auto take = [&](Int bytes) { return std::exchange(end, round_up(end + bytes, 128)); };
  Int tables = 0;
  for (const NodeId id : pipeline.tables) tables += table_bytes(site.graph[id].shape[C]);
  pipeline.tables_at = take(tables);
  pipeline.weights_at = take(pipeline.weight_bytes * (knobs.resident != 0 ? 1 : knobs.weight_slots));
  end = round_up(end, tiles.alignment());
  pipeline.boxes_at = take(std::max(tiles.box_bytes() * knobs.box_slots, kSampleBytes));
  if (pads && knobs.loop == kWgmma) pipeline.zero_bytes = ((tiles.sheet_groups - 1) * tiles.group_stride + 8) * 16;
  pipeline.zeros_at = take(pipeline.zero_bytes);
  schedule.scratch_at = end;
  return true;
}

bool plan_stores(const Site& site, Schedule& schedule) {
  const Knobs& knobs = schedule.knobs;
  const Region& region = schedule.region;
  schedule.scratch_bytes = merge_scratch(site, region).bytes();
  // A tile goes to shared memory as any sink would go to global memory.
  const Placed tile{.shape = region.map.extent};
  if (knobs.follower != 0) {
    const Destination box{.element = element_of(site.graph.signature.dtype),
                          .strides = dense_strides(tile.shape, Layout::ChannelsLast)};
    schedule.stores = {plan_store(region.map, tile, box, Knobs{})};
    return true;
  }
  if (const auto& gather = schedule.gather) {
    schedule.stores = {plan_store(region.map, tile, {.element = gather->element, .strides = gather->strides}, Knobs{})};
    schedule.scratch_bytes += gather->shared_bytes;
  } else {
    for (const Sink& sink : region.sinks) {
      schedule.stores.push_back(plan_store(region.map, *region.find(sink.id), sink.to, knobs));
      schedule.scratch_bytes += schedule.stores.back().shared_bytes;
    }
  }
  return std::ranges::any_of(schedule.stores, [](const StorePlan& plan) { return plan.mode != kFromRegisters; }) ||
         (knobs.store == kFromRegisters && knobs.team_store == 0 && knobs.store_rounds == 1);
}

bool rounds_as_earlier(const Site& site, const Knobs& knobs) {
  const Knobs& earlier = site.earlier->knobs;
  if (!site.earlier->selects)  // only tensor cores round float32 operands
    return site.graph.signature.dtype != DType::Float32 || (knobs.loop == kDirect) == (earlier.loop == kDirect);
  // With pairs of chunks, wgmma takes the taps in one order whichever of them have stages of their own.
  return knobs.loop == earlier.loop && knobs.chunks == earlier.chunks && knobs.split == earlier.split &&
         (knobs.looped_axes == earlier.looped_axes || (knobs.loop == kWgmma && knobs.chunks % 2 == 0));
}

/// One thread asks for all the boxes.
bool suits_tensor_copies(const Site& site, const Knobs& knobs) {
  const bool readable = knobs.stage_input != 0 ? site.conv_input(knobs).in_chunks : !site.parts.empty();
  return knobs.loop == kWgmma && readable && knobs.half_operands == 0 && knobs.prefetch == 0 && knobs.crews == 1 &&
         knobs.producers == 4 && (site.form->groups == 1 || knobs.stage_input != 0 || site.parts.size() == 1);
}

/// Each part of K streams its own operands, and stores plain sums.
bool suits_split(const Site& site, const Knobs& knobs) {
  return knobs.loop != kDirect && site.domain[C] >= 8 && knobs.hold == 0 && knobs.resident == 0 &&
         knobs.half_operands == 0 && knobs.recompute == 0 && knobs.gather == 0 && knobs.follower == 0 &&
         knobs.store == kFromRegisters;
}

bool suits_site(const Site& site, const Knobs& knobs) {
  if (site.follows) return true;
  if (knobs.split > 1 && !suits_split(site, knobs)) return false;
  if (knobs.half_operands != 0 && (knobs.loop == kDirect || !site.form || !site.allows_half_operands())) return false;
  if (knobs.store == kBulkRuns && (!site.target.has_bulk_copies() || knobs.loop == kDirect)) return false;
  if (site.kind != Site::Kind::Conv) return knobs.loop == kDirect && knobs.recompute == 0 && knobs.stage_input == 0;
  if (site.earlier && !rounds_as_earlier(site, knobs)) return false;
  if (knobs.stage_input != 0 && site.input.in_chunks) return false;
  if (knobs.tensor_copies != 0 && !suits_tensor_copies(site, knobs)) return false;
  if (knobs.loop == kDirect) return knobs.teams == 1;
  if (const Access input = site.conv_input(knobs); knobs.prefetch != 0 && (!input.addressable || input.strides[W] != 1))
    return false;
  return allows_tensor_cores(site.graph, site.root) && (knobs.loop == kMma || site.target.has_wgmma()) &&
         rings_are_safe(knobs);
}

/// Without its follower, and with shared memory from `first_byte` on.
std::optional<Schedule> plan_kernel(const Site& site, const Knobs& knobs, Int first_byte) {
  if (!suits_site(site, knobs)) return std::nullopt;
  Schedule schedule{.knobs = knobs};
  std::optional<TileMap> map;
  if (knobs.loop == kDirect) {
    map = site.kind == Site::Kind::Conv ? direct_tiles(site, knobs) : plain_tiles(site, knobs);
  } else if (auto tiles = tensor_tiles(site, knobs)) {
    if (tiles->box_bytes() * knobs.box_slots > site.target.shared_bytes_per_block) return std::nullopt;
    map = tiles->map;
    schedule.pipeline = Pipeline{.tiles = std::move(*tiles)};
  }
  if (!map || volume(map->tiles(site.domain)) * knobs.split > std::numeric_limits<int>::max() / 2) return std::nullopt;
  std::optional<Region> region = knobs.split > 1 ? split_region(site, std::move(*map), knobs.split)
                                                 : grow_region(site, std::move(*map), knobs.recompute != 0);
  if (!region || (knobs.follower != 0 && !can_lead(site, knobs, *region))) return std::nullopt;
  schedule.region = std::move(*region);
  if (knobs.gather != 0 && (!schedule.pipeline || !(schedule.gather = plan_gather(site, schedule.region))))
    return std::nullopt;

  schedule.tiles = volume(schedule.region.map.tiles(site.domain)) * knobs.split;
  if (schedule.pipeline) {
    if (!plan_threads(site, schedule) || !plan_shared_memory(site, schedule, first_byte)) return std::nullopt;
  } else {
    schedule.blocks = schedule.tiles;
    schedule.threads = schedule.region.map.size(Level::Warp) * 32;
    schedule.register_limit = register_limit(schedule.threads);
  }

  if (!plan_stores(site, schedule)) return std::nullopt;
  schedule.shared_bytes = schedule.scratch_at + schedule.scratch_bytes * knobs.teams;
  if (schedule.shared_bytes > site.target.shared_bytes_per_block) return std::nullopt;
  return schedule;
}

bool plan_follower(const Site& site, Schedule& schedule) {
  const Knobs& knobs = schedule.knobs;
  for (const int pixels_on_m : {knobs.pixels_on_m, 1 - knobs.pixels_on_m}) {
    std::optional<Schedule> follower =
        plan_kernel(*site.follower, follower_knobs(site, knobs, pixels_on_m), schedule.shared_bytes);
    if (!follower) continue;
    schedule.shared_bytes = follower->shared_bytes;
    schedule.follower = std::make_shared<Schedule>(std::move(*follower));
    return fits_registers(schedule);
  }
  return false;
}

}  // namespace

std::optional<Schedule> make_schedule(const Site& site, const Knobs& knobs) {
  std::optional<Schedule> schedule = plan_kernel(site, knobs, kBarrierBytes);
  if (!schedule || (knobs.follower != 0 && !plan_follower(site, *schedule))) return std::nullopt;
  if (knobs.half_operands != 0) {
    // A later pass would mark other tiles, whose sums then come in another order.
    if ((knobs.recompute != 0 && selects(site, schedule->region)) || !redo_schedule(site, *schedule))
      return std::nullopt;
  }
  return schedule;
}

std::string describe(const Site& site, const Schedule& schedule) {
  const Knobs& knobs = schedule.knobs;
  const TileMap& map = schedule.region.map;
  const char* loop = site.kind != Site::Kind::Conv
                         ? "no main loop"
                         : std::array{"direct", "mma", "wgmma"}.at(static_cast<std::size_t>(knobs.loop));
  std::string text = fmt::format("{}; tiles of {} (n, c, d, h, w) in {} step(s), {} values a thread", loop,
                                 fmt::join(map.extent, "x"), map.size(Level::Step), map.size(Level::Register));
  if (schedule.pipeline) {
    text +=
        fmt::format("; {} on M; {} team(s) of {} warps; {} {} box(es); {} weights",
                    knobs.pixels_on_m != 0 ? "pixels" : "channels", knobs.teams, map.size(Level::Warp), knobs.box_slots,
                    knobs.hold != 0 ? "held" : "streamed", knobs.resident != 0 ? "resident" : "streamed");
  }
  if (knobs.tensor_copies != 0) text += "; loads by TMA";
  if (schedule.gather) text += "; tiles overlap";
  if (knobs.split > 1) text += fmt::format("; K in {} parts", knobs.split);
  if (schedule.follower) text += fmt::format("; a 1x1 conv follows, {} channels a step", knobs.follower);
  if (knobs.half_operands != 0) text += "; half operands";
  if (schedule.redoes) text += "; only tiles whose operands were no halves";
  if (knobs.store != kFromRegisters) text += knobs.store == kBulkRuns ? "; stores runs in bulk" : "; stores runs";
  if (knobs.recompute != 0) text += "; the conv is not stored but runs again";
  return text;
}

}  // namespace convfuse
