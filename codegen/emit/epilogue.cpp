#include "codegen/emit/epilogue.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "codegen/emit/store.hpp"
#include "codegen/graph/centring.hpp"

namespace convfuse {
namespace {

const char* reducer_name(Reducer reducer) {
  return std::array{"Sum", "Max", "Min", "MeanAndVariance", "PeakAndTotal"}.at(static_cast<std::size_t>(reducer));
}

class EpilogueEmitter {
 public:
  EpilogueEmitter(KernelWriter& kernel, const Schedule& schedule)
      : kernel_(kernel),
        code_(kernel.code),
        site_(kernel.site),
        graph_(site_.graph),
        schedule_(schedule),
        region_(schedule.region),
        map_(region_.map),
        thread_(thread_position(map_)) {}

  void emit() {
    find_shared_maps();
    emit_carried();
    const bool conv = site_.kind == Site::Kind::Conv;
    const std::string acc = conv ? fmt::format("float (&acc)[{}], ", map_.size(Level::Register)) : "";
    if (conv) arrays_[site_.root] = "acc";
    {
      const auto body = code_.function("DEVICE void epilogue(" + acc +
                                       "Carried& carried, Tile tile, int step, int team, int warp) const");
      emit_part(false);
    }
    const auto body = code_.function("DEVICE void finish(Carried& carried, Tile tile, int team, int warp) const");
    emit_part(true);
  }

 private:
  const Placed& operand_of(const Placed& reduce) const { return *region_.find(graph_[reduce.id].operands[0]); }
  bool is_reduce(const Placed& node) const { return graph_[node.id].is<Reduce>(); }
  bool is_carried(const Placed& node) const {
    return node.needed && is_reduce(node) && node.late && !operand_of(node).late;
  }
  Digits registers(const Placed& node) const { return renumbered(map_.kept(Level::Register, node.block)); }
  std::string name_of(NodeId id) const {
    return fmt::format("{}_n{}", graph_[id].label.empty() ? "value" : graph_[id].label, id);
  }
  const char* reducer_of(const Placed& node) const { return reducer_name(graph_[node.id].as<Reduce>()->reducer); }

  std::string type_of(NodeId id) const {
    if (const auto* reduce = graph_[id].as<Reduce>()) return type_name(state_of(reduce->reducer));
    const auto* source = graph_[id].as<Source>();
    const Element element = source ? (*site_.buffers)[source->tensor].element : Element::Float32;
    return is_number(element) ? "float" : type_name(element);
  }

  /// Maps are evaluated inside the loop that uses them. One that several loops use gets a loop of its own.
  void find_shared_maps() {
    std::map<NodeId, std::set<NodeId>> loops;
    for (std::size_t i = 0; i < region_.sinks.size(); ++i)
      loops[region_.sinks[i].id].insert(-1 - static_cast<NodeId>(i));
    for (const auto& node : std::views::reverse(region_.nodes)) {
      if (!node.needed || graph_[node.id].is<Conv>()) continue;
      std::set<NodeId> mine = loops[node.id];
      if (!is_reduce(node) && mine.size() > 1) shared_.insert(node.id);
      if (is_reduce(node) || mine.size() > 1) mine = {node.id};
      for (const NodeId operand : graph_[node.id].operands) loops[operand].insert_range(mine);
    }
  }

  void emit_carried() {
    code_.write("");
    const auto body = code_.open("struct Carried", "};");
    if (schedule_.follower) code_.line("Following<next::Follower> following;");
    std::string clears;
    for (const Placed& node : region_.nodes) {
      if (!is_carried(node)) continue;
      code_.line("{} {}[{}];", type_of(node.id), name_of(node.id), count_of(registers(node)));
      clears += fmt::format(" clear<{}>({});", reducer_of(node), name_of(node.id));
    }
    if (!clears.empty()) code_.line("DEVICE Carried() {{{} }}", clears);
  }

  void emit_part(bool late) {
    code_.define("int", "lane", "lane_index()");
    for (const Placed& node : region_.nodes) {
      if (!node.needed) continue;
      if (is_reduce(node) && operand_of(node).late == late) fold_registers(node);
      if (is_reduce(node) && node.late == late) merge_threads(node);
      if (shared_.contains(node.id) && node.late == late) keep_map(node);
      if (node.late == late) round_as_read_back(node);
    }
    for (std::size_t i = 0; i < region_.sinks.size(); ++i) {
      const Placed& node = *region_.find(region_.sinks[i].id);
      const ValueAt value = [&](const Position& position) { return value_at(node, position); };
      if (node.late != late) continue;
      if (schedule_.gather)
        emit_gather(kernel_, schedule_, value);
      else if (schedule_.follower)
        emit_hand_over(kernel_, schedule_, value);
      else
        emit_store(kernel_, schedule_, i, value);
    }
  }

  std::string value_at(const Placed& node, const Position& position) {
    const InRegisters in_registers = [&](NodeId id) -> std::optional<std::string> {
      const auto array = arrays_.find(id);
      if (array == arrays_.end()) return std::nullopt;
      return fmt::format("{}[{}]", array->second, position.number(registers(*region_.find(id))).text());
    };
    if (const auto held = in_registers(node.id)) return *held;
    return evaluate(kernel_, node.id, index_of(kernel_, map_, position, node), in_registers);
  }

