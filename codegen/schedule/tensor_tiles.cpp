#include "codegen/schedule/tensor_tiles.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "codegen/schedule/thread_tiles.hpp"

namespace convfuse {
namespace {

constexpr Int kMostAccumulators = 192;
constexpr Int kMostPhases = 64;
constexpr Int kLongestCopy = 256, kLongestCopyStep = 8;

/// Pads a stride so that `lanes` neighbouring lanes, one stride apart, spread over the eight 16-byte banks.
Int spread_over_banks(Int stride, Int lanes) {
  if (lanes == 1) return stride;
  const Int gap = 8 / std::min<Int>(lanes + lanes % 2 * 8, 8);
  while (stride % (2 * gap) != gap) ++stride;
  return stride;
}

/// Sites along one axis of a step's tile, in groups of 8 along W.
struct Groups {
  Axis axis;
  Int count, sites, pixels;
};

class Tiler {
 public:
  Tiler(const Site& site, const Knobs& knobs)
      : site_(site),
        form_(*site.form),
        knobs_(knobs),
        tile_{knobs.tile_n, 1, knobs.tile_d, knobs.tile_h, knobs.tile_w} {}

  std::optional<TensorTiles> build() {
    if (tile_[W] % 8 != 0 || !slice_channels()) return std::nullopt;
    for (const Axis axis : kSpatialAxes)
      if (!shape_box_axis(axis)) return std::nullopt;
    if (volume(out_.step_phases) * volume(out_.register_phases) > kMostPhases) return std::nullopt;
    if (!lay_out_box() || !assign_digits() || out_.map.size(Level::Register) > kMostAccumulators) return std::nullopt;
    return std::move(out_);
  }

 private:
  bool slice_channels() {
    out_.chunk_elements = site_.chunk_elements(knobs_);
    const Int chunks = ceil_div(form_.inputs_per_group, out_.chunk_elements);
    out_.slices = ceil_div(chunks, knobs_.chunks);
    out_.box_chunks = knobs_.chunks * (knobs_.hold != 0 ? out_.slices : 1);
    if (site_.conv_input(knobs_).strides[C] == 1) out_.chunk_lanes = std::gcd(out_.box_chunks, Int{8});
    if (site_.follows) {
      // Its leader's threads write the box, which takes whatever channels they have.
      out_.chunk_lanes = knobs_.pixels_on_m != 0 ? 4 : 8;
      return true;
    }
    if (out_.slices % knobs_.split != 0) return false;
    const bool within_group =
        form_.groups == 1 || form_.outputs_per_group % (Int{knobs_.channels} * knobs_.channel_steps) == 0;
    return knobs_.chunks <= round_up(chunks, 2) && within_group && (knobs_.tensor_copies == 0 || widen_rows());
  }

  /// A row lies in one part of the input, and within or around each stage. Another group's channels must stay out.
  bool widen_rows() {
    Int& row = out_.row_chunks = std::gcd(8 % knobs_.chunks == 0 ? out_.box_chunks : Int{knobs_.chunks}, Int{8});
    Int channels = row * out_.chunk_elements;
    for (const Part& part : knobs_.stage_input != 0 ? std::vector<Part>{} : site_.parts)
      channels = std::gcd(channels, part.begin);
    row = channels / out_.chunk_elements;
    return row > 1 && knobs_.chunks % 2 == 0 && knobs_.sheet != kStrips &&
           (form_.groups == 1 || (form_.inputs_per_group % (knobs_.chunks * out_.chunk_elements) == 0));
  }

  Int walk_along(Axis axis) const { return axis == walk_axis(form_) ? knobs_.walk : 1; }
  Int box_sites(Axis axis) const { return tile_[axis] * (knobs_.hold != 0 ? walk_along(axis) : 1); }

  bool shape_box_axis(Axis axis) {
    const AxisForm& form = form_.axes[axis];
    BoxAxis& box = out_.box[axis];
    const bool in_registers = phases_in_registers(knobs_, axis);
    (in_registers ? out_.register_phases : out_.step_phases)[axis] = form.phases();
    box.looped = axis - D < knobs_.looped_axes;
    if (form.most_taps() == 0 || (box.looped && (knobs_.hold != 0 || out_.register_phases[axis] > 1))) return false;

    const bool shared_origin = in_registers || knobs_.hold != 0;
    Int lowest = std::numeric_limits<Int>::max(), highest = std::numeric_limits<Int>::min(), span = 0;
    box.origins.clear();
    for (const std::vector<Tap>& taps : form.taps) {
      if (taps.empty() && !in_registers) return false;
      if (taps.empty()) continue;
      box.origins.push_back(taps.front().offset);
      lowest = std::min(lowest, taps.front().offset);
      highest = std::max(highest, taps.back().offset);
      span = std::max(span, taps.back().offset - taps.front().offset);
    }
    if (shared_origin) box.origins = {lowest};
    span = box.looped ? 0 : shared_origin ? highest - lowest : span;

    box.residues = std::min(form.step, span + 1);
    box.halo = span / form.step;
    box.loaded =
        ((knobs_.gather != 0 ? box_sites(axis) : std::min(box_sites(axis), form.sites)) - 1) * box.residues + span + 1;
    if (axis == W && knobs_.sheet == kStrips) {
      box.strip = 8 + box.halo;
      box.loaded = box_sites(W) / 8 * box.strip * box.residues;
      return box.halo > 0 && tile_[W] > 8;
    }
    return true;
  }

