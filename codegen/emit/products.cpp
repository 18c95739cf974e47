#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "codegen/emit/conv_parts.hpp"

namespace convfuse {
namespace {

/// The descriptors of a chain must fit in the uniform registers.
constexpr std::size_t kLongestChain = 9;

class ProductsEmitter {
 public:
  ProductsEmitter(KernelWriter& kernel, const Schedule& schedule)
      : kernel_(kernel),
        code_(kernel.code),
        site_(kernel.site),
        form_(*site_.form),
        knobs_(schedule.knobs),
        map_(schedule.region.map),
        pipeline_(*schedule.pipeline),
        tiles_(pipeline_.tiles),
        step_(step_position(map_)),
        phases_(volume(tiles_.step_phases)),
        product_bytes_(Int{knobs_.channels} * 32) {}

  void emit() {
    for (Int phase = 0; phase < phases_ && knobs_.loop == kWgmma; ++phase)
      for (const std::vector<Numbered>& batch : batches_of(phase))
        kernel_.wgmmas[{operand_type(site_, knobs_), tiles_.columns}].insert(batch.size());
    code_.line("using Core = {}<{}, {}>;", knobs_.loop == kWgmma ? "Wgmma" : "Mma", operand_type(site_, knobs_),
               tiles_.columns);
    bool leaves_phase_out = false;
    for (Int phase = 0; phase < phases_; ++phase) {
      std::set<Int> written;
      for (const Product& product : products_of(phase)) written.insert(product.phase);
      leaves_phase_out |= static_cast<Int>(written.size()) < volume(tiles_.register_phases);
    }
    // Only a step's single stage starts afresh by itself. With a run-time flag, ptxas would keep the last step's sums
    // alive all through the epilogue.
    const bool one_stage =
        tiles_.slices == 1 && std::ranges::all_of(kSpatialAxes, [&](Axis a) { return looped_count(a).high() == 1; });
    code_.line("static constexpr bool kStartsFromZero = {};", leaves_phase_out || !one_stage);
    if (!site_.follows) {
      code_.line("static constexpr int kPhases = {};", phases_);
      emit_stages();
      emit_offset_in_box();
    }
    emit_weights_of();
    emit_multiply_sheets();
    for (Int phase = 0; phase < phases_; ++phase) emit_multiply(phase);
  }

 private:
  std::vector<Product> products_of(Int phase) const { return stage_products(form_, tiles_, knobs_, phase, Dims{}); }
  Coord step_phase() const { return Coord::variable("step", {0, map_.size(Level::Step) - 1}) % phases_; }

  struct Numbered {
    std::size_t number;  // among the stage's packed weights
    Product product;
  };

  /// What one call multiplies: for wgmma a chain into one phase's accumulators, for mma products that share pixels.
  std::vector<std::vector<Numbered>> batches_of(Int phase) const {
    std::vector<Numbered> all;
    for (const Product& product : products_of(phase)) all.push_back({all.size(), product});
    if (knobs_.loop == kWgmma) std::ranges::stable_sort(all, {}, [](const Numbered& x) { return x.product.phase; });
    const auto joins = [&](const std::vector<Numbered>& batch, const Product& next) {
      return knobs_.loop == kWgmma ? batch.size() < kLongestChain && batch[0].product.phase == next.phase
                                   : pipeline_.shares_pixels && batch[0].product.column() == next.column();
    };
    std::vector<std::vector<Numbered>> batches;
    for (const Numbered& next : all) {
      if (batches.empty() || !joins(batches.back(), next.product)) batches.emplace_back();
      batches.back().push_back(next);
    }
    return batches;
  }

  Coord looped_count(Axis axis) const {
    if (!tiles_.box[axis].looped) return Coord::constant(1);
    const AxisForm& a = form_.axes[axis];
    return look_up(step_.below(axis, a.phases()), for_each_phase(a, [](const auto& taps) { return taps.size(); }));
  }

  void emit_stages() {
    const Int slices = tiles_.slices / knobs_.split;
    const auto body = code_.function(fmt::format("static DEVICE Stages<{}> stages(Tile tile, int step)", slices));
    const Dims sites{1, 1, knobs_.tile_d, knobs_.tile_h, knobs_.tile_w};
    std::vector<std::string> ranges;
    for (const Axis axis : kSpatialAxes) {
      const AxisForm& a = form_.axes[axis];
      const Coord count = looped_count(axis);
      const Coord low = coordinate(site_, map_, step_, axis, a.phases()) * a.step +
                        look_up(step_.below(axis, a.phases()), tiles_.box[axis].origins);
      const Coord high = low + Coord::constant((sites[axis] - 1) * a.step);
      const bool skips =
          count.high() > 1 && (high.low() < 0 || low.high() + (count.high() - 1) * a.spacing >= a.inputs);
      ranges.push_back(skips ? fmt::format("taps_in_range({}, {}, {}, {}, {})", count.text(), a.spacing, low.text(),
                                           high.text(), a.inputs)
                             : fmt::format("{{0, {}}}", count.text()));
    }
    if (knobs_.split > 1) ranges.push_back(times("tile.k", slices));
    code_.line("return {{{}}};", fmt::join(ranges, ", "));
  }

