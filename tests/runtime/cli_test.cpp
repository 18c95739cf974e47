#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>

#include "cache/files.hpp"
#include "runtime/files/safetensors.hpp"
#include "runtime/program.hpp"
#include "runtime/reference/host_tensor.hpp"
#include "tests/runtime/support.hpp"

namespace convfuse::test {
namespace {

struct Cli : Sandbox {
  Cli() { write("a.yaml", kConvSpec); }

  /// Returns what it printed.
  Outcome expect(int status, const std::string& line, const std::string& words = "") const {
    Outcome outcome = shell(line);
    INFO(line, "\n", outcome.output);
    CHECK(outcome.status == status);
    CHECK(outcome.says(words));
    return outcome;
  }

  long compilations(const std::string& line) const {
    take_calls();
    expect(0, line);
    return count_starting_with(take_calls(), "compile");
  }

  void write_inputs(const HostTensors& tensors) const {
    std::vector<TensorInfo> infos;
    std::string data;
    for (const HostTensor& tensor : tensors) {
      if (tensor.info().role == Role::Output) continue;
      infos.push_back(tensor.info());
      const auto ordered = is_in_file_order(tensor.info()) ? std::vector(tensor.bytes().begin(), tensor.bytes().end())
                                                           : to_file_order(tensor.info(), tensor.bytes());
      data.append(reinterpret_cast<const char*>(ordered.data()), ordered.size());
    }
    write("in.safetensors", safetensors_header(infos) + data);
  }

