#include "codegen/emit/kernel.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/emit/assembly.hpp"
#include "codegen/emit/conv_parts.hpp"
#include "codegen/emit/epilogue.hpp"

namespace convfuse {
namespace {

constexpr std::string_view kTileEntry = R"(  const Tile tile = Fused::locate(blockIdx.x);
  const int warp = warp_index();
  Fused::Carried carried;
#pragma unroll 1
  for (int step = 0; step < Fused::kSteps; ++step) {{
{step}
  }}
  fused.finish(carried, tile, 0, warp);
)";
constexpr std::string_view kPlainStep = "    fused.epilogue(carried, tile, step, 0, warp);";
constexpr std::string_view kDirectStep = R"(    float acc[Fused::kAccumulators] = {};
    fused.accumulate(acc, tile, step, warp);
    fused.epilogue(acc, carried, tile, step, 0, warp);)";

std::vector<std::string> labels_in(const Site& site, const Schedule& schedule) {
  std::vector<NodeId> sinks;
  for (const Sink& sink : schedule.region.sinks) sinks.push_back(stored_by(site, schedule, sink));
  const PerNode<bool> needed = ancestors(site.graph, sinks);
  std::vector<std::string> labels;
  for (NodeId id = 0; id < site.graph.size(); ++id) {
    const Node& node = site.graph[id];
    if (needed[id] && !node.operands.empty() && !std::ranges::contains(labels, node.label))
      labels.push_back(node.label);
  }
  if (schedule.follower) labels.append_range(labels_in(*site.follower, *schedule.follower));
  return labels;
}

/// Tiles are numbered in memory order, except that a conv's channels come first: those share their input.
void emit_locate(KernelWriter& writer, const Schedule& schedule) {
  const Site& site = writer.site;
  const Dims tiles = schedule.region.map.tiles(site.domain);
  PerAxis<std::string> digits;
  Int radix = 1;
  const bool shares_input = schedule.pipeline || (site.form && site.form->groups == 1);
  for (const Axis axis :
       shares_input ? memory_order(Layout::ChannelsLast) : axes_by_stride(site.domain, site.input.strides)) {
    digits[axis] =
        tiles[axis] == 1 ? "0" : fmt::format("int({})", digit_of("index", schedule.tiles, radix, tiles[axis]));
    radix *= tiles[axis];
  }
  const auto body = writer.code.function("static DEVICE Tile locate(unsigned index)");
  writer.code.line("return {{{}{}}};", fmt::join(digits, ", "),
                   schedule.knobs.split > 1 ? fmt::format(", int(index / {})", radix) : "");
}

void emit_sizes(Code& code, const TileMap& map) {
  code.line("static constexpr int kSteps = {}, kAccumulators = {};", map.size(Level::Step), map.size(Level::Register));
}

/// Its members up to the prologue, and that too.
void start_follower(KernelWriter& writer, const Schedule& schedule, int packed) {
  emit_sizes(writer.code, schedule.region.map);
  emit_follower_constants(writer.code, schedule);
  emit_products(writer, schedule);
  if (packed >= 0) emit_packed_weights(writer, schedule, packed);
  emit_prologue(writer, schedule);
}

/// All that comes before the epilogue. Returns the body of the entry point.
std::string emit_pipeline(KernelWriter& writer, const Schedule& schedule, const ConvBuffers& conv) {
  emit_pipeline_constants(writer.code, writer.site, schedule);
  emit_products(writer, schedule);
  emit_guard(writer, schedule, conv);
  emit_prologue(writer, schedule);
  // The pipeline waits after its prologue in any case. Where there are no bulk copies, no kernel starts early.
  const std::string wait = early_wait(writer);
  if (conv.packed >= 0) emit_packed_weights(writer, schedule, conv.packed);
  emit_loader(writer, schedule);
  const char* tiles = conv.marks < 0 ? "EveryTile" : schedule.redoes ? "MarkedTiles" : "TilesInHalves";
  return fmt::format("{}  Pipeline<Fused, {}>{{fused}}.run();\n", wait, tiles);
}

}  // namespace

Emitted emit_kernel(const Site& site, const Schedule& schedule, const std::string& name, const ConvBuffers& conv) {
  KernelWriter writer(site);
  emit_sizes(writer.code, schedule.region.map);
  if (schedule.follower) {
    writer.follower = std::make_unique<KernelWriter>(*site.follower);
    start_follower(*writer.follower, *schedule.follower, conv.follower_packed);
  }
  std::string entry;
  if (schedule.pipeline)
    entry = emit_pipeline(writer, schedule, conv);
  else if (site.form)
    emit_direct_loop(writer, schedule);
  emit_locate(writer, schedule);
  emit_epilogue(writer, schedule);
  if (schedule.follower) emit_epilogue(*writer.follower, *schedule.follower);
  if (!schedule.pipeline)
    entry = with_wait(writer, fmt::format(kTileEntry, fmt::arg("step", site.form ? kDirectStep : kPlainStep)));
  return assemble(writer,
                  {.name = name,
                   .blocks = static_cast<unsigned>(schedule.blocks),
                   .threads = static_cast<unsigned>(schedule.threads),
                   .shared_bytes = static_cast<unsigned>(schedule.shared_bytes),
                   .site = site.name,
                   .fuses = labels_in(site, schedule),
                   .schedule = describe(site, schedule)},
                  {.runs = schedule.knobs.store != kFromRegisters,
                   .pipeline = schedule.pipeline.has_value(),
                   .half_operands = conv.marks >= 0},
                  entry);
}

}  // namespace convfuse
