#include "codegen/schedule/cost.hpp"

#include <algorithm>
#include <cmath>

namespace convfuse {
namespace {

constexpr double kLaunchMs = 0.002;
constexpr double kRedoMs = 0.012;  // the further kernels of half operands, on ordinary data

double to_ms(const Target& target, double cycles) { return cycles / target.clock_ghz * 1e-6; }

constexpr std::array kResources{&Cycles::tensor, &Cycles::shared, &Cycles::issue,  &Cycles::special, &Cycles::l2,
                                &Cycles::dram,   &Cycles::chain,  &Cycles::loader, &Cycles::lines};

/// Resources overlap, though never perfectly.
double combined(const Cycles& cycles, const Rates& rates) {
  double sum = 0;
  for (const auto resource : kResources) sum += std::pow(cycles.*resource, rates.overlap);
  return std::pow(sum, 1 / rates.overlap) + cycles.startup;
}

Cycles cycles_of(const Site& site, const Schedule& schedule, const Rates& rates) {
  const EpilogueCost epilogue = epilogue_cost(site, schedule, rates);
  if (!schedule.pipeline) return thread_cycles(site, schedule, epilogue, rates);
  Cycles cycles = pipeline_cycles(site, schedule, epilogue, rates);
  if (schedule.follower) {
    const Cycles follower = cycles_of(*site.follower, *schedule.follower, rates);
    for (const auto resource : kResources) cycles.*resource += follower.*resource;
    cycles.startup += follower.startup - rates.startup;
  }
  return cycles;
}

/// What a follower would take in a kernel of its own, roughly.
double alone_ms(const Site& site, const Rates& rates) {
  const Target& target = site.target;
  const Member& last = site.members.back();
  double bytes = site.input.bytes + real(volume(site.graph[last.id].shape) * size_of(last.destinations[0].element));
  double instructions = 2;
  for (const Member& member : site.members) {
    bytes += member.other_operands.bytes;
    if (const auto* map = site.graph[member.id].as<Map>()) instructions += info(map->op).instructions;
  }
  const double each = real(volume(site.domain)) / target.multiprocessors;
  const Cycles cycles{.tensor = each * real(site.form->inputs_per_group) * 4 / real(site.chunk_elements({})) /
                                target.tf32_fmas_per_cycle,
                      .issue = each * instructions / 100,
                      .dram = dram_cycles(target, bytes * 1.05),
                      .startup = 3 * rates.startup};
  return kLaunchMs + to_ms(target, combined(cycles, rates));
}

/// What is left of the site's members once this kernel has run.
double later_ms(const Site& site, const Schedule& schedule, const Cycles& cycles, const Rates& rates) {
  const Region& region = schedule.region;
  double stored = 0, results = 0, instructions = 0, special = 0, passes = 0, reruns = 0, launches = 0;
  for (const Sink& sink : region.sinks) {
    const Placed& node = *region.find(sink.id);
    const double bytes = real(volume(node.shape) * size_of(sink.to.element));
    const std::vector<NodeId>& users = site.users[sink.id];
    if (node.partial || std::ranges::any_of(users, [&](NodeId x) { return site.member(x) && !region.find(x); }))
      stored += bytes;
    launches += node.partial ? 1 : 0;
  }
  for (const Member& member : site.members) {
    const Placed* placed = region.find(member.id);
    if (placed && !placed->partial) continue;
    const Node& node = site.graph[member.id];
    const std::vector<NodeId>& users = site.users[member.id];
    if (member.is_wanted() || std::ranges::any_of(users, [&](NodeId x) { return !site.member(x); }))
      results += real(volume(node.shape) * size_of(member.destinations[0].element));
    results += member.other_operands.bytes;
    if (const auto* map = node.as<Map>()) {
      instructions += real(volume(node.shape)) * info(map->op).instructions;
      special += real(volume(node.shape)) * info(map->op).special_functions;
    } else if (!placed && site.graph[node.operands[0]].shape == site.domain) {
      passes += 0.5;
      const Dims& block = node.as<Reduce>()->block;
      if (std::ranges::any_of(kAxes, [&](Axis axis) { return block[axis] > region.map.extent[axis]; })) ++reruns;
    }
  }
  if (results == 0) return 0;
  const Target& target = site.target;
  const double arithmetic = std::max(instructions / 100, special / 16) / target.multiprocessors;
  if (schedule.knobs.recompute == 0)
    return std::max(streaming_ms(target, stored * (1 + passes) + results), to_ms(target, arithmetic)) +
           launches * 2 * kLaunchMs;

  Cycles again = cycles;
  again.issue = again.issue * 0.7 + arithmetic;
  again.chain += arithmetic;
  again.dram = dram_cycles(target, site.input.bytes + results * 1.15);
  return to_ms(target, combined(again, rates)) * (1 + reruns) + streaming_ms(target, stored) +
         launches * 2 * kLaunchMs + schedule.knobs.half_operands * kRedoMs;
}

}  // namespace

double streaming_ms(const Target& target, double bytes) {
  return kLaunchMs + to_ms(target, dram_cycles(target, bytes * 1.1));
}

Estimate estimate(const Site& site, const Schedule& schedule, const Rates& rates) {
  Estimate result{.cycles = cycles_of(site, schedule, rates)};
  result.kernel_ms = kLaunchMs + to_ms(site.target, combined(result.cycles, rates));
  result.others_ms = later_ms(storing_site(site, schedule), schedule.storing(), result.cycles, rates);
  if (site.follower && !schedule.follower) result.others_ms += alone_ms(*site.follower, rates);
  if (site.pool && !schedule.gather) {
    const double pooled = real(volume(site.graph[site.pool->result].shape) * size_of(site.pool->to.element));
    result.others_ms += streaming_ms(
        site.target, pooled + real(volume(site.domain) * size_of(site.members.back().destinations[0].element)));
  }
  if (schedule.knobs.stage_input != 0)
    result.others_ms += streaming_ms(site.target, site.input.bytes + site.conv_input(schedule.knobs).bytes);
  if (schedule.knobs.half_operands != 0) result.others_ms += kRedoMs;
  if (site.form && !(schedule.pipeline && schedule.pipeline->packs_own)) result.others_ms += kLaunchMs;
  return result;
}

}  // namespace convfuse
