#include "runtime/compile/compile.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "cache/files.hpp"
#include "cache/hash.hpp"
#include "codegen/lower.hpp"
#include "runtime/compile/cache_archive.hpp"
#include "runtime/compile/kernel_compiler.hpp"
#include "runtime/compile/tuning_records.hpp"
#include "tests/runtime/support.hpp"

namespace convfuse::test {
namespace {

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  return text.replace(text.find(old), old.size(), with);
}

TEST_CASE_FIXTURE(Sandbox, "no change of a spec, a target or an option meets an old plan") {
  const std::string base =
      "{input: [1, 4, 8, 8], dtype: float32, layout: channels_first, math: tf32, outputs: [], ops: [conv: "
      "{out_channels: 4, kernel_size: 3, stride: 1, padding: 1, dilation: 1, groups: 1, bias: true, padding_mode: "
      "zeros}, save: y, leaky_relu: 0.1, group_norm: {num_groups: 2, eps: 1.0e-5}]}";
  std::set<std::string> plans;
  const auto check_fresh = [&](const std::string& text, const Gpu& gpu, bool fuse = true) {
    const Spec spec = Spec::from_text(text);
    const std::string fresh = serialise(lower(spec.graph(), gpu.target, {.fuse = fuse}));
    for (int visit = 0; visit < 2; ++visit)
      CHECK((serialise(find_plan(spec.graph(), gpu, {.fuse = fuse}).plan) == fresh));
    plans.insert(fresh);
  };
  const Gpu hopper{target_for("sm_90a")};
  check_fresh(base, hopper);
  const std::vector<std::pair<std::string, std::string>> changes{{"8, 8", "8, 9"},
                                                                 {"float32", "float16"},
                                                                 {"_first", "_last"},
                                                                 {"tf32", "fp32"},
                                                                 {"outputs: []", "outputs: [y]"},
                                                                 {"channels: 4", "channels: 6"},
                                                                 {"size: 3", "size: 2"},
                                                                 {"stride: 1", "stride: 2"},
                                                                 {"padding: 1", "padding: 2"},
                                                                 {"tion: 1", "tion: 2"},
                                                                 {"groups: 1", "groups: 2"},
                                                                 {"true", "false"},
                                                                 {"zeros", "reflect"},
                                                                 {"0.1", "0.1000001"},
                                                                 {"groups: 2", "groups: 4"},
                                                                 {"1.0e-5", "1.0e-6"}};
  for (const auto& change : changes) {
    CAPTURE(change.second);
    check_fresh(replaced(base, change.first, change.second), hopper);
  }
  check_fresh(base, hopper, false);
  CHECK(plans.size() == changes.size() + 2);

  Gpu smaller = hopper;
  smaller.target.multiprocessors = 2;
  check_fresh(base, smaller);
  smaller.target.shared_bytes_per_block /= 2;
  check_fresh(base, smaller);
  check_fresh(base, {target_for("sm_90")});
  CHECK(Store().list().size() == changes.size() + 5);

  // One graph, but unfused they are one kernel and two.
  check_fresh("{input: [1, 2, 8], ops: [expr: tanh(abs(x))]}", hopper, false);
  check_fresh("{input: [1, 2, 8], ops: [abs, tanh]}", hopper, false);
}

TEST_CASE_FIXTURE(Sandbox, "comments, names and key order cause no miss") {
  precompile(Spec::from_text(kConvSpec));
  const std::size_t entries = Store().list().size();
  CHECK(count_starting_with(take_calls(), "compile") > 0);
  precompile(
      Spec::from_text("# hi\nname: b\nops:\n- conv: {kernel_size: 3, out_channels: 4}\n- tanh\ninput: [1, 2, 5, 9]"));
  CHECK(take_calls().empty());
  CHECK(Store().list().size() == entries);
}

TEST_CASE_FIXTURE(Sandbox, "what another release left in the cache is at worst a miss") {
  const Spec spec = Spec::from_text(kConvSpec);
  const Gpu gpu{target_for("sm_90a"), "A"};
  const Store store;
  store.write(plan_name(spec.graph(), gpu.target, {}, "another generator"), serialise(Plan{}));
  const Compiled first = compile(spec.graph(), gpu, {});
  REQUIRE_FALSE(first.binaries.empty());

  for (const Entry& entry : store.list()) store.write(entry.name, "a format of its own");
  store.write(entry_name(make_record(spec.graph(), gpu)), "a format of its own");
  const Compiled second = compile(spec.graph(), gpu, {});
  CHECK_FALSE(second.tuned);
  CHECK((second.binaries.at(0).cubin == first.binaries.at(0).cubin));
}

TEST_CASE_FIXTURE(Sandbox, "whatever adds to the cache keeps it within its bound") {
  export_cache(Store(), folder / "archive");
  const EntryName huge{EntryKind::Binary, hash_of({"huge"})};
  Store().write(huge, "");
  fs::resize_file(cache / huge.text(), std::uintmax_t{2} << 30);  // all of it a hole
  SUBCASE("a plan") { find_plan(Spec::from_text(kConvSpec).graph(), {target_for("sm_90a")}, {}); }
  SUBCASE("a binary") { KernelCompiler("sm_90a").keep(std::vector<Kernel>{{.source = "a"}}); }
  SUBCASE("an import") { import_cache(Store(), folder / "archive"); }
  CHECK_FALSE(fs::exists(cache / huge.text()));
}

TEST_CASE("offsets have 64 bits where a tensor needs them, and only there") {
  const auto has_wide_offsets = [](int batch) {
    const Spec spec = Spec::from_text(fmt::format("{{input: [{}, 1, 1024, 1024], ops: [max_pool: 2]}}", batch));
    return lower(spec.graph(), target_for("sm_90a")).kernels.at(0).source.contains("* 1048576LL");
  };
  CHECK(has_wide_offsets(2049));
  CHECK_FALSE(has_wide_offsets(512));
}

TEST_CASE("a residual stream stays in half precision, whatever its branches add") {
  const Spec spec = Spec::from_text(R"(
input: [8, 32, 32, 32]
dtype: float16
ops:
  - conv: {out_channels: 32, kernel_size: 3, padding: 1}
  - add: 1
  - save: stream
  - conv: {out_channels: 32, kernel_size: 3, padding: 1}
  - add: 1
  - add: stream
  - instance_norm
)");
  std::string sources;
  for (const Kernel& kernel : lower(spec.graph(), target_for("sm_90a")).kernels) sources += kernel.source;
  CHECK(sources.contains("Half* add_result"));
  CHECK(sources.contains("Half* add_3_result"));
}

TEST_CASE("the work of compiling grows linearly up to 200 ops") {
  struct Work {
    double seconds = 0, source_bytes = 0;
  };
  const auto work_for = [](int blocks) {
    std::string ops;
    for (int i = 0; i < blocks; ++i)
      ops += fmt::format("save: s{0}, conv: {{out_channels: 8, kernel_size: 1}}, group_norm: 2, silu, add: s{0}, ", i);
    const Spec spec = Spec::from_text("{input: [1, 8, 16, 16], ops: [" + ops + "]}");
    const std::clock_t start = std::clock();
    const Plan plan = lower(spec.graph(), target_for("sm_90a"));
    Work work{static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC};
    for (const Kernel& kernel : plan.kernels) work.source_bytes += static_cast<double>(kernel.source.size());
    return work;
  };
  // Eight times the ops. Quadratic growth would give 64.
  const Work few = work_for(5), many = work_for(40);
  CHECK(many.seconds < 24 * few.seconds);
  CHECK(many.source_bytes < 12 * few.source_bytes);
}

TEST_CASE_FIXTURE(Sandbox, "a source compiles once for each architecture, and is stored only when kept") {
  const std::vector<Kernel> kernels{{.source = "a"}, {.source = "b"}, {.source = "a"}};
  const auto compilations = [&](const char* arch, bool keep) {
    KernelCompiler compiler(arch);
    CHECK(compiler.compile(kernels).at(1).cubin == std::string("b\0", 2));
    if (keep) compiler.keep(kernels);
    return count_starting_with(take_calls(), "compile");
  };
  CHECK(compilations("sm_90a", false) == 2);
  CHECK(compilations("sm_90a", true) == 2);
  CHECK(compilations("sm_90a", true) == 0);
  CHECK(compilations("sm_90", true) == 2);
}

TEST_CASE("ptxas's report is read") {
  const Binary binary{.log =
                          "ptxas info    : (C7510) Potential Performance Loss: 2 wgmmas use registers\n"
                          "    24 bytes stack frame, 16 bytes spill stores, 8 bytes spill loads\n"
                          "ptxas info    : Used 168 registers, used 1 barriers"};
  CHECK(binary.registers() == 168);
  CHECK(binary.local_bytes() == 24);
  CHECK(binary.spill_bytes() == 16);
  CHECK(binary.warnings().size() == 1);
}

TEST_CASE_FIXTURE(Sandbox, "a record comes from the cache, then from the same model, then from a similar one") {
  const Spec spec = Spec::from_text(kConvSpec);
  const auto line = [&](const char* arch, const char* model, double ms) {
    return serialise(make_record(spec.graph(), {target_for(arch), model}, {}, ms)) + '\n';
  };
  const Gpu gpu{target_for("sm_90a"), "A"};
  std::string shipped = line("sm_90", "A", 1);
  CHECK_FALSE(find_record(spec.graph(), gpu, shipped));
  shipped += line("sm_90a", "B", 2);
  CHECK(find_record(spec.graph(), gpu, shipped)->ms == 2);
  shipped += line("sm_90a", "A", 3);
  CHECK(find_record(spec.graph(), gpu, shipped)->ms == 3);
  store_record(make_record(spec.graph(), gpu, {}, 4));
  CHECK(find_record(spec.graph(), gpu, shipped)->ms == 4);
  CHECK_FALSE(find_record(Spec::from_text(kNormSpec).graph(), gpu, shipped));
}

TEST_CASE_FIXTURE(Sandbox, "a record steers the plan, whatever else another release put in it") {
  const Spec spec = Spec::from_text(kConvSpec);
  const Gpu gpu{target_for("sm_90a"), "A"};
  const Tuning usual = find_plan(spec.graph(), gpu, {}).plan.tuning;
  const std::string site = usual.begin()->first;
  // `usual` can override only the settings that it names.
  std::vector<Candidate> others = neighbours(spec.graph(), gpu.target, usual, site);
  std::erase_if(others, [&](const Candidate& candidate) {
    return std::ranges::any_of(candidate.choice, [&](const auto& set) { return !usual.at(site).contains(set.first); });
  });
  const Choice other = others.at(0).choice;
  TuningRecord record = make_record(spec.graph(), gpu, {{site, other}, {"gone", {{"a", 1}}}});
  record.choices[site]["unheard_of"] = 7;
  Store().write(entry_name(record), replaced(serialise(record), "{", R"({"new_field": [1], )"));

  CHECK(find_plan(spec.graph(), gpu, {}).plan.tuning.at(site) == other);
  CHECK(find_plan(spec.graph(), gpu, {.tuned = false}).plan.tuning == usual);
  CHECK(find_plan(spec.graph(), gpu, {.choices = usual}).plan.tuning == usual);
}

TEST_CASE_FIXTURE(Sandbox, "a file of records has one line for each graph and GPU") {
  const fs::path file = folder / "records.jsonl";
  const TuningRecord a{.spec = "a", .graph = "1", .ms = 2}, b{.spec = "b", .graph = "2"};
  merge_record(file, b);
  merge_record(file, {.spec = "a", .graph = "1", .ms = 3});
  merge_record(file, a);
  CHECK(read_file(file) == fmt::format("{}\n{}\n", serialise(a), serialise(b)));

  CHECK_THROWS_AS(merge_record(write("notes", "mine"), a), Error);
  CHECK(read_file(folder / "notes") == "mine");
}

}  // namespace
}  // namespace convfuse::test
