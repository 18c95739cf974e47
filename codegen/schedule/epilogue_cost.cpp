#include "codegen/schedule/epilogue_cost.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "codegen/schedule/follower.hpp"

namespace convfuse {
namespace {

constexpr double kL2Bytes = 25e6;

struct ReducerCost {
  double element, element_special, fold, merge, words;
};

ReducerCost cost_of(Reducer reducer) {
  if (reducer == Reducer::Moments) return {3, 0, 7, 10, 3};
  if (reducer == Reducer::ExpSum) return {6, 1, 3, 14, 2};
  return reducer == Reducer::Sum ? ReducerCost{1, 0, 0, 1, 1} : ReducerCost{2, 0, 0, 2, 1};
}

class Counter {
 public:
  Counter(const Site& site, const Schedule& schedule, const Rates& rates)
      : rates_(rates),
        site_(site),
        region_(schedule.region),
        map_(region_.map),
        rounds_(region_.sinks.size() == 1 ? real(count_of(schedule.stores[0].rounds)) : 1) {}

  EpilogueCost cost;

  void add_map(const Placed& node) {
    const Member& member = *site_.member(node.id);
    const OpInfo& op = info(site_.graph[node.id].as<Map>()->op);
    const Access& other = member.other_operands;
    const double values = per_step(node, registers(node));
    double channels = 1;
    for (const Digit& digit : map_.digits)
      if (digit.level == Level::Register && digit.axis == C && digit.survives(node.block))
        channels *= real(digit.count);
    cost.instructions += values * (op.instructions + other.instructions + other.loads) * rates_.map_weight +
                         per_step(node, channels) * member.small_operands / 2;
    cost.special_functions += values * (op.special_functions + other.special_functions);
    cost.shared_cycles += per_step(node, channels) * member.small_operands / 2;
    if (other.loads == 0) return;
    const double bytes = values * 32 * other.loads * real(size_of(other.element));
    cost.l2_cycles += bytes * rates_.l2_input_byte;
    cost.operand_words += bytes / 128 / rounds_;
    cost.registers += bytes / 128 / rounds_ * rates_.operand_registers;
    cost.shared_cycles += bytes / 32;
    cost.stalls += std::ceil(bytes / 4096) * rates_.operand_latency;
    cost.dram_bytes += other.bytes * rates_.dram_read_weight;
  }

  void add_reduce(const Placed& node) {
    const Placed& from = *region_.find(site_.graph[node.id].operands[0]);
    const ReducerCost reducer = cost_of(site_.graph[node.id].as<Reduce>()->reducer);
    const double states = registers(node), masks = masked(node, from) ? 0.7 : 0;
    const bool carried = node.late && !from.late;
    cost.instructions +=
        rates_.reduce_weight * per_step(from, (registers(from) - states) * (reducer.element + masks) +
                                                  states * (reducer.fold + (carried ? reducer.merge : 0)));
    cost.special_functions +=
        per_step(from, registers(from) * reducer.element_special + (reducer.words > 1 ? 2 * states : 0));
    cost.registers += states * reducer.words * (carried ? 1 : rates_.state_registers);

    const auto merged = [&](Level level) { return map_.size(level, from.block) / map_.size(level, node.block); };
    const double warps = real(merged(Level::Warp));
    double shuffles = 0, selects = 0, left = states;
    for (Int lanes = merged(Level::Lane); lanes > 1; lanes /= 2) {
      if (warps > 1 && std::fmod(left, 2) == 0) selects += std::exchange(left, left / 2);
      shuffles += left;
    }
    cost.instructions += per_step(node, shuffles * (reducer.words + reducer.merge) + selects * reducer.words);
    cost.shared_cycles += per_step(node, shuffles * reducer.words * 1.5);
    if (warps == 1) return;
    const double merges = std::ceil(states / real(merged(Level::Lane)) / warps) * warps;
    const double accesses = left + merges + std::ceil(states * reducer.words / 4);
    cost.instructions += per_step(node, accesses + merges * reducer.merge);
    cost.shared_cycles += per_step(node, accesses * 2);
    cost.stalls += per_step(node, 3 * rates_.barrier);
  }

