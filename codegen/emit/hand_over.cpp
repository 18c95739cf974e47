#include "codegen/emit/conv_parts.hpp"
#include "codegen/emit/store.hpp"

namespace convfuse {

void emit_hand_over(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at) {
  Code& code = kernel.code;
  const Site &site = kernel.site, &follower = *site.follower;
  const TileMap& map = schedule.region.map;
  const TensorTiles& tiles = schedule.follower->pipeline->tiles;
  const StorePlan& plan = schedule.stores.front();
  const Int width = count_of(plan.vector);

  code.line("// Hand the tile over to {}.", follower.graph[follower.root].label);
  code.line("auto* const box = carried.following.empty_box<{}>(team);",
            operand_type(follower, schedule.follower->knobs));
  {
    const Position vector = thread_position(map).with(plan.vectors, "v");
    const auto vectors = code.loop("v", count_of(plan.vectors));
    code.line("float values[{}];", width);
    {
      const auto elements = code.loop("j", width);
      const Position element = vector.with(plan.vector, "j");
      const std::string value = value_at(element), exists = coordinate(site, map, element, C).within(site.domain[C]);
      code.line("values[j] = {};", exists.empty() ? value : fmt::format("{} ? {} : 0.0F", exists, value));
    }
    const Position in_step = vector.without(map.kept(Level::Step));
    const Coord channel = in_step.along(C).named(code, C);
    Coord place = channel / tiles.chunk_elements * tiles.chunk_stride;
    for (const Axis axis : {N, D, H, W}) place = place + in_step.along(axis) * tiles.box[axis].stride;
    place = place * tiles.chunk_elements + channel % tiles.chunk_elements;
    code.line("stash<{}>({}, values);", width, plus(plus("box", grouped(place.base)), grouped(place.offset)));
  }
  code.line("carried.following.take_box(follower, tile, step, team, warp);");
}

}  // namespace convfuse
