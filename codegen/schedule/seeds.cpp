#include <algorithm>
#include <numeric>
#include <set>

#include "codegen/schedule/moves.hpp"
#include "codegen/schedule/thread_tiles.hpp"

namespace convfuse {
namespace {

constexpr Int kMostRowAccumulators = 176, kSmallWeightChunks = 4096;

using Offer = std::function<bool(const Knobs&)>;

/// The size, a multiple of `unit` up to `most`, that covers `extent` in the fewest tiles with the least waste.
int even_share(Int extent, Int most, Int unit = 1) {
  const Int largest = std::max(most / unit, Int{1}) * unit;
  return static_cast<int>(round_up(ceil_div(extent, ceil_div(extent, largest)), unit));
}

void plain_seeds(const Offer& offer) {
  for (const int vector : {8, 4, 2, 1})
    for (const int values : {1, 4, 8, 16, 32, 64})
      for (const int warps : {4, 8})
        for (int walk = 1; walk <= 1024; walk *= 2)
          if (!offer({.vector = vector, .values = values, .warps = warps, .walk = walk})) break;
}

/// The values of `phase_axes` that differ in effect.
std::vector<int> phase_options(const ConvForm& form) {
  std::vector<int> options{0};
  for (const Axis axis : {W, H, D})
    if (form.axes[axis].phases() > 1) options.push_back(W - axis + 1);
  return options;
}

void direct_seeds(const Site& site, const Offer& offer) {
  for (const int phase_axes : phase_options(*site.form))
    for (const int channels : {1, 2, 4, 8, 16})
      for (const int tile_w : {1, 2, 4, 7, 8})
        for (const int tile_h : {1, 2, 4})
          if (channels < 2 * site.domain[C] && tile_w <= site.domain[W] && tile_h <= site.domain[H])
            offer({.warps = 4, .channels = channels, .tile_h = tile_h, .tile_w = tile_w, .phase_axes = phase_axes});
}

class TensorSeeds {
 public:
  TensorSeeds(const Site& site, int half_operands, const Offer& offer)
      : site_(site),
        form_(*site.form),
        offer_(offer),
        half_operands_(half_operands),
        chunks_(ceil_div(form_.inputs_per_group, site.chunk_elements({.half_operands = half_operands}))) {
    for (const Member& member : site.members) {
      const auto* reduce = site.graph[member.id].as<Reduce>();
      for (const Axis axis : kSpatialAxes)
        if (reduce && site.graph[member.id].shape[axis] > 1)
          pool_[axis] =
              std::max(pool_[axis], reduce->block[axis] / std::gcd(reduce->block[axis], form_.axes[axis].phases()));
    }
  }

  void offer_all(MainLoop loop) {
    const std::vector<std::pair<int, int>> wgmma_teams{{1, 1}, {2, 1}, {1, 2}},
        mma_teams{{1, 4}, {2, 2}, {4, 1}, {2, 4}, {1, 8}};
    for (const auto& [channel_warps, warps] : loop == kWgmma ? wgmma_teams : mma_teams)
      for (const int pixels_on_m : {0, 1})
        for (const int phase_axes : phase_options(form_))
          offer_channels({.warps = warps,
                          .loop = loop,
                          .phase_axes = phase_axes,
                          .half_operands = half_operands_,
                          .pixels_on_m = pixels_on_m,
                          .channel_warps = channel_warps});
  }

 private:
  void offer_channels(Knobs knobs) {
    const Int unit = Int{knobs.pixels_on_m != 0 ? 8 : knobs.loop == kWgmma ? 64 : 16} * knobs.channel_warps;
    if (unit >= 2 * form_.outputs_per_group && (knobs.channel_warps > 1 || unit > 16)) return;
    Int phases = 1;
    for (const Axis axis : kSpatialAxes) phases *= phases_in_registers(knobs, axis) ? form_.axes[axis].phases() : 1;
    const int team_threads = knobs.warps * knobs.channel_warps * (knobs.loop == kWgmma ? 128 : 32);

    std::set<int> widths;
    for (const Int most : {64, 128, 256}) widths.insert(even_share(form_.outputs_per_group, most, unit));
    for (const int channels : widths) {
      knobs.channels = channels;
      for (const int accumulators : {128, 64, 32}) {
        knobs.teams = std::max((accumulators == 128 ? 256 : accumulators == 64 ? 384 : 512) / team_threads, 1);
        offer_tiles(knobs, accumulators * team_threads / channels / phases);
      }
      offer_whole_rows(knobs, team_threads, kMostRowAccumulators * team_threads / channels / phases);
    }
  }

  /// Whole rows make the longest runs to store, which may be worth the registers that producers give up.
  void offer_whole_rows(Knobs knobs, int team_threads, Int sites) {
    const Int width = round_up(form_.axes[W].sites, 8);
    if (knobs.loop != kWgmma || width > sites || width * kMostRowAccumulators <= sites * 128) return;
    knobs.tile_w = static_cast<int>(width);
    knobs.teams = 256 / team_threads;
    knobs.producer_registers = 88;
    offer_boxes(knobs);
  }

