#include <bit>

#include "codegen/emit/conv_parts.hpp"

namespace convfuse {
namespace {

Coord first_channel(const Schedule& schedule) {
  const TensorTiles& tiles = schedule.pipeline->tiles;
  const Coord slice = Coord::variable("stage.slice", {0, schedule.knobs.hold != 0 ? 0 : tiles.slices - 1});
  return slice * (schedule.knobs.chunks * tiles.chunk_elements);
}

class LoaderEmitter {
 public:
  LoaderEmitter(KernelWriter& kernel, const Schedule& schedule)
      : kernel_(kernel),
        code_(kernel.code),
        site_(kernel.site),
        form_(*site_.form),
        schedule_(schedule),
        knobs_(schedule.knobs),
        tiles_(schedule.pipeline->tiles),
        plan_(schedule.pipeline->loader),
        input_(site_.graph[site_.root].operands[0]) {}

  void emit_load() {
    const auto body = code_.function(fmt::format(
        "template <class Wait> DEVICE void load_box(unsigned char* box, Tile tile, int step, Stage stage, unsigned "
        "thread, Wait wait_for_slot{}) const",
        knobs_.half_operands != 0 ? ", Guard& guard" : ""));
    const Index origin = emit_box_origin(kernel_, schedule_);
    if (plan_.copies) code_.line("wait_for_slot();");
    const auto rounds = code_.loop("round", plan_.pixel_rounds * plan_.chunk_rounds, false);
    if (!plan_.keeps_indices)
      code_.line("thread = fresh(thread) % {};  // or more is hoisted than fits in registers",
                 std::bit_ceil(static_cast<unsigned>(plan_.crew_warps * 32)));
    if (plan_.copies) return for_each_load(origin, [&](const Item& item) { copy_chunk(item); });

    code_.line("uint4 staged[{}][{}];", plan_.pixels, plan_.chunks);
    if (knobs_.half_operands != 0)
      stage_guarded(origin);
    else
      for_each_load(origin, [&](const Item& item) {
        code_.line("float values[{}];", tiles_.chunk_elements);
        load_chunk(item, "values");
        stage_chunk(item, fmt::format("pack<{}, {}>(values)", operand_type(site_, knobs_), tiles_.chunk_elements));
      });
    code_.line("if (round == 0) wait_for_slot();");
    for_each_chunk(origin, [&](const Item& item) {
      code_.line("if ({}) reinterpret_cast<uint4*>(box)[{}] = staged[i][k];", or_true(item.exists), item.place.text());
    });
  }

  /// One request for each 128 bytes of each row of the box.
  void emit_prefetch() {
    const auto body =
        code_.function("DEVICE void prefetch_box(Tile tile, int step, Stage stage, unsigned thread) const");
    Index index = emit_box_origin(kernel_, schedule_);
    const Int line = 128 / size_of(site_.conv_input(knobs_).element);
    const Int width = (tiles_.box[W].strip != 0 ? knobs_.tile_w + tiles_.box[W].halo
                                                : ceil_div(tiles_.box[W].loaded, tiles_.box[W].residues)) *
                      form_.axes[W].step;
    Dims counts{};
    for (const Axis axis : kAxes) counts[axis] = tiles_.box[axis].loaded;
    counts[C] = std::min(tiles_.box_chunks * tiles_.chunk_elements, form_.inputs_per_group);
    counts[W] = std::min(ceil_div(width - 1, line) + 1, ceil_div(form_.axes[W].inputs, line));

    const auto loop = code_.open(fmt::format("for (unsigned request = thread; request < {}; request += {})",
                                             volume(counts), plan_.crew_warps * 32));
    const Index nth = unravel_variable("request", counts, volume(counts));
    for (const Axis axis : kAxes)
      index[axis] = index[axis] + (axis == W ? nth[W] * line : axis == C ? nth[C] : along(axis, nth[axis]).input);
    const Address address = address_of(kernel_, input_, index);
    code_.line("if ({}) prefetch({});", or_true(both(in_range(input_, index), address.inside)), address.pointer);
  }

 private:
  /// One pixel's 16 bytes of channels.
  struct Item {
    NodeId from = 0;  // the input, or its part
    Index index;      // of the first channel
    Coord channel;    // the same, within its group
    Coord place;      // in the box
    std::string exists, inside;
  };