  void keep_map(const Placed& node) {
    const Digits digits = registers(node);
    code_.line("{} {}[{}];", type_of(node.id), name_of(node.id), count_of(digits));
    const auto loop = code_.loop("r", count_of(digits));
    code_.line("{}[r] = {};", name_of(node.id), value_at(node, thread_.with(digits, "r")));
    arrays_[node.id] = name_of(node.id);
  }

  /// A mean taken here must cancel the value that a later kernel reads back, so both are of the rounded value.
  /// On a flat image, a norm would otherwise magnify the rounding error.
  void round_as_read_back(const Placed& node) {
    const auto read_back = std::ranges::find_last(region_.sinks, node.id, &Sink::id);
    if (read_back.empty() || size_of(read_back.front().to.element) != 2) return;
    const auto is_here = [&](NodeId user) { return region_.find(user) && region_.find(user)->needed; };
    const std::vector<NodeId>& users = site_.users[node.id];
    if (std::ranges::none_of(users, is_here) || std::ranges::all_of(users, is_here) || !is_centred(graph_, node.id))
      return;
    code_.line("round_in_place<{}>({});  // as it is read back", type_name(read_back.front().to.element),
               arrays_.at(node.id));
  }

  void fold_registers(const Placed& node) {
    const Placed& from = operand_of(node);
    const Digits kept = registers(node);
    Digits folded = map_.dropped(Level::Register, node.block);
    std::erase_if(folded, [&](const Digit& digit) { return !digit.survives(from.block); });
    folded = renumbered(folded);
    const std::string array = (is_carried(node) ? "carried." : "") + name_of(node.id);

    code_.line("// {}: {}{}.", graph_[node.id].label, node.partial ? "this tile's part of " : "",
               describe(graph_, node.id));
    if (!is_carried(node)) code_.line("{} {}[{}];", type_of(node.id), array, count_of(kept));
    const auto outer = code_.loop("r", count_of(kept));
    code_.line("{} values[{}];", type_of(from.id), count_of(folded));
    code_.line("bool valid[{}];", count_of(folded));
    {
      const auto inner = code_.loop("i", count_of(folded));
      const Position position = thread_.with(kept, "r").with(folded, "i");
      code_.line("values[i] = {};", value_at(from, position));
      std::string valid;
      for (const Axis axis : kAxes)
        if (node.shape[axis] * (node.block[axis] / from.block[axis]) > from.shape[axis])
          valid = both(
              valid,
              coordinate(site_, map_, position, axis, from.block[axis]).named(code_, axis).within(from.shape[axis]));
      code_.line("valid[i] = {};", or_true(valid));
    }
    const std::string mine = fmt::format("fold({}{{}}, values, valid)", reducer_of(node));
    code_.line("{}[r] = {};", array,
               is_carried(node) ? fmt::format("{}::merge({}[r], {})", reducer_of(node), array, mine) : mine);
    arrays_[node.id] = array;
  }

  Digits newly_dropped(const Placed& node, Level level) const {
    Digits digits = map_.dropped(level, node.block);
    std::erase_if(digits, [&](const Digit& digit) { return !digit.survives(operand_of(node).block); });
    return digits;
  }

  void merge_threads(const Placed& node) {
    const std::string& array = arrays_.at(node.id);
    Int lanes = 0;
    for (const Digit& digit : newly_dropped(node, Level::Lane)) lanes |= (digit.count - 1) * digit.radix;
    const Digits warps = renumbered(newly_dropped(node, Level::Warp));
    if (warps.empty()) {
      if (lanes != 0) code_.line("merge_lanes<{}, {:#07b}>({});", reducer_of(node), lanes, array);
      return;
    }

    // Threads that differ in any other digit have states of their own.
    Digits others;
    for (const Level level : {Level::Lane, Level::Warp})
      for (const Digit& digit : map_.kept(level))
        if (!holds(newly_dropped(node, level), digit)) others.push_back(digit);
    others = renumbered(others);
    const Int count = count_of(registers(node)), all = count * count_of(others);
    const Coord mine = thread_.number(others) * count;
    const auto block = code_.open("");
    code_.line("auto* const parts = {};", scratch(schedule_, type_of(node.id), 0));
    code_.line("auto* const merged = {};", scratch(schedule_, type_of(node.id), merge_scratch(site_, region_).parts));
    code_.line("merge_lanes_into<{}, {:#07b}>({}, {});", reducer_of(node), lanes,
               plus("parts", (thread_.number(warps) * all + mine).text()), array);
    code_.write(sync_team(map_));
    code_.line("merge_parts<{}, {}, {}, {}>(merged, parts, warp * 32 + lane);", reducer_of(node), count_of(warps), all,
               map_.size(Level::Warp) * 32);
    code_.write(sync_team(map_));
    const auto loop = code_.loop("r", count);
    code_.line("{}[r] = merged[{}];", array, plus(mine.base, "r"));
  }

  KernelWriter& kernel_;
  Code& code_;
  const Site& site_;
  const Graph& graph_;
  const Schedule& schedule_;
  const Region& region_;
  const TileMap& map_;
  Position thread_;
  std::set<NodeId> shared_;
  std::map<NodeId, std::string> arrays_;  // the nodes that are in registers by now
};

}  // namespace

void emit_epilogue(KernelWriter& kernel, const Schedule& schedule) { EpilogueEmitter(kernel, schedule).emit(); }

}  // namespace convfuse
