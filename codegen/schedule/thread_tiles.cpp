#include "codegen/schedule/thread_tiles.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

namespace convfuse {
namespace {

constexpr Int kMostRegisters = 64, kMostUnrolledFmas = 840;

class Builder {
 public:
  explicit Builder(const Dims& domain) : domain_(domain) {}

  TileMap map;

  /// How many of the present tiles cover `goal` along an axis.
  Int left(Axis axis, const Dims& goal) const {
    return goal[axis] == domain_[axis] ? ceil_div(domain_[axis], map.extent[axis])
                                       : goal[axis] / std::gcd(goal[axis], map.extent[axis]);
  }

  /// Adds digits that are powers of two until the level has `size` values, wasting few of them.
  void spread(Level level, Int size, std::span<const Axis> order, const Dims& goal) {
    for (const double waste : {1.2, 2.0}) {
      for (const Axis axis : order) {
        const Int needed = left(axis, goal);
        auto count =
            std::min(size / map.size(level), static_cast<Int>(std::bit_ceil(static_cast<std::uint64_t>(needed))));
        while (static_cast<double>(round_up(needed, count)) > waste * static_cast<double>(needed)) count /= 2;
        map.append(level, axis, count);
      }
    }
  }

  void spread_lanes(std::span<const Axis> order) {
    spread(Level::Lane, 32, order, domain_);
    map.append(Level::Lane, order[0], 32 / map.size(Level::Lane));
  }

  /// Adds digits of any count until the level has up to `size` values, as evenly as they divide the goal.
  void fill(Level level, Int size, std::span<const Axis> order, const Dims& goal) {
    for (const Axis axis : order) {
      const Int needed = left(axis, goal), room = std::max<Int>(size / map.size(level), 1);
      Int count = ceil_div(needed, ceil_div(needed, room));
      while (goal[axis] != domain_[axis] && needed % count != 0) --count;
      map.append(level, axis, count);
    }
  }

 private:
  Dims domain_;
};

/// What a tile should cover: the root's blocks, and a run of the output where its memory order is another.
Dims plain_goal(const Site& site, Axis fast) {
  const auto* reduce = site.graph[site.root].as<Reduce>();
  Dims goal = reduce ? reduce->block : kOnes;
  const Destination& to = site.member(site.root)->destinations.front();
  const Axis other = axes_by_stride(site.graph[site.root].shape, to.strides)[0];
  if (other != fast && goal[other] == 1 && volume(goal) <= 8) goal[other] = (reduce ? 32 : 64) / size_of(to.element);
  for (const Axis axis : kAxes) goal[axis] = std::min(goal[axis], site.domain[axis]);
  return goal;
}

}  // namespace

std::optional<TileMap> plain_tiles(const Site& site, const Knobs& knobs) {
  const PerAxis<Axis> order = axes_by_stride(site.domain, site.input.strides);
  if (site.domain[order[0]] % knobs.vector != 0 || knobs.values < knobs.vector) return std::nullopt;
  // Two loads for one sector would often both miss L1.
  if (knobs.vector * size_of(site.input.element) > 16 && knobs.vector > 1) return std::nullopt;
  if (!std::has_single_bit(static_cast<unsigned>(knobs.warps * knobs.vector))) return std::nullopt;
  const Dims goal = plain_goal(site, order[0]);
  Dims pools = goal;
  for (const Axis axis : kAxes)
    if (goal[axis] == site.domain[axis]) pools[axis] = 1;

  Builder tile(site.domain);
  tile.map.append(Level::Register, order[0], knobs.vector);
  // Lanes and warps come in powers of two, so the odd factors of a pool go first.
  for (const Axis axis : order) {
    const Int odd = pools[axis] >> std::countr_zero(static_cast<std::uint64_t>(pools[axis]));
    tile.map.append(tile.map.size(Level::Register) * odd <= knobs.values ? Level::Register : Level::Step, axis, odd);
  }
  tile.spread_lanes(order);
  tile.fill(Level::Register, knobs.values, order, pools);

  Int rest = tile.map.size(Level::Register);
  for (const Axis axis : kAxes) rest *= tile.left(axis, goal);
  if (rest > knobs.values) tile.spread(Level::Warp, knobs.warps, order, goal);
  tile.fill(Level::Register, knobs.values, order, goal);
  tile.fill(Level::Step, knobs.walk, order, goal);
  if (tile.map.size(Level::Step) < knobs.walk / 2) return std::nullopt;
  tile.fill(Level::Register, knobs.values, order, site.domain);
  tile.spread(Level::Warp, knobs.warps, order, site.domain);
  return tile.map;
}

std::optional<TileMap> direct_tiles(const Site& site, const Knobs& knobs) {
  const ConvForm& form = *site.form;
  if (!std::has_single_bit(static_cast<unsigned>(knobs.warps))) return std::nullopt;
  Builder tile(site.domain);
  for (const Axis axis : {W, H, D})
    tile.map.append(phases_in_registers(knobs, axis) ? Level::Register : Level::Step, axis, form.axes[axis].phases());
  tile.map.append(Level::Register, C, knobs.channels);
  tile.map.append(Level::Register, W, knobs.tile_w);
  tile.map.append(Level::Register, H, knobs.tile_h);
  // The loads for all of a thread's values are in flight together.
  const Int loads = std::clamp<Int>(site.conv_input(knobs).views / 2, 1, 8);
  if (tile.map.size(Level::Register) * loads > kMostRegisters) return std::nullopt;

  // Channels go on lanes only where each lane then reads its own input.
  const bool last =
      site.conv_input(knobs).strides[C] == 1 && site.graph[site.graph[site.root].operands[0]].shape[C] > 1;
  const PerAxis<Axis> order = memory_order(last ? Layout::ChannelsLast : Layout::ChannelsFirst);
  tile.spread_lanes(order);
  tile.spread(Level::Warp, knobs.warps, order, site.domain);
  tile.map.append(Level::Step, walk_axis(form), knobs.walk);
  return tile.map;
}

Dims direct_trips(const ConvForm& form) {
  return {1, form.inputs_per_group, form.axes[D].most_taps(), form.axes[H].most_taps(), form.axes[W].most_taps()};
}

PerAxis<bool> unrolled_trips(const ConvForm& form, const TileMap& map) {
  const Dims counts = direct_trips(form);
  PerAxis<bool> unrolled{};
  Int fmas = map.size(Level::Register);
  for (const Axis axis : {W, H, D, C}) unrolled[axis] = (fmas *= counts[axis]) <= kMostUnrolledFmas;
  return unrolled;
}

Axis walk_axis(const ConvForm& form) { return form.axes[D].sites > 1 ? D : form.axes[H].sites > 1 ? H : W; }

}  // namespace convfuse