  bool lay_out_box() {
    const bool copied = knobs_.tensor_copies != 0;
    out_.box[N].loaded = std::min(tile_[N], site_.domain[N]);
    Int size = out_.row_chunks, last_read = 0;
    for (const Axis axis : {W, H, D, N}) {
      BoxAxis& box = out_.box[axis];
      // Sites beyond the conv's last may read into the next row: their results are never used.
      box.pitch = std::max(box_sites(axis), ceil_div(box.loaded, box.residues));
      if (copied && !fit_copies(axis)) return false;
      box.stride = size;
      last_read += (box.strip != 0 ? box.pitch - 1 : box_sites(axis) + box.halo - 1) * size;
      size *= box.pitch;
    }
    size = std::max(size, last_read + out_.row_chunks);
    size = copied ? round_up(size, out_.alignment() / 16) : spread_over_banks(size, out_.box[W].residues);
    for (const Axis axis : {W, H, D}) {
      out_.box[axis].residue_stride = size;
      size *= out_.box[axis].residues;
    }
    out_.chunk_stride = copied ? size : spread_over_banks(size, out_.chunk_lanes);
    return true;
  }

  /// Only a box of one row can be copied in pieces.
  bool fit_copies(Axis axis) {
    Int& pitch = out_.box[axis].pitch;
    const Int step = form_.axes[axis].step;
    if (pitch == 1) return true;
    if (step > kLongestCopyStep || out_.pieces > 1) return false;
    if (pitch * step <= kLongestCopy) return true;
    out_.pieces = ceil_div(pitch, kLongestCopy / step / 8 * 8);
    pitch = round_up(pitch, 8 * out_.pieces);
    return axis == W;
  }

  Int phases(Axis axis) const { return out_.step_phases[axis] * out_.register_phases[axis]; }

  void add_pixels(Level level, const Groups& groups) {
    out_.map.add(level, groups.axis, groups.count, groups.sites * phases(groups.axis));
  }

  /// Moves the lowest `count` of the front groups to `taken`, as long as they stay evenly spaced.
  bool take_for_sheet(Int count, std::vector<Groups>& taken) {
    while (count > 1) {
      if (groups_.empty()) return false;
      Groups& next = groups_.front();
      if (out_.sheet_groups == 1) out_.group_stride = next.pixels;
      const Int part = std::gcd(count, next.count);
      if (part == 1 || next.pixels != out_.group_stride * out_.sheet_groups) return false;
      taken.push_back({next.axis, part, next.sites, next.pixels});
      next = {next.axis, next.count / part, next.sites * part, next.pixels * part};
      if (next.count == 1) groups_.erase(groups_.begin());
      out_.sheet_groups *= part;
      count /= part;
    }
    return true;
  }

  /// Takes the highest groups for the warps, the slowest axis first.
  bool take_for_warps(std::vector<Groups>& taken) {
    Int count = knobs_.warps;
    for (const Axis axis : knobs_.warps_along_w != 0 ? std::array{W, N, D, H} : std::array{N, D, H, W}) {
      for (Groups& groups : groups_) {
        const Int part = groups.axis == axis ? std::gcd(count, groups.count) : 1;
        groups.count /= part;
        if (part > 1) taken.push_back({axis, part, groups.sites * groups.count, groups.pixels * groups.count});
        count /= part;
      }
    }
    std::erase_if(groups_, [](const Groups& groups) { return groups.count == 1; });
    return count == 1;
  }

  /// The most groups that one instruction can take as its columns.
  Int widest_sheet() const {
    // One ldmatrix takes two groups. Wider sheets would only keep more fragments in registers.
    if (knobs_.loop == kMma) return groups_.empty() ? 1 : std::gcd(groups_.front().count, Int{2});
    Int count = 1;
    for (const Groups& next : groups_) {
      if (count > 1 && next.pixels != groups_.front().pixels * count) break;
      Int part = std::min(next.count, 32 / count);
      while (next.count % part != 0) --part;
      count *= part;
      if (part < next.count) break;
    }
    return count;
  }