  struct Along {
    Coord input, place;
  };

  /// The digits of an unsigned variable below `size`, W the fastest.
  Index unravel_variable(const std::string& variable, const Dims& counts, Int size) {
    Index digits;
    Int radix = 1;
    for (const Axis axis : {W, H, D, C, N}) {
      if (counts[axis] == 1) continue;
      const std::string digit = fmt::format("int({})", digit_of(variable, size, radix, counts[axis]));
      digits[axis] =
          Coord::variable(code_.let("int", fmt::format("box_{}", letter(axis)), digit), {0, counts[axis] - 1});
      radix *= counts[axis];
    }
    return digits;
  }

  /// Where the box's position `nth` along an axis is in the input, and in shared memory.
  Along along(Axis axis, const Coord& nth) const {
    const BoxAxis& box = tiles_.box[axis];
    const Int step = form_.axes[axis].step;
    const Coord strip = box.strip != 0 ? nth / (box.strip * box.residues) : Coord{};
    const Coord rest = box.strip != 0 ? nth % (box.strip * box.residues) : nth;
    const Coord site = rest / box.residues, residue = rest % box.residues;
    return {strip * (8 * step) + (box.residues == step ? rest : site * step + residue),
            (box.strip != 0 && box.residues == 1 ? nth : strip * box.strip + site) * box.stride +
                residue * box.residue_stride};
  }

  Coord round_digit(Int radix, Int count) const {
    return Coord::variable(digit_of("round", plan_.pixel_rounds * plan_.chunk_rounds, radix, count), {0, count - 1});
  }

  /// The thread's k-th chunk of this round.
  Coord chunk_in_box(const Coord& k) const {
    const Int lanes = tiles_.chunk_lanes;
    return (round_digit(1, plan_.chunk_rounds) * plan_.chunks + k) * lanes +
           Coord::variable(fmt::format("int(thread % {})", lanes), {0, lanes - 1});
  }

  void for_each_chunk(const Index& origin, const auto& visit) {
    const Int lanes = tiles_.chunk_lanes;
    const Int at_once = plan_.crew_warps * 32 / lanes, slots = plan_.pixel_rounds * plan_.pixels * at_once;

    const auto pixels = code_.loop("i", plan_.pixels);
    const Coord slot = round_digit(plan_.chunk_rounds, plan_.pixel_rounds) * plan_.pixels +
                       Coord::unrolled("i", {0, plan_.pixels - 1});
    code_.define("unsigned", "pixel", plus(times(slot.text(), at_once), digit_of("thread", 1, lanes, 1)));
    Dims counts{};
    for (const Axis axis : kAxes) counts[axis] = tiles_.box[axis].loaded;
    const Index nth = unravel_variable("pixel", counts, slots);

    Item item{.from = input_,
              .index = origin,
              .exists = slots > tiles_.loaded_pixels() ? fmt::format("pixel < {}", tiles_.loaded_pixels()) : ""};
    for (const Axis axis : {N, D, H, W}) {
      const Along step = along(axis, nth[axis]);
      item.index[axis] = origin[axis] + step.input;
      item.place = item.place + step.place;
      if (axis != N && form_.axes[axis].meets_padding())
        item.inside = both(item.inside, item.index[axis].within(form_.axes[axis].inputs));
    }

    const auto chunks = code_.loop("k", plan_.chunks);
    const Coord chunk = chunk_in_box(Coord::unrolled("k", {0, plan_.chunks - 1}));
    item.index[C] = origin[C] + chunk * tiles_.chunk_elements;
    item.channel = first_channel(schedule_) + chunk * tiles_.chunk_elements;
    item.place = item.place + chunk * tiles_.chunk_stride;
    visit(item);
  }

  void load_chunk(const Item& item, const std::string& values) {
    const auto elements = code_.loop("j", tiles_.chunk_elements);
    Coord j = Coord::unrolled("j", {0, tiles_.chunk_elements - 1});
    j.run = tiles_.chunk_elements;
    Index index = item.index;
    index[C] = index[C] + j;
    const std::string value = evaluate(kernel_, item.from, index),
                      real = (item.channel + j).within(form_.inputs_per_group);
    code_.line("{}[j] = {};", values, real.empty() ? value : fmt::format("{} ? {} : 0.0F", real, value));
  }

