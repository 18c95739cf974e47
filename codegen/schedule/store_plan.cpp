#include "codegen/schedule/store_plan.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace convfuse {
namespace {

class StorePlanner {
 public:
  StorePlanner(const TileMap& map, const Placed& node, const Destination& to)
      : map_(map), node_(node), to_(to), size_(size_of(to.element)), order_(axes_by_stride(node_.shape, to_.strides)) {
    for (const Digit& digit : map_.digits)
      if (digit.survives(node_.block)) digits_.push_back(digit);
  }

  StorePlan plan(const Knobs& knobs) {
    find_vector();
    const bool worth_runs = is_number(to_.element) && to_.strides[order_[0]] == 1 && volume(node_.block) <= 16 &&
                            map_.size(Level::Warp, node_.block) == map_.size(Level::Warp);
    if (worth_runs) plan_.mode = static_cast<StoreMode>(knobs.store);
    plan_.team_wide = plan_.mode != kFromRegisters && knobs.team_store != 0;
    if (plan_.mode != kFromRegisters) find_rounds(knobs.store_rounds);
    for (const Digit& digit : digits_)
      if (digit.level == Level::Register && !in_vector(digit) && !in_rounds(digit)) plan_.vectors.push_back(digit);
    find_run();
    if (plan_.mode != kFromRegisters) lay_out_runs();
    for (Digits* digits : {&plan_.vector, &plan_.vectors, &plan_.rounds, &plan_.runs}) *digits = renumbered(*digits);
    return plan_;
  }

 private:
  const Digit* digit_at(Axis axis, Int stride) const {
    for (const Digit& digit : digits_)
      if (digit.axis == axis && digit.stride == stride) return &digit;
    return nullptr;
  }

  bool in_vector(const Digit& digit) const { return holds(plan_.vector, digit); }
  bool in_rounds(const Digit& digit) const { return holds(plan_.rounds, digit); }

  void find_vector() {
    const Axis fast = order_[0];
    if (!is_number(to_.element) || to_.strides[fast] != 1) return;
    for (Int width = 1; width * size_ < 16 && node_.shape[fast] % (width * 2) == 0; width *= 2) {
      const Int stride = width * node_.block[fast];
      const Digit* next = digit_at(fast, stride);
      if (!next || next->level != Level::Register || !split_at(digits_, fast, stride * 2)) break;
      plan_.vector.push_back(*digit_at(fast, stride));
    }
  }

  /// Takes register digits from the slow end of memory, where they shorten runs least.
  void find_rounds(Int wanted) {
    for (const Axis axis : std::views::reverse(order_)) {
      Digits along;
      for (const Digit& digit : digits_)
        if (digit.axis == axis && digit.level == Level::Register && !in_vector(digit)) along.push_back(digit);
      std::ranges::sort(along, std::greater(), &Digit::stride);
      for (const Digit& digit : along) {
        Int taken = std::min(wanted, digit.count);
        while (digit.count % taken != 0) ++taken;
        if (taken == 1) return;
        const Int stride = digit.stride * (digit.count / taken);
        split_at(digits_, axis, stride);
        plan_.rounds.push_back(*digit_at(axis, stride));
        wanted = ceil_div(wanted, taken);
      }
    }
  }

  /// Whether one store instruction, or one round of runs, covers all values of the digit.
  bool is_gathered(const Digit& digit) const {
    if (plan_.mode == kFromRegisters) return digit.level == Level::Lane || in_vector(digit);
    return digit.level == Level::Lane || (digit.level == Level::Register && !in_rounds(digit)) ||
           (digit.level == Level::Warp && plan_.team_wide);
  }