  void offer_tiles(Knobs knobs, Int sites) {
    if (sites < 8) return;
    const Int groups = knobs.pixels_on_m == 0 ? knobs.warps : knobs.warps * (knobs.loop == kWgmma ? 8 : 2);
    std::set<int> widths;
    for (Int most = 8; most <= sites; most *= 2) {
      if (most < 2 * form_.axes[W].sites || most == 8) widths.insert(static_cast<int>(most));
      if (knobs.pixels_on_m == 0) widths.insert(even_share(form_.axes[W].sites, most, 8));
    }
    if (form_.axes[H].sites == 1 && form_.axes[W].sites >= sites) widths = {*widths.rbegin()};
    for (const int width : widths) {
      knobs.tile_w = width;
      const Int unit = std::lcm(groups / std::gcd(groups, Int{width} / 8), pool_[H] * width <= sites ? pool_[H] : 1);
      knobs.tile_h = form_.axes[H].sites == 1 ? 1 : even_share(form_.axes[H].sites, sites / width, unit);
      knobs.tile_d = even_share(form_.axes[D].sites, sites / width / knobs.tile_h);
      knobs.tile_n = even_share(site_.domain[N], sites / width / knobs.tile_h / knobs.tile_d);
      for (const int sheet : {kRows, kStrips, kColumns}) {
        knobs.sheet = sheet;
        if (sheet == kRows || (knobs.loop == kWgmma && width > 8 && knobs.tile_h > 1)) offer_boxes(knobs);
      }
    }
  }

  void offer_boxes(Knobs knobs) {
    const Axis axis = walk_axis(form_);
    const int pooled = axis == D ? static_cast<int>(ceil_div(pool_[D], knobs.tile_d)) : 1;
    const Int phases = form_.axes[D].phases() * form_.axes[H].phases() * form_.axes[W].phases();
    if (chunks_ <= 4 || (phases > 1 && chunks_ <= 16)) {
      Knobs held = knobs;
      held.hold = 1;
      held.walk = axis == D && chunks_ <= 2 ? even_share(form_.axes[D].sites, 4, pooled) : pooled;
      held.box_slots = knobs.teams + 1;
      if (offer_buffers(held) && chunks_ <= 2) return;
    }
    knobs.walk = pooled;
    knobs.box_slots = 3;
    const int first = phases_in_registers(knobs, D) && form_.axes[D].phases() > 1 ? 0 : 1;
    for (knobs.looped_axes = first; knobs.looped_axes <= 3; ++knobs.looped_axes)
      if (offer_buffers(knobs) && form_.axes[H].spacing == 1) return;
  }

  bool offer_buffers(Knobs knobs) {
    // A stage should be long enough to hide its barriers.
    Int taps = 1;
    for (const Axis axis : kSpatialAxes) {
      const AxisForm& form = form_.axes[axis];
      taps *= axis - D < knobs.looped_axes       ? 1
              : phases_in_registers(knobs, axis) ? form.total_taps()
                                                 : form.most_taps();
    }
    const Int most = taps >= 7 ? 2 : taps >= 3 ? 4 : 8;
    knobs.chunks = even_share(chunks_, most, chunks_ % 2 == 0 || chunks_ > 3 ? 2 : chunks_);
    if (site_.repeats_sums()) knobs.chunks = site_.earlier->knobs.chunks;
    knobs.crews = knobs.hold != 0 ? 1 : 3;
    knobs.weight_slots = 3;
    Knobs resident = knobs;
    resident.resident = 1;
    resident.weight_slots = Knobs{}.weight_slots;
    // Resident weights may leave no room to gather runs in, so large ones are offered both ways.
    const bool fits = offer_(resident);
    return (fits && chunks_ * knobs.channels * taps <= kSmallWeightChunks) || offer_(knobs) || fits;
  }

  const Site& site_;
  const ConvForm& form_;
  const Offer& offer_;
  int half_operands_;
  Int chunks_;
  Dims pool_ = kOnes;  // in sites
};

}  // namespace

void for_each_seed(const Site& site, const Offer& offer) {
  if (!site.form) return plain_seeds(offer);
  if (site.earlier) {
    Knobs knobs = site.earlier->knobs;
    knobs.recompute = 0;
    offer(knobs);
  }
  direct_seeds(site, offer);
  if (!allows_tensor_cores(site.graph, site.root)) return;
  for (int half_operands = 0; half_operands <= (site.allows_half_operands() ? 1 : 0); ++half_operands) {
    TensorSeeds seeds(site, half_operands, offer);
    if (site.target.has_wgmma()) seeds.offer_all(kWgmma);
    if (!site.target.has_wgmma() || site.form->outputs_per_group < 64 || site.form->inputs_per_group <= 8)
      seeds.offer_all(kMma);
  }
}

}  // namespace convfuse
