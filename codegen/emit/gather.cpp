#include "codegen/emit/store.hpp"

namespace convfuse {
namespace {

void gather_outputs(KernelWriter& kernel, const Schedule& schedule) {
  Code& code = kernel.code;
  const Site& site = kernel.site;
  const GatherPlan& plan = *schedule.gather;
  const TileMap& map = schedule.region.map;
  const Destination& to = schedule.region.sinks.front().to;
  const Dims& shape = site.graph[site.pool->result].shape;

  Dims counts = plan.outputs;
  counts[C] /= plan.vector;
  code.line("#pragma unroll 1");
  const auto loop = code.open(
      fmt::format("for (unsigned i = warp * 32 + lane; i < {}; i += {})", volume(counts), map.size(Level::Warp) * 32));
  Index index;
  InShared tile{.id = site.graph[site.pool->window].operands[0],
                .pointer = "laid_out",
                .element = plan.element,
                .extent = map.extent,
                .strides = plan.strides};
  std::string inside;
  Int radix = 1;
  for (const Axis axis : axes_by_stride(counts, plan.strides)) {
    const Coord nth = Coord::variable(fmt::format("int({})", digit_of("i", volume(counts), radix, counts[axis])),
                                      {0, counts[axis] - 1});
    index[axis] =
        (tile_number(site, map, axis) * plan.outputs[axis] + nth * (axis == C ? plan.vector : 1)).named(code, axis);
    tile.origin[axis] = coordinate(site, map, Position(), axis);
    inside = both(inside, index[axis].within(shape[axis]));
    radix *= counts[axis];
  }
  if (!inside.empty()) code.line("if (!({})) continue;", inside);
  code.line("float out[{}];", plan.vector);
  {
    const auto elements = code.loop("j", plan.vector);
    Index element = index;
    element[C] = index[C] + Coord::unrolled("j", {0, plan.vector - 1});
    element[C].run = plan.vector;
    kernel.in_shared = tile;
    code.line("out[j] = {};", evaluate(kernel, site.pool->result, element));
    kernel.in_shared.reset();
  }
  code.line("store<{}>(true, {}, out);", plan.vector,
            plus(kernel.write(to.buffer), grouped(offset_of(index, shape, to.strides))));
}

}  // namespace

void emit_gather(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at) {
  Code& code = kernel.code;
  code.line("// {}: lay the tile out in shared memory, and gather its windows from there.",
            kernel.site.graph[kernel.site.pool->window].label);
  code.line("auto* const laid_out = {};", scratch(schedule, type_name(schedule.gather->element), 0));
  code.write(sync_team(schedule.region.map));
  emit_stash(code, schedule, "laid_out", value_at, [&](const Position& vector) {
    Coord place;
    for (const Axis axis : kAxes) place = place + vector.along(axis) * schedule.gather->strides[axis];
    return place;
  });
  code.write(sync_team(schedule.region.map));
  gather_outputs(kernel, schedule);
}

}  // namespace convfuse