  void emit_weights_of() {
    const auto body = code_.function("static DEVICE Span weights_of(int step, Stage stage)");
    std::vector<Int> firsts, counts;
    Int total = 0;
    for (Int phase = 0; phase < phases_; ++phase) {
      firsts.push_back(total);
      counts.push_back(stage_size(form_, tiles_, knobs_, phase).products);
      total += counts.back() * volume(looped_taps(form_, tiles_, phase));
    }
    code_.line("const unsigned products = {};", look_up(step_phase(), counts).text());
    code_.line("const unsigned tap = (stage.d * {} + stage.h) * {} + stage.w;", looped_count(H).text(),
               looped_count(W).text());
    const Coord slice =
        step_.along(C, knobs_.channels) * tiles_.slices + Coord::variable("stage.slice", {0, tiles_.slices - 1});
    code_.line("return {{({} + tap * products) * {}, products * {}}};",
               (slice * total + look_up(step_phase(), firsts)).text(), product_bytes_, product_bytes_);
  }

  void emit_offset_in_box() {
    const auto body = code_.function("static DEVICE unsigned offset_in_box(int step, Stage stage)");
    Coord offset = tiles_.chunk_offset(Coord::variable("stage.slice", {0, tiles_.slices - 1}) * knobs_.chunks);
    for (const Axis axis : kSpatialAxes) {
      const BoxAxis& box = tiles_.box[axis];
      const Coord sites = step_.along(axis, form_.axes[axis].phases());
      offset = offset + (box.strip != 0 ? sites / 8 * box.strip : sites * box.stride);
    }
    code_.line("return {};", knobs_.hold != 0 ? (offset * 16).text() : "0");
  }

  /// What a variable's digits add to the address of the pixels or of the weights.
  static std::string offset(const std::vector<OperandDigit>& digits, const std::string& variable, Int size,
                            Int OperandDigit::* field) {
    std::string sum;
    for (const OperandDigit& digit : digits)
      sum = plus(sum, times(digit_of(variable, size, digit.radix, digit.count), digit.*field));
    return sum;
  }

  void emit_multiply_sheets() {
    const auto body = code_.function(
        "template <class... Products> static DEVICE void multiply_sheets(float* acc, unsigned box, unsigned weights, "
        "Products... products)");
    const Int sheets = map_.size(Level::Register) / volume(tiles_.register_phases) / (tiles_.columns / 2);
    code_.line("const unsigned zeros = shared_address(shared_memory()) / 16 + {};", pipeline_.zeros_at / 16);
    if (knobs_.loop == kMma) code_.line("box = fresh(box);  // only these products share their loads");
    const auto each_sheet = code_.loop("s", sheets);
    {
      const auto term = code_.open("const auto term = [&](Product product)", "};");
      code_.line("const Operand pixels{{box, {}, product.half_stride, {}, {}}};",
                 plus("product.offset", offset(tiles_.sheets, "s", sheets, &OperandDigit::pixels)), tiles_.group_stride,
                 tiles_.swizzle());
      code_.line(
          "const Operand filter{{weights, {}, {}, 8}};",
          plus(times("product.number", product_bytes_ / 16), offset(tiles_.sheets, "s", sheets, &OperandDigit::rows)),
          knobs_.channels);
      code_.line("return Term{{(product.phase * {} + s) * {}, {}, kStartsFromZero || !product.first}};", sheets,
                 tiles_.columns / 2, knobs_.pixels_on_m != 0 ? "pixels, filter" : "filter, pixels");
    }
    code_.line("Core::multiply(acc, zeros, term(products)...);");
  }

  void emit_multiply(Int phase) {
    const auto body =
        code_.function(fmt::format("static DEVICE void multiply(Phase<{}>, float* acc, unsigned box, unsigned weights, "
                                   "unsigned warp)",
                                   phase));
    for (const auto& [name, field] : {std::pair{"box", &OperandDigit::pixels}, {"weights", &OperandDigit::rows}})
      if (const std::string mine = offset(tiles_.warps, "warp", map_.size(Level::Warp), field); !mine.empty())
        code_.line("{} += {};", name, mine);

    const auto name = [](const Unit& unit) {
      return fmt::format("tap {},{},{} chunk {}", unit.tap[D], unit.tap[H], unit.tap[W], unit.chunk);
    };
    std::set<Int> started;
    for (const std::vector<Numbered>& batch : batches_of(phase)) {
      if (knobs_.loop == kWgmma && !started.empty()) code_.line("box += unknown_zero();");
      code_.line("multiply_sheets(acc, box, weights,");
      for (const auto& [number, product] : batch)
        code_.line("  Product{{{}, {}, {}, {}, {}}}{}  // {} | {}", number, product.phase, product.first.offset,
                   product.column().second, started.insert(product.phase).second,
                   number == batch.back().number ? ");" : ",", name(product.first),
                   product.second ? name(*product.second) : "zeros");
    }
  }

  KernelWriter& kernel_;
  Code& code_;
  const Site& site_;
  const ConvForm& form_;
  const Knobs& knobs_;
  const TileMap& map_;
  const Pipeline& pipeline_;
  const TensorTiles& tiles_;
  Position step_;
  Int phases_, product_bytes_;
};

}  // namespace

void emit_products(KernelWriter& kernel, const Schedule& schedule) { ProductsEmitter(kernel, schedule).emit(); }

}  // namespace convfuse
