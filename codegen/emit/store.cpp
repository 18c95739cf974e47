#include "codegen/emit/store.hpp"

#include <algorithm>
#include <bit>

namespace convfuse {
namespace {

class StoreEmitter {
 public:
  StoreEmitter(KernelWriter& kernel, const Schedule& schedule, std::size_t number)
      : kernel_(kernel),
        code_(kernel.code),
        schedule_(schedule),
        map_(schedule.region.map),
        to_(schedule.region.sinks[number].to),
        plan_(schedule.stores[number]),
        node_(*schedule.region.find(schedule.region.sinks[number].id)),
        buffer_(kernel.write(to_.buffer)),
        scratch_at_(merge_scratch(kernel.site, schedule.region).bytes()) {
    for (std::size_t earlier = 0; earlier < number; ++earlier) scratch_at_ += schedule.stores[earlier].shared_bytes;
  }

  void emit(const ValueAt& value_at) {
    code_.line("// Store {}{}.", buffer_, plan_.mode == kFromRegisters ? "" : ", by way of runs in shared memory");
    const auto rounds = plan_.rounds.empty() ? code_.open("") : code_.loop("round", count_of(plan_.rounds));
    const Position round = thread_position(map_).with(plan_.rounds, "round");
    const Position vector = round.with(plan_.vectors, "v");
    code_.line("{} out[{}][{}];", is_number(to_.element) ? "float" : type_name(to_.element), count_of(plan_.vectors),
               width());
    {
      const auto vectors = code_.loop("v", count_of(plan_.vectors));
      const auto elements = code_.loop("j", width());
      code_.line("out[v][j] = {};", value_at(vector.with(plan_.vector, "j")));
    }
    if (plan_.mode == kFromRegisters) return store_directly(vector);

    const std::string sync = plan_.team_wide ? sync_team(map_) : "__syncwarp();";
    const std::string mine = plan_.team_wide ? "" : times("warp", count_of(plan_.runs) * plan_.pitch);
    code_.line("auto* const runs = {};", plus(scratch(schedule_, type_name(to_.element), scratch_at_), mine));
    if (plan_.mode == kBulkRuns) code_.line("bulk_wait<0>();");
    code_.write(sync);
    gather_runs(vector);
    if (plan_.mode == kBulkRuns) code_.line("fence_async_proxy();");
    code_.write(sync);
    drain_runs(round.without(plan_.along_run).without(plan_.runs));
  }

 private:
  Int width() const { return count_of(plan_.vector); }

  std::string in_bounds(const Index& index, const auto& matters) const {
    std::string condition;
    for (const Axis axis : kAxes)
      if (matters(axis)) condition = both(condition, index[axis].within(node_.shape[axis]));
    return condition;
  }
  std::string in_bounds(const Index& index) const {
    return in_bounds(index, [](Axis) { return true; });
  }
  std::string offset(const Index& index) const { return offset_of(index, node_.shape, to_.strides); }

  void store_directly(const Position& vector) {
    const auto vectors = code_.loop("v", count_of(plan_.vectors));
    Index index = index_of(kernel_, map_, vector, node_);
    const Int split = schedule_.knobs.split;
    index[N] = index[N] * split + Coord::variable("tile.k", {0, split - 1});
    const std::string owner = both(is_owner(map_, node_, Level::Lane), is_owner(map_, node_, Level::Warp));
    code_.line("store<{}>({}, {}, out[v]);", width(), or_true(both(owner, in_bounds(index))),
               pointer_to(buffer_, index, node_.shape, to_.strides));
  }