  void stage_chunk(const Item& item, const std::string& packed) {
    code_.line("staged[i][k] = {};",
               item.inside.empty() ? packed : fmt::format("keep_if({}, {})", item.inside, packed));
  }

  /// The guard branches, so all loads come before it.
  void stage_guarded(const Index& origin) {
    const std::string values = fmt::format("values[{}]", plus(times("i", plan_.chunks), "k"));
    code_.line("Chunk values[{}];", plan_.pixels * plan_.chunks);
    for_each_load(origin, [&](const Item& item) { load_chunk(item, values); });
    code_.line("guard.watch(values);");
    for_each_chunk(origin, [&](const Item& item) { stage_chunk(item, fmt::format("guard.to_halves({})", values)); });
  }

  std::string in_range(NodeId id, const Index& index) const {
    std::string condition;
    for (const Axis axis : kAxes) condition = both(condition, index[axis].within(site_.graph[id].shape[axis]));
    return condition;
  }

  void for_each_load(const Index& origin, const auto& visit) {
    if (!plan_.by_parts) return for_each_chunk(origin, visit);
    const Node& input = site_.graph[input_];
    const std::string channel = (first_channel(schedule_) + chunk_in_box(Coord{}) * tiles_.chunk_elements).text();
    Int begin = 0;
    for (const NodeId part : input.operands) {
      const Int end = begin + site_.graph[part].shape[C];
      const auto branch =
          code_.open(std::string(begin > 0 ? "else" : "") +
                     (end == input.shape[C] ? "" : fmt::format("{}if ({} < {})", begin > 0 ? " " : "", channel, end)));
      for_each_chunk(origin, [&](Item item) {
        item.from = part;
        item.index[C] = item.index[C] + Coord::constant(-begin);
        visit(item);
      });
      begin = end;
    }
  }

  void copy_chunk(const Item& item) {
    const Address from = address_of(kernel_, item.from, item.index);
    const std::string read = both(both(in_range(item.from, item.index), from.inside),
                                  form_.groups > 1 ? item.channel.within(form_.inputs_per_group) : "");
    code_.line("if ({}) copy_async(shared_address(box) + {}, {}, {});", or_true(item.exists), (item.place * 16).text(),
               from.pointer, or_true(read));
  }

  KernelWriter& kernel_;
  Code& code_;
  const Site& site_;
  const ConvForm& form_;
  const Schedule& schedule_;
  const Knobs& knobs_;
  const TensorTiles& tiles_;
  const LoaderPlan& plan_;
  NodeId input_;
};

}  // namespace

Index emit_box_origin(KernelWriter& kernel, const Schedule& schedule) {
  const Site& site = kernel.site;
  const ConvForm& form = *site.form;
  const TileMap& map = schedule.region.map;
  const Position step = schedule.knobs.hold != 0 ? Position() : step_position(map);
  Index origin{coordinate(site, map, step, N)};
  if (form.groups > 1)
    origin[C] = coordinate(site, map, Position(), C) / form.outputs_per_group * form.inputs_per_group;
  origin[C] = origin[C] + first_channel(schedule);
  for (const Axis axis : kSpatialAxes) {
    const AxisForm& a = form.axes[axis];
    const BoxAxis& box = schedule.pipeline->tiles.box[axis];
    origin[axis] =
        coordinate(site, map, step, axis, a.phases()) * a.step + look_up(step.below(axis, a.phases()), box.origins);
    if (box.looped)
      origin[axis] =
          origin[axis] + Coord::variable(fmt::format("stage.{}", letter(axis)), {0, a.most_taps() - 1}) * a.spacing;
  }
  for (const Axis axis : kAxes) origin[axis] = origin[axis].named(kernel.code, axis);
  return origin;
}

void emit_loader(KernelWriter& kernel, const Schedule& schedule) {
  if (schedule.knobs.tensor_copies != 0) return emit_tensor_copies(kernel, schedule);
  LoaderEmitter emitter(kernel, schedule);
  emitter.emit_load();
  if (schedule.knobs.prefetch != 0) emitter.emit_prefetch();
}

}  // namespace convfuse