  static void add_operand_digit(std::vector<OperandDigit>& digits, Int count, Int pixels, Int rows,
                                Int first_radix = 1) {
    const Int radix = digits.empty() ? first_radix : digits.back().radix * digits.back().count;
    if (count > 1) digits.push_back({count, radix, pixels, rows});
  }

  bool put_channels_on_m() {
    const Int instruction = knobs_.loop == kWgmma ? 64 : 16, mine = knobs_.channels / knobs_.channel_warps;
    std::vector<Groups> sheet;
    if (mine % instruction != 0 || !take_for_sheet(widest_sheet(), sheet)) return false;
    TileMap& map = out_.map;
    map.add(Level::Register, W, 2, phases(W));
    map.add(Level::Lane, W, 4, 2 * phases(W));
    map.add(Level::Register, C, 2, 1);
    map.add(Level::Lane, C, 8, 2);
    for (const Groups& groups : sheet) add_pixels(Level::Register, groups);
    map.add(Level::Warp, C, instruction / 16, 16);
    map.add(Level::Register, C, mine / instruction, instruction);
    add_operand_digit(out_.sheets, mine / instruction, 0, instruction);
    out_.columns = 8 * out_.sheet_groups;
    out_.rows = {{.count = 8, .stride = 2}, {.count = 2, .stride = 1}, {.count = knobs_.channels / 16, .stride = 16}};
    return true;
  }

  bool put_pixels_on_m() {
    out_.columns = knobs_.channels / knobs_.channel_warps;
    std::vector<Groups> pair, quad;
    if (out_.columns % 8 != 0 || out_.columns > 256) return false;
    if (!take_for_sheet(2, pair) || !take_for_sheet(knobs_.loop == kWgmma ? 4 : 1, quad)) return false;
    // The weights' rows are permuted so that a thread's channels are neighbours, up to 16 bytes of them.
    const Int near = std::gcd(out_.columns / 8, 8 / size_of(element_of(site_.graph.signature.dtype)));
    TileMap& map = out_.map;
    map.add(Level::Register, C, 2, 1);
    map.add(Level::Lane, C, 4, 2 * near);
    map.add(Level::Lane, W, 8, phases(W));
    add_pixels(Level::Register, pair.front());
    map.add(Level::Register, C, near, 2);
    map.add(Level::Register, C, out_.columns / 8 / near, 8 * near);
    for (const Groups& groups : quad) add_pixels(Level::Warp, groups);
    out_.rows = {{.count = 2, .stride = 1},
                 {.count = 4, .stride = 2 * near},
                 {.count = near, .stride = 2},
                 {.count = knobs_.channels / 8 / near, .stride = 8 * near}};
    return true;
  }

  bool assign_digits() {
    const BoxAxis& w = out_.box[W];
    groups_ = {{W, tile_[W] / 8, 8, w.strip != 0 ? w.strip : 8 * w.stride}};
    for (const Axis axis : {H, D, N}) groups_.push_back({axis, tile_[axis], 1, out_.box[axis].stride});
    if (knobs_.sheet == kColumns) std::swap(groups_[0], groups_[1]);
    if (knobs_.sheet == kColumns && (tile_[W] == 8 || tile_[H] == 1)) return false;
    if (knobs_.loop == kMma && knobs_.sheet != kRows) return false;

    std::vector<Groups> on_warps;
    if (knobs_.channels % knobs_.channel_warps != 0 || !take_for_warps(on_warps)) return false;
    if (!(knobs_.pixels_on_m != 0 ? put_pixels_on_m() : put_channels_on_m())) return false;
    out_.rows = renumbered(out_.rows);

    TileMap& map = out_.map;
    // mma goes down a column of sheets, so that the rows which taps share are soon done with.
    if (knobs_.loop == kMma)
      std::ranges::stable_partition(groups_, [](const Groups& groups) { return groups.axis == H; });
    for (const Groups& groups : groups_) {
      add_pixels(Level::Register, groups);
      add_operand_digit(out_.sheets, groups.count, groups.pixels, 0);
    }
    const Int warps_in_instruction = map.size(Level::Warp), mine = knobs_.channels / knobs_.channel_warps;
    map.add(Level::Warp, C, knobs_.channel_warps, mine);
    add_operand_digit(out_.warps, knobs_.channel_warps, 0, mine, warps_in_instruction);
    for (const Groups& groups : on_warps) {
      add_pixels(Level::Warp, groups);
      add_operand_digit(out_.warps, groups.count, groups.pixels, 0, warps_in_instruction);
    }
    for (const Axis axis : {W, H, D}) map.add(Level::Register, axis, out_.register_phases[axis], 1);
    for (const Axis axis : {W, H, D}) map.add(Level::Step, axis, out_.step_phases[axis], 1);
    map.append(Level::Step, C, knobs_.channel_steps);
    map.append(Level::Step, walk_axis(form_), knobs_.walk);
    return true;
  }