  HostTensors read_results(HostTensors tensors) const {
    const MappedFile file(folder / "out.safetensors");
    for (HostTensor& tensor : tensors) {
      if (!is_written(tensor.info())) continue;
      const auto bytes = find_tensor(parse_safetensors(file.bytes()), tensor.info());
      std::ranges::copy(is_in_file_order(tensor.info()) ? bytes : to_memory_order(tensor.info(), bytes),
                        tensor.bytes().begin());
    }
    return tensors;
  }
};

TEST_SUITE("any driver") {
  TEST_CASE_FIXTURE(Cli, "run reads and writes tensor files on either device") {
    const Spec spec = Spec::from_file(write("last.yaml", std::string(kNormSpec) + "layout: channels_last\n"));
    const HostTensors inputs = random_tensors(spec.graph(), 5);
    write_inputs(inputs);
    for (const std::string device : {"cpu", "cuda:0"}) {
      fs::remove(folder / "out.safetensors");
      expect(0, "convfuse run last.yaml --tensors in.safetensors --output out.safetensors --device " + device);
      CHECK(Expected(spec.graph(), inputs).check(read_results(inputs)).ok());
    }
    expect(0, "convfuse verify last.yaml --tensors in.safetensors --reference unfused", "1 passed");
    expect(1, "convfuse run a.yaml --tensors in.safetensors", "in.safetensors: tensor 'input' has shape [2, 3, 6, 6]");
    expect(0, "convfuse run a.yaml", "seeded random data");
  }

  TEST_CASE_FIXTURE(Cli, "verify and bench go on after a bad spec") {
    write("bad.yaml", "input: [1, 2, 3]\nops: [rleu]");
    CHECK(expect(1, "convfuse verify bad.yaml a.yaml", "1 passed, 1 failed").says("bad.yaml:2:"));
    expect(1, "convfuse bench bad.yaml a.yaml --no-cudnn --frozen --kernels --json times", "registers");
    CHECK(read_file(folder / "times").starts_with(R"({"spec":"a","ms":0.)"));
  }
}

TEST_CASE_FIXTURE(Cli, "verify fails on a wrong result") {
  expect(1, "MOCK_CUDA_FAULT=idle convfuse verify a.yaml", "FAIL");
}

TEST_CASE_FIXTURE(Cli, "bench warns of a slow card") {
  CHECK_FALSE(expect(0, "convfuse bench a.yaml --no-cudnn").says("warning"));
  expect(0, "MOCK_CUDA_FAULT=slow convfuse bench a.yaml --no-cudnn", "busy or throttled");
}

TEST_CASE_FIXTURE(Cli, "a crashed kernel costs only its own spec") {
  write("b.yaml", "{input: [1, 2, 8], ops: [mul: 12345]}");
  expect(1, "MOCK_CUDA_FAULT=crash:12345 convfuse bench a.yaml b.yaml a.yaml --no-cudnn --json times",
         "b.yaml: a kernel crashed");
  CHECK(std::ranges::count(read_file(folder / "times"), '\n') == 2);
}

TEST_CASE_FIXTURE(Cli, "tune logs its trials, and saves a record that bench uses") {
  expect(0, "convfuse bench a.yaml --no-cudnn", " untuned");
  expect(0, "convfuse tune a.yaml --budget 0 --log log --save records", "1 candidates");
  CHECK(read_file(folder / "log").contains(R"("registers":32)"));
  CHECK(read_file(folder / "records").starts_with(R"({"spec":"a",)"));
  expect(0, "convfuse bench a.yaml --no-cudnn", " tuned");
  expect(0, "convfuse bench a.yaml --no-cudnn --untuned", " untuned");
  expect(0, "convfuse cache clear --keep-tuning && convfuse cache list", "1 entries");
  expect(0, "echo mine > cache/notes && convfuse cache clear && convfuse cache list && test -f cache/notes",
         "0 entries");
}

TEST_CASE_FIXTURE(Cli, "a missing piece gets one sentence, and the output file stays as it was") {
  write("out", "old");
  write("big.yaml", "{input: [1, 2, 999], ops: [relu]}");
  for (const auto& [setting, advice] : std::vector<std::pair<std::string, std::string>>{
           {"MOCK_CUDA_FAULT=no-device", "no NVIDIA GPU is visible; check nvidia-smi"},
           {"MOCK_CUDA_FAULT=old-driver", "supports only CUDA 11.4; update it"},
           {"CONVFUSE_NVRTC=/nowhere", "NVRTC was not found; install CUDA"},
           {"MOCK_CUDA_FAULT=newer-compiler", "cannot load the compiled kernels; update it"},
           {"MOCK_CUDA_FAULT=no-memory", "too little free memory"},
           {"MOCK_CUDA_FAULT=crash", "a kernel crashed"},
           {"trap '' XFSZ; ulimit -f 1;", "cannot write"}}) {
    const std::string device = setting.starts_with("trap") ? "cpu" : "cuda";
    const Outcome outcome = expect(1, setting + " convfuse run big.yaml -o out --device " + device, advice);
    CHECK(std::ranges::count(outcome.output, '\n') == (outcome.says("random data") ? 2 : 1));
    CHECK(read_file(folder / "out") == "old");
  }
  expect(0, "MOCK_CUDA_FAULT=no-device convfuse run a.yaml", "Computing on the CPU, as no NVIDIA GPU is visible.");
}

TEST_CASE_FIXTURE(Cli, "mistakes on the command line are named") {
  expect(2, "convfuse run a.yaml --device gpu", "cuda, cuda:N or cpu");
  expect(2, "convfuse explain a.yaml --choose conv:rows", "SITE:NAME=NUMBER");
  expect(0, "convfuse explain a.yaml --choose nowhere:rows=1", "has no site 'nowhere'");
  expect(0, "convfuse explain a.yaml --choose conv:rows=1", "cannot take 'conv:rows=1'");
  CHECK_FALSE(expect(0, "convfuse explain a.yaml --choose conv:loop=0,warps=2").says("warning"));
  expect(1, "convfuse compile a.yaml --arch sm_52", "'sm_52' is not supported");
  expect(1, "convfuse run a.yaml -o missing/out", "cannot write 'missing/out'");
  expect(1, "convfuse run a.yaml --tensors a.yaml", "a.yaml: it is not a safetensors file");
}

TEST_CASE_FIXTURE(Cli, "a spec over a limit is refused within 200 MB and 5 seconds") {
  std::string doubling = "- &a0 [1, 1]\n";
  for (int i = 1; i < 60; ++i) doubling += fmt::format("- &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  write("aliases", doubling);
  write("nested", std::string(200'000, '['));
  write("wide", "{input: [1, 1, 1000000000], ops: [conv: {out_channels: 1, kernel_size: 500000000}]}");
  write("large", "{input: [1000000, 1000000, 1000000], ops: []}");
  for (const std::string file : {"aliases", "nested", "wide", "large", "/dev/zero"})
    expect(1, "ulimit -v 200000; ulimit -t 5; convfuse explain " + file, "over the limit");
}

TEST_CASE_FIXTURE(Cli, "names reach neither generated source nor a path") {
  write("b.yaml", R"(
name: ../../hostile
input: [1, 2, 8]
tensors: {"../hostile */ #error": [1]}
outputs: ["hostile;"]
ops: [conv: {out_channels: 2, kernel_size: 3, name: "hostile\""}, save: "hostile;", mul: "../hostile */ #error"])");
  expect(0, "mkdir -p a/b && convfuse compile b.yaml --emit a/b/c && ls a/b/c/*.cu && ! grep -ri hostile a cache");
  expect(0, "convfuse export b.yaml -o a/b/d && ! grep -rE 'hostile[ ;\"]|/hostile' a/b/d");
  CHECK(expect(0, "find . -iname '*hostile*' -not -path './a/b/d/*'").output.empty());
}

TEST_CASE_FIXTURE(Cli, "--no-fuse gives each op a kernel of its own") {
  CHECK(compilations("convfuse compile a.yaml") < compilations("convfuse compile a.yaml --no-fuse"));
  expect(0, "convfuse verify a.yaml --no-fuse", "1 passed");
  write("pooled.yaml", "{input: [1, 2, 8, 8], ops: [conv: {out_channels: 4, kernel_size: 3}, avg_pool: 2]}");
  expect(0, "convfuse explain pooled.yaml", "folded");
  CHECK_FALSE(expect(0, "convfuse explain pooled.yaml --no-fuse").says("folded"));
}

TEST_CASE_FIXTURE(Cli, "the sample tunes into the cache") {
  expect(0, "'" CLI_FOLDER "/samples/tune_into_cache' a.yaml && convfuse explain a.yaml", "from a tuning record");
}

TEST_CASE_FIXTURE(Cli, "16 processes fill one empty cache at once") {
  const Outcome outcome = expect(0, "for i in $(seq 16); do (convfuse compile a.yaml || echo FAILED) & done; wait");
  CHECK_FALSE(outcome.says("FAILED"));
  CHECK_FALSE(outcome.says("warning"));
  take_calls();
  expect(0, "convfuse compile a.yaml");
  CHECK(take_calls().empty());  // the compiler was not even loaded
}

TEST_CASE_FIXTURE(Cli, "a broken cache slows a run and no more") {
  const long cold = compilations("convfuse compile a.yaml");
  CHECK(compilations("truncate -s -5 cache/* && convfuse verify a.yaml") == cold + 1);
  expect(0, "CONVFUSE_CACHE_DIR=a.yaml/cache convfuse compile a.yaml", "cannot be written");
  expect(0, "env -u HOME -u XDG_CACHE_HOME -u CONVFUSE_CACHE_DIR convfuse verify a.yaml", "1 passed");
}

TEST_CASE_FIXTURE(Cli, "another compiler is a miss, and a carried cache needs none") {
  const long cold = compilations("convfuse compile a.yaml");
  CHECK(compilations("cp '" MOCK_FOLDER "/libnvrtc.so.13' nvrtc && CONVFUSE_NVRTC=nvrtc convfuse compile a.yaml") == 0);
  CHECK(compilations("echo >> nvrtc && CONVFUSE_NVRTC=nvrtc convfuse compile a.yaml") == cold);
  expect(0,
         "convfuse cache export all && export CONVFUSE_CACHE_DIR=far CONVFUSE_NVRTC=/nowhere && convfuse cache import "
         "all && convfuse run a.yaml --device cuda",
         "output [1, 4, 3, 7]");
}

TEST_CASE_FIXTURE(Cli, "a tuned cache is carried to a machine with no compiler") {
  expect(0, "convfuse tune a.yaml --budget 1 && convfuse cache export all");
  expect(0,
         "export CONVFUSE_CACHE_DIR=far CONVFUSE_NVRTC=/nowhere && convfuse cache import all && convfuse run a.yaml "
         "--device cuda && convfuse explain a.yaml",
         "from a tuning record");
}

TEST_CASE_FIXTURE(Cli, "the real NVRTC compiles a spec, and explain describes it") {
  expect(
      0,
      "env -u LD_LIBRARY_PATH convfuse compile a.yaml --arch sm_89 --emit out && head -qc4 out/*.cubin && ls out/*.cu",
      "\177ELF");
  const Outcome explained = expect(0, "convfuse explain a.yaml", "conv.weight");
  for (const char* words : {"fuses", "workspace", "roofline"}) CHECK(explained.says(words));
}

}  // namespace
}  // namespace convfuse::test
