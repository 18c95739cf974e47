#include <doctest/doctest.h>

#include <algorithm>
#include <future>

#include "runtime/measure/testbed.hpp"
#include "tests/runtime/support.hpp"

namespace convfuse::test {
namespace {

/// A caller's stream and buffers, filled with random data.
class Caller {
 public:
  Caller(const Spec& spec, std::size_t workspace_bytes, std::uint64_t seed = 0)
      : queue(find_gpu({})),
        tensors(tensor_memory_.place(spec.tensors()).pointers),
        workspace(workspace_memory_.reserve(workspace_bytes)),
        spec_(spec) {
    fill(seed);
  }

  void fill(std::uint64_t seed) {
    inputs_ = random_tensors(spec_.graph(), seed);
    for (std::size_t i = 0; i < inputs_.size(); ++i) queue.upload(tensors[i], inputs_[i].bytes());
    queue.fill(workspace.data, 0xff, workspace.bytes);
    queue.wait();
  }

  bool has_right_results() const {
    HostTensors results = inputs_;
    for (std::size_t i = 0; i < results.size(); ++i) queue.download(results[i].bytes(), tensors[i]);
    return Expected(spec_.graph(), inputs_).check(results).ok();
  }

 private:
  Arena tensor_memory_, workspace_memory_;

 public:
  Queue queue;
  std::vector<void*> tensors;
  Workspace workspace;