  void find_run() {
    for (const Axis axis : order_) {
      if (node_.shape[axis] == 1 && axis != order_[0]) break;
      Int reach = node_.block[axis];
      for (const Digit* next = nullptr; (next = digit_at(axis, reach)) && is_gathered(*next); reach *= next->count)
        plan_.along_run.push_back(*next);
      plan_.run_axis = axis;
      plan_.run_span = reach / node_.block[axis];
      if (reach < map_.extent[axis] || plan_.run_span < node_.shape[axis]) break;
    }
    const Int stride = std::max<Int>(to_.strides[plan_.run_axis], 1);
    plan_.longest = plan_.run_span * stride;
    plan_.contiguous_bytes = std::min(plan_.run_span, node_.shape[plan_.run_axis]) * stride * size_;
    const Int alignment = std::gcd(plan_.run_span, node_.shape[plan_.run_axis]) * stride * size_;
    plan_.aligned = alignment % 16 == 0;
    plan_.sector_aligned = alignment % 32 == 0;
  }

  void lay_out_runs() {
    for (const Level level : {Level::Lane, Level::Register, Level::Warp})
      for (const Digit& digit : digits_)
        if (digit.level == level && is_gathered(digit) && !holds(plan_.along_run, digit)) plan_.runs.push_back(digit);

    const Int vector = 16 / size_, least = round_up(plan_.longest + (plan_.aligned ? 0 : vector - 1), vector);
    plan_.pitch = least;
    for (Int pitch = least, fewest = 33; pitch < least + 8 * vector && fewest > 1; pitch += vector) {
      if (const Int ways = bank_conflicts(pitch); ways < fewest) {
        fewest = ways;
        plan_.pitch = pitch;
      }
    }
    plan_.shared_bytes = count_of(plan_.runs) * plan_.pitch * size_ * (plan_.team_wide ? 1 : map_.size(Level::Warp));
  }

  /// Among the lanes whose vectors shared memory takes in one cycle.
  Int bank_conflicts(Int pitch) const {
    const Int width = std::max<Int>(count_of(plan_.vector) * size_, 4);
    std::array<Int, 32> hits{};
    for (Int lane = 0; lane < 128 / width; ++lane) {
      Int place = 0, skew = 0, run_radix = 1;
      for (const Digit& digit : digits_) {
        if (digit.level != Level::Lane) continue;
        const Int value = lane / digit.radix % digit.count;
        const Int offset = value * digit.stride / node_.block[digit.axis] * to_.strides[digit.axis];
        if (holds(plan_.along_run, digit)) {
          place += offset;
        } else {
          place += value * run_radix * pitch;
          skew += offset;
          run_radix *= digit.count;
        }
      }
      ++hits.at(static_cast<std::size_t>((place + skew % (16 / size_)) * size_ / width % (128 / width)));
    }
    return *std::ranges::max_element(hits);
  }

  const TileMap& map_;
  const Placed& node_;
  const Destination& to_;
  Int size_;
  PerAxis<Axis> order_;
  Digits digits_;
  StorePlan plan_;
};

}  // namespace

StorePlan plan_store(const TileMap& map, const Placed& node, const Destination& to, const Knobs& knobs) {
  return StorePlanner(map, node, to).plan(knobs);
}

MergeScratch merge_scratch(const Site& site, const Region& region) {
  const TileMap& map = region.map;
  MergeScratch scratch;
  for (const Placed& node : region.nodes) {
    const auto* reduce = site.graph[node.id].as<Reduce>();
    if (!reduce || !node.needed) continue;
    const Dims& before = region.find(site.graph[node.id].operands[0])->block;
    const auto merged = [&](Level level) { return map.size(level, before) / map.size(level, node.block); };
    if (merged(Level::Warp) == 1) continue;
    const Int states = map.size(Level::Register, node.block) * map.size(Level::Warp) * 32 / merged(Level::Lane);
    const Int bytes = states * size_of(state_of(reduce->reducer));
    scratch.parts = std::max(scratch.parts, round_up(bytes, 16));
    scratch.results = std::max(scratch.results, round_up(bytes / merged(Level::Warp), 16));
  }
  return scratch;
}

}  // namespace convfuse
