#include "codegen/emit/conv_parts.hpp"
#include "codegen/emit/store.hpp"

namespace convfuse {

void emit_hand_over(KernelWriter& kernel, const Schedule& schedule, const ValueAt& value_at) {
  Code& code = kernel.code;
  const Site &site = kernel.site, &follower = *site.follower;
  const TileMap& map = schedule.region.map;
  const TensorTiles& tiles = schedule.follower->pipeline->tiles;

  const auto value_or_zero = [&](const Position& element) {
    const std::string value = value_at(element), exists = coordinate(site, map, element, C).within(site.domain[C]);
    return exists.empty() ? value : fmt::format("{} ? {} : 0.0F", exists, value);
  };
  const auto place_in_box = [&](const Position& vector) {
    const Position in_step = vector.without(map.kept(Level::Step));
    const Coord channel = in_step.along(C).named(code, C);
    Coord place = channel / tiles.chunk_elements * tiles.chunk_stride;
    for (const Axis axis : {N, D, H, W}) place = place + in_step.along(axis) * tiles.box[axis].stride;
    return place * tiles.chunk_elements + channel % tiles.chunk_elements;
  };

  code.line("// Hand the tile over to {}.", follower.graph[follower.root].label);
  code.line("auto* const box = carried.following.empty_box<{}>(team);",
            operand_type(follower, schedule.follower->knobs));
  emit_stash(code, schedule, "box", value_or_zero, place_in_box);
  code.line("carried.following.take_box(follower, tile, step, team, warp);");
}

}  // namespace convfuse
