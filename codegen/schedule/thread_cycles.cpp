#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/schedule/cycles.hpp"
#include "codegen/schedule/thread_tiles.hpp"

namespace convfuse {
namespace {

/// The bytes that neighbouring lanes and their vectors cover in a row.
double lane_run_bytes(const Site& site, const TileMap& map, const Access& input) {
  const Axis fast = axes_by_stride(site.domain, input.strides)[0];
  Int run = 1;
  for (const Digit& digit : map.digits)
    if (digit.axis == fast && digit.level == Level::Lane) run = std::max(run, digit.stride * digit.count);
  return real(std::min(run, site.domain[fast]) * size_of(input.element));
}

}  // namespace

Cycles thread_cycles(const Site& site, const Schedule& schedule, const EpilogueCost& epilogue, const Rates& rates) {
  const Knobs& knobs = schedule.knobs;
  const TileMap& map = schedule.region.map;
  const Access input = site.form ? site.conv_input(knobs) : site.input;
  const double values = real(map.size(Level::Register)), size = real(size_of(input.element));

  // Counts for one thread and step.
  double elements = values, vector = knobs.vector, fmas = 0, weights = 0, trips = 1;
  bool pads = false;
  if (site.form) {
    const ConvForm& form = *site.form;
    const bool last = input.strides[C] == 1 && input.strides[W] > 1;
    const double groups = real(ceil_div(knobs.channels, form.outputs_per_group)), inputs = real(form.inputs_per_group);
    fmas = values * inputs;
    weights = knobs.channels * inputs;
    elements = groups * inputs;
    const PerAxis<bool> unrolled = unrolled_trips(form, map);
    for (const Axis axis : kSpatialAxes) {
      const AxisForm& a = form.axes[axis];
      const double sites = real(Dims{1, 1, 1, knobs.tile_h, knobs.tile_w}[axis]);
      // Every tap may lie in the padding.
      const double taps = real(std::max<Int>(a.total_taps(), 1)) / real(a.phases());
      const double most_taps = real(std::max<Int>(a.most_taps(), 1));
      fmas *= taps;
      weights *= taps * (W - axis < knobs.phase_axes ? real(a.phases()) : 1);
      const double span = (sites - 1) * real(a.step) + (most_taps - 1) * real(a.spacing) + 1;
      elements *= std::min(sites * most_taps, unrolled[axis] ? span : INFINITY);
      trips *= unrolled[axis] ? 1 : taps;
      pads |= a.meets_padding();
    }
    const Int run =
        last ? std::gcd(static_cast<Int>(groups), form.groups) : std::gcd(form.axes[W].inputs, Int{knobs.tile_w});
    vector = input.bends_rows && !last ? 1 : real(std::gcd(run, 16 / size_of(input.element)));
    trips *= unrolled[C] ? 1 : inputs;
  }
  const double loads = elements * std::max(input.loads, real(input.views) / 2) / vector,
               weight_loads = weights / real(std::gcd(16 / size_of(input.element), Int{knobs.channels}));
  const double conversions = size == 2 ? elements + weights : 0;
  const double masks = !pads ? 0 : input.addressable ? loads * std::max(vector * size / 4, 1.0) : elements;
  const double instructions = fmas + loads * 2.5 + weight_loads + conversions + masks + elements * input.instructions +
                              trips * 20 + epilogue.instructions + 10;
  const double run = lane_run_bytes(site, map, input), warp_bytes = 32 * vector * size;
  const double wavefronts =
      std::max(warp_bytes / std::min(run, 128.0), 1.0) * std::max(1.0, run / std::max(warp_bytes, 128.0));

  const double registers =
      std::min(255.0, values + std::min(elements / trips, 96.0) * (site.form ? 1 : 0.3) + epilogue.registers + 24);
  const double warps = real(map.size(Level::Warp)), steps = real(map.size(Level::Step));
  const double blocks = real(ceil_div(schedule.blocks, site.target.multiprocessors));
  const double resident = std::clamp(std::floor(2048 / registers / warps), 1.0, std::min(32.0, 64 / warps));
  const double turns = blocks * steps * warps;
  const double waits = site.form ? 1 + (trips - 1) / 3 : std::max(1.0, loads / rates.thread_loads_in_flight);
  const double l2_bytes = (site.form ? 0.3 : std::max(1.0, 32 / run)) * loads * warp_bytes;
  return {
      .shared = turns * rates.thread_shared_weight * (loads * wavefronts + weight_loads * 2 + epilogue.shared_cycles),
      .issue = turns * rates.thread_issue_weight * instructions / kSchedulers,
      .special = turns * 2 * (epilogue.special_functions + elements * input.special_functions),
      .l2 = turns * (epilogue.l2_cycles + l2_bytes * rates.l2_input_byte),
      .dram = rates.thread_dram_weight *
              dram_cycles(site.target, input.bytes * (rates.dram_read_weight + 8 / run) + epilogue.dram_bytes),
      .chain = std::ceil(blocks / resident) *
               (steps * (rates.thread_latency * waits + 2 * instructions + epilogue.stalls) + rates.block),
      .startup = rates.thread_startup};
}

}  // namespace convfuse