  const Site& site_;
  const ConvForm& form_;
  const Knobs& knobs_;
  Dims tile_;
  std::vector<Groups> groups_;
  TensorTiles out_;
};

/// Calls `visit` with each bundle of taps whose units are paired among themselves: its register phase, its phase along
/// each axis, and its first tap and number of taps along each.
void for_each_bundle(const ConvForm& form, const TensorTiles& tiles, const Knobs& knobs, Int step_phase,
                     const Dims& looped, const auto& visit) {
  const Dims stepped = unravel(step_phase, tiles.step_phases);
  for (Int register_phase = 0; register_phase < volume(tiles.register_phases); ++register_phase) {
    Dims phase = unravel(register_phase, tiles.register_phases), first = looped, count = kOnes;
    for (const Axis axis : kSpatialAxes) {
      phase[axis] += stepped[axis];
      if (!tiles.box[axis].looped) count[axis] = form.axes[axis].tap_count(phase[axis]);
    }
    // With mma, rows that pair their units alike share the loads of their pixels.
    const Int rows = knobs.loop == kMma && count[D] * count[W] * knobs.chunks >= 5 ? std::exchange(count[H], 1) : 1;
    for (Int row = 0; row < rows; ++row, ++first[H]) visit(register_phase, phase, first, count);
  }
}

}  // namespace

std::optional<TensorTiles> tensor_tiles(const Site& site, const Knobs& knobs) { return Tiler(site, knobs).build(); }

Int TensorTiles::copied_pixels() const {
  Int pixels = 1;
  for (const BoxAxis& axis : box) pixels *= axis.pitch * axis.residues;
  return pixels;
}

Dims unravel(Int index, const Dims& extents) {
  Dims position{};
  for (const Axis axis : {W, H, D, C, N}) {
    position[axis] = index % extents[axis];
    index /= extents[axis];
  }
  return position;
}

Dims looped_taps(const ConvForm& form, const TensorTiles& tiles, Int step_phase) {
  const Dims phase = unravel(step_phase, tiles.step_phases);
  Dims counts = kOnes;
  for (const Axis axis : kSpatialAxes)
    if (tiles.box[axis].looped) counts[axis] = form.axes[axis].tap_count(phase[axis]);
  return counts;
}

std::vector<Product> stage_products(const ConvForm& form, const TensorTiles& tiles, const Knobs& knobs, Int step_phase,
                                    const Dims& looped) {
  std::vector<Product> products;
  for_each_bundle(
      form, tiles, knobs, step_phase, looped,
      [&](Int register_phase, const Dims& phase, const Dims& first, Dims count) {
        // With an even number of chunks, a tap's chunks pair up; otherwise any two units do.
        const bool by_tap = knobs.chunks % 2 == 0;
        std::vector<Unit> units;
        for (Int i = 0; i < volume(count) * knobs.chunks; ++i) {
          const Dims nth = unravel(i / knobs.chunks, count);
          Unit unit{.chunk = i % knobs.chunks, .offset = tiles.chunk_offset(i % knobs.chunks)};
          for (const Axis axis : kSpatialAxes) {
            const BoxAxis& box = tiles.box[axis];
            const Tap& tap = form.axes[axis].of(phase[axis])[static_cast<std::size_t>(first[axis] + nth[axis])];
            const Int origin = box.origins[box.origins.size() == 1 ? 0 : static_cast<std::size_t>(phase[axis])];
            const Int reach = box.looped ? 0 : tap.offset - origin, step = form.axes[axis].step;
            unit.tap[axis] = tap.index;
            unit.offset += reach / step * box.stride + reach % step * box.residue_stride;
            if (axis == H) unit.column = -(reach / step) * box.stride;
          }
          unit.column += unit.offset;
          units.push_back(unit);
        }
        if (!by_tap) std::ranges::sort(units, {}, &Unit::offset);
        for (std::size_t i = 0; i < units.size(); i += 2)
          products.push_back(
              {register_phase, units[i], i + 1 < units.size() ? std::optional(units[i + 1]) : std::nullopt});
      });
  if (knobs.loop == kMma)
    std::ranges::stable_sort(products,
                             [](const Product& a, const Product& b) { return a.first.column < b.first.column; });
  return products;
}

StageSize stage_size(const ConvForm& form, const TensorTiles& tiles, const Knobs& knobs, Int step_phase) {
  StageSize size;
  for_each_bundle(form, tiles, knobs, step_phase, Dims{}, [&](Int, const Dims&, const Dims&, const Dims& count) {
    size.products += ceil_div(volume(count) * knobs.chunks, 2);
    size.pads |= volume(count) * knobs.chunks % 2 == 1;
  });
  return size;
}

}  // namespace convfuse