  void add_store(const Sink& sink, const StorePlan& plan) {
    const Placed& node = *region_.find(sink.id);
    const double size = real(size_of(sink.to.element)), stores = registers(node) / real(count_of(plan.vector));
    const double bytes = registers(node) * size * real(map_.size(Level::Lane, node.block)),
                 piece = real(plan.contiguous_bytes);
    double instructions = size == 2 ? registers(node) / 2 : 0, shared = 0;
    if (plan.mode == kFromRegisters) {
      instructions += stores * 2.5;
      shared = bytes / std::min(piece, 128.0) * 1.5;
    } else {
      const double rounds = real(count_of(plan.rounds));
      const double runs = rounds * real(count_of(plan.runs)) / (plan.team_wide ? real(map_.size(Level::Warp)) : 1);
      const double passes = std::max(runs * std::min(piece / 512, 1.0), rounds);
      instructions += stores * (plan.aligned ? 1.2 : 1.6);
      instructions += plan.mode == kBulkRuns ? runs * 14 + rounds * (plan.aligned ? 25 : 70)
                                             : bytes / 512 * 4 + passes * (plan.aligned ? 10 : 28);
      shared = std::max(bytes / 128, stores) + bytes / 128 * (plan.mode == kBulkRuns ? 1 : 2.2);
      cost.stalls +=
          per_step(node, rounds * (plan.team_wide ? 2 * rates_.barrier : 30) +
                             (plan.mode == kBulkRuns ? (rounds - 1) * rates_.bulk_round + runs * rates_.bulk_run
                                                     : passes * rates_.copied_pass));
    }
    cost.instructions += per_step(node, instructions) * rates_.store_weight;
    cost.shared_cycles += per_step(node, shared);
    cost.l2_cycles += per_step(node, bytes * rates_.l2_output_byte + bytes / piece * rates_.l2_piece);

    // L2 joins the ragged pieces of a result that it can hold.
    const double total = real(volume(node.shape)) * size, evicted = total / (total + kL2Bytes);
    const double ragged = rates_.ragged_piece_bytes * (plan.mode == kFromRegisters ? rates_.ragged_direct_weight : 1);
    const double extra = plan.sector_aligned ? rates_.aligned_piece_bytes : ragged * piece / (piece + 64);
    cost.dram_bytes += total * (rates_.dram_write_weight + evicted * extra / piece);
  }

  void add_gather(const GatherPlan& plan, const StorePlan& layout) {
    const Node& pool = site_.graph[site_.pool->window];
    double taps = 1;
    for (const WindowAxis& axis : pool.as<Window>()->axes) taps *= real(axis.size);
    const double values = real(map_.size(Level::Register)), size = real(size_of(plan.element));
    const double outputs = real(volume(plan.outputs)) / real(map_.size(Level::Warp) * 32);
    const double stored = real(size_of(site_.pool->to.element));
    cost.instructions +=
        values * 2 / real(count_of(layout.vector)) + outputs * (taps * 3 + 8 + (40 + taps * 2) / real(plan.vector));
    cost.shared_cycles += (values + outputs * taps) * size / 4;
    cost.stalls += 2 * rates_.barrier;
    cost.l2_cycles += outputs * 32 * stored * rates_.l2_output_byte;
    cost.dram_bytes += real(volume(pool.shape)) * stored * (plan.vector > 1 ? 1 : 2);
  }

  void add_hand_over(const Schedule& schedule) {
    const double values = real(map_.size(Level::Register)), stores = values / real(count_of(schedule.stores[0].vector));
    const double size = real(size_of(element_of(site_.graph.signature.dtype)));
    cost.instructions += values * size / 4 + stores;
    cost.shared_cycles += std::max(values * size / 4, stores);
    cost.stalls += 2 * rates_.barrier;
    cost.registers += real(carried_sums(schedule));
  }

 private:
  double registers(const Placed& node) const { return real(map_.size(Level::Register, node.block)); }
  double per_step(const Placed& node, double amount) const {
    return node.late ? amount / real(map_.size(Level::Step)) : amount;
  }

  static bool masked(const Placed& node, const Placed& from) {
    return std::ranges::any_of(kAxes,
                               [&](Axis a) { return node.shape[a] * (node.block[a] / from.block[a]) > from.shape[a]; });
  }

  const Rates& rates_;
  const Site& site_;
  const Region& region_;
  const TileMap& map_;
  double rounds_;  // in which operands are loaded
};

}  // namespace

EpilogueCost epilogue_cost(const Site& site, const Schedule& schedule, const Rates& rates) {
  Counter counter(site, schedule, rates);
  for (const Placed& node : schedule.region.nodes) {
    if (!node.needed || site.member(node.id)->seed) continue;
    if (site.graph[node.id].is<Map>())
      counter.add_map(node);
    else
      counter.add_reduce(node);
  }
  if (schedule.gather)
    counter.add_gather(*schedule.gather, schedule.stores.front());
  else if (schedule.follower)
    counter.add_hand_over(schedule);
  else
    for (std::size_t i = 0; i < schedule.stores.size(); ++i)
      counter.add_store(schedule.region.sinks[i], schedule.stores[i]);
  return counter.cost;
}

}  // namespace convfuse