 private:
  Spec spec_;
  HostTensors inputs_;
};

TEST_SUITE("any driver") {
  TEST_CASE_FIXTURE(Sandbox, "a pipeline gives the reference's results, fused or not") {
    const Spec spec = Spec::from_text(kNormSpec);
    for (const bool fuse : {true, false}) {
      const Pipeline pipeline(spec, {.fuse = fuse});
      const Caller caller(spec, pipeline.workspace_bytes());
      CHECK_FALSE(caller.has_right_results());
      pipeline.run(caller.tensors, caller.workspace, caller.queue.stream());
      CHECK(caller.has_right_results());
    }
  }

  TEST_CASE_FIXTURE(Sandbox, "one pipeline runs from several threads and streams") {
    const Spec spec = Spec::from_text(kNormSpec);
    const Pipeline pipeline(spec);
    const auto use = [&](std::uint64_t seed) {
      const Caller caller(spec, pipeline.workspace_bytes(), seed);
      // From a thread that has no context.
      std::async(std::launch::async, [&] {
        pipeline.run(caller.tensors, caller.workspace, caller.queue.stream());
      }).get();
      return caller.has_right_results();
    };
    std::vector<std::future<bool>> threads(4);
    for (std::size_t i = 0; i < threads.size(); ++i) threads[i] = std::async(std::launch::async, use, i);
    for (std::future<bool>& thread : threads) CHECK(thread.get());
  }

  TEST_CASE_FIXTURE(Sandbox, "frozen weights hold until they are refitted") {
    // Too many weights for shared memory, so a kernel of their own packs them.
    const Spec spec = Spec::from_text("{input: [1, 128, 4, 4], ops: [conv: {out_channels: 128, kernel_size: 3}]}");
    const Pipeline pipeline(spec);
    Caller caller(spec, pipeline.workspace_bytes());
    std::vector<void*> parameters = caller.tensors;
    parameters.front() = parameters.back() = nullptr;
    FrozenPipeline frozen(pipeline, parameters, caller.queue.stream());
    REQUIRE(frozen.workspace_bytes() < pipeline.workspace_bytes());
    const auto is_right = [&] {
      frozen.run(caller.tensors, {caller.workspace.data, frozen.workspace_bytes()}, caller.queue.stream());
      return caller.has_right_results();
    };
    CHECK(is_right());
    caller.fill(1);
    CHECK_FALSE(is_right());
    frozen.refit(parameters, caller.queue.stream());
    CHECK(is_right());
  }

  TEST_CASE_FIXTURE(Sandbox, "a run can be captured in a CUDA graph") {
    const Spec spec = Spec::from_text(kNormSpec);
    const Pipeline pipeline(spec);
    Caller caller(spec, pipeline.workspace_bytes());
    CHECK(caller.queue.median_ms([&] { pipeline.run(caller.tensors, caller.workspace, caller.queue.stream()); }) > 0);
  }
}

TEST_CASE_FIXTURE(Sandbox, "a run asks the driver for nothing but launches") {
  const Spec spec = Spec::from_text(kNormSpec);
  const Pipeline pipeline(spec, {.fuse = false});  // for several kernels
  const Caller caller(spec, pipeline.workspace_bytes());
  take_calls();
  pipeline.run(caller.tensors, caller.workspace);
  const std::vector<std::string> calls = take_calls();
  CHECK(calls.size() > 1);
  CHECK(count_starting_with(calls, "launch") == calls.size());
}

TEST_CASE_FIXTURE(Sandbox, "bad buffers are refused before any launch") {
  const Spec spec = Spec::from_text(kNormSpec);
  const Pipeline pipeline(spec, {.fuse = false});  // for a workspace
  Caller caller(spec, pipeline.workspace_bytes());
  std::vector<void*>& tensors = caller.tensors;
  const FrozenPipeline frozen(pipeline, tensors);
  const auto moved = [](void* pointer, std::size_t bytes) { return static_cast<char*>(pointer) + bytes; };
  const auto running_var = std::ranges::find(spec.tensors(), "batch_norm.running_var", &TensorInfo::name);
  const char* cause = "";

  SUBCASE("too few") { tensors.pop_back(), cause = "buffers were given"; }
  SUBCASE("null") { tensors[1] = nullptr, cause = "'conv.weight' is null"; }
  SUBCASE("misaligned") { tensors[0] = moved(tensors[0], 4), cause = "'input' must start at a multiple of 16"; }
  SUBCASE("output over the input's end") {
    tensors.back() = moved(tensors[0], spec.tensors()[0].bytes() - 16), cause = "must not overlap";
  }
  SUBCASE("statistics over a weight") {
    tensors[running_var - spec.tensors().begin()] = tensors[1], cause = "must not overlap 'conv.weight'";
  }
  SUBCASE("short workspace") { caller.workspace.bytes = frozen.workspace_bytes() - 1, cause = "are needed"; }
  SUBCASE("null workspace") { caller.workspace.data = nullptr, cause = "'workspace' is null"; }
  SUBCASE("misaligned workspace") { caller.workspace.data = moved(caller.workspace.data, 8), cause = "multiple of 16"; }
  SUBCASE("workspace over the input") { caller.workspace.data = tensors[0], cause = "the workspace overlaps 'input'"; }

  take_calls();
  CHECK_THROWS_WITH_AS(pipeline.run(tensors, caller.workspace), doctest::Contains(cause), Error);
  CHECK_THROWS_WITH_AS(frozen.run(tensors, caller.workspace), doctest::Contains(cause), Error);
  CHECK(take_calls().empty());
}

TEST_CASE_FIXTURE(Sandbox, "a weight that is null cannot be frozen") {
  const Spec spec = Spec::from_text(kConvSpec);
  const Pipeline pipeline(spec);
  Caller caller(spec, pipeline.workspace_bytes());
  caller.tensors[1] = nullptr;
  CHECK_THROWS_WITH_AS(FrozenPipeline(pipeline, caller.tensors), doctest::Contains("'conv.weight' is null"), Error);
}

TEST_CASE_FIXTURE(Sandbox, "inputs may share memory") {
  const Spec spec = Spec::from_text("{input: [1, 2, 8], tensors: {other: [1, 2, 8]}, ops: [mul: other]}");
  const Pipeline pipeline(spec);
  Caller caller(spec, pipeline.workspace_bytes());
  caller.tensors[1] = caller.tensors[0];
  CHECK_NOTHROW(pipeline.run(caller.tensors, caller.workspace));
}

TEST_CASE("the target is the real device's") {
  CHECK(find_gpu({}).target.multiprocessors == 4);
  CHECK(find_gpu({}).target.has_wgmma());
  CHECK_FALSE(find_gpu({.arch = "sm_90"}).target.has_wgmma());
  CHECK_THROWS_WITH_AS(find_gpu({.arch = "sm_80"}), doctest::Contains("cannot run code for sm_80"), Error);
  CHECK_THROWS_WITH_AS(find_gpu({.device = 1}), doctest::Contains("no GPU number 1"), Error);
  CHECK(find_or_assume_gpu({.arch = "sm_80"}).target.multiprocessors == 108);
}

TEST_CASE("the caller's own context is used") {
  int own_context = 0;
  const ContextScope scope(&own_context);
  CHECK(context_on(find_gpu({})) == &own_context);
}

}  // namespace
}  // namespace convfuse::test