  void gather_runs(const Position& vector) {
    const auto vectors = code_.loop("v", count_of(plan_.vectors));
    Coord place = vector.number(plan_.runs) * plan_.pitch;
    if (!plan_.aligned) {
      const std::string start = or_zero(offset(index_of(kernel_, map_, vector.without(plan_.along_run), node_)));
      const Int mask = 16 / size_of(to_.element) - 1;
      place =
          place + Coord::variable(code_.let("int", "skew", fmt::format("{} & {}", grouped(start), mask)), {0, mask});
    }
    Digits in_memory = plan_.along_run;
    for (Digit& digit : in_memory) digit.radix = digit.stride / node_.block[digit.axis] * to_.strides[digit.axis];
    place = place + vector.number(in_memory);

    // Rows lie end to end in a run, so what hangs over the end of one must not land in the next.
    const auto is_row = [&](Axis axis) {
      return axis != plan_.run_axis && to_.strides[axis] < to_.strides[plan_.run_axis];
    };
    const std::string wanted =
        both(is_owner(map_, node_, Level::Lane), in_bounds(index_of(kernel_, map_, vector, node_), is_row));
    code_.line("{}stash<{}>({}, out[v]);", wanted.empty() ? "" : "if (" + wanted + ") ", width(),
               plus(plus("runs", grouped(place.base)), grouped(place.offset)));
  }

  void drain_runs(const Position& round) {
    const Int warps = plan_.team_wide ? map_.size(Level::Warp) : 1, runs = count_of(plan_.runs);
    const auto vectors = static_cast<std::uint64_t>(std::max<Int>(plan_.longest * size_of(to_.element) / 16, 1));
    const Int lanes = plan_.mode == kBulkRuns ? 1 : std::min<Int>(static_cast<Int>(std::bit_ceil(vectors)), 32);
    const Int at_once = warps * 32 / lanes;
    {
      const auto passes = code_.loop("pass", ceil_div(runs, at_once));
      code_.line("const int run = {};",
                 plus(plus(times("pass", at_once), times(lanes == 32 ? "" : digit_of("lane", 32, lanes, 32), warps)),
                      warps > 1 ? "warp" : ""));
      const Index start = index_of(kernel_, map_, round.with(plan_.runs, "run", runs, false), node_);
      const Coord& along = start[plan_.run_axis];
      const Int extent = node_.shape[plan_.run_axis];
      const std::string span = along.high() + plan_.run_span <= extent
                                   ? std::to_string(plan_.run_span)
                                   : fmt::format("min({}, {} - {})", plan_.run_span, extent, grouped(along.text()));
      const std::string wanted = both(runs % at_once == 0 ? "" : fmt::format("run < {}", runs), in_bounds(start));
      const auto guarded = code_.open(fmt::format("if ({})", or_true(wanted)));
      code_.line("const Run<{}, {}> piece({}, {}, runs + run * {}, {});", type_name(to_.element), plan_.aligned,
                 buffer_, or_zero(offset(start)), plan_.pitch, times(span, plan_.longest / plan_.run_span));
      if (plan_.mode == kBulkRuns)
        code_.line("piece.copy_in_bulk();");
      else
        code_.line("piece.copy<{0}, {1}>(lane % {0});", lanes, plan_.longest);
    }
    if (plan_.mode == kBulkRuns) code_.line("bulk_commit();");
  }

  KernelWriter& kernel_;
  Code& code_;
  const Schedule& schedule_;
  const TileMap& map_;
  const Destination& to_;
  const StorePlan& plan_;
  const Placed& node_;
  std::string buffer_;
  Int scratch_at_;
};

}  // namespace

void emit_store(KernelWriter& kernel, const Schedule& schedule, std::size_t number, const ValueAt& value_at) {
  StoreEmitter(kernel, schedule, number).emit(value_at);
}

void emit_stash(Code& code, const Schedule& schedule, const std::string& pointer, const ValueAt& value_at,
                const std::function<Coord(const Position&)>& place_of) {
  const StorePlan& plan = schedule.stores.front();
  const Int width = count_of(plan.vector);
  const Position vector = thread_position(schedule.region.map).with(plan.vectors, "v");
  const auto vectors = code.loop("v", count_of(plan.vectors));
  code.line("float values[{}];", width);
  {
    const auto elements = code.loop("j", width);
    code.line("values[j] = {};", value_at(vector.with(plan.vector, "j")));
  }
  const Coord place = place_of(vector);
  code.line("stash<{}>({}, values);", width, plus(plus(pointer, grouped(place.base)), grouped(place.offset)));
}

}  // namespace convfuse
