#include <fmt/format.h>

#include <algorithm>

#include "cli/each_spec.hpp"
#include "cli/inputs.hpp"
#include "cli/report.hpp"
#include "runtime/measure/op_by_op.hpp"
#include "runtime/measure/roofline.hpp"

namespace convfuse::cli {
namespace {

std::string choose_reference(const Arguments& arguments, const Graph& graph, const Gpu& gpu) {
  constexpr double kQuickFlops = 1e9, kQuickBytes = 2e7;
  if (!arguments.reference.empty()) return arguments.reference;
  const Roofline roof = roofline(graph, gpu);
  if (roof.flops < kQuickFlops && roof.bytes < kQuickBytes) return "cpu";
  return roof.flops > 0 && Cudnn::takes_convs_of(graph) && Cudnn::is_installed() ? "cudnn" : "unfused";
}

Comparison against_cpu(Testbed& bed, const Spec& spec, const Program& program, const Inputs& inputs) {
  HostTensors host(spec.tensors().begin(), spec.tensors().end());
  for (std::size_t i = 0; i < host.size(); ++i) std::ranges::copy(inputs.bytes(i), host[i].bytes().begin());
  const Expected expected(spec.graph(), host);
  const DeviceTensors data = bed.tensors.place(spec.tensors());
  inputs.upload(bed.queue, data);
  bed.run(program, data);
  for (std::size_t i = 0; i < host.size(); ++i)
    if (is_written(data.infos[i])) bed.queue.download(host[i].bytes(), data.pointers[i]);
  return expected.check(host);
}

DeviceTensors place_inputs(Testbed& bed, const Spec& spec, const std::filesystem::path& file) {
  DeviceTensors data = bed.tensors.place(spec.tensors());
  if (file.empty())
    bed.randomise(spec.graph(), data);
  else
    Inputs(spec, file).upload(bed.queue, data);
  return data;
}

}  // namespace

int verify(const Arguments& arguments) {
  const Gpu gpu = find_gpu(arguments.options);
  std::optional<Testbed> bed;
  std::optional<Cudnn> cudnn;
  std::size_t passed = 0;

  const auto prepare = [&](const Spec& spec, const std::string& stem) -> Step {
    const std::string reference = choose_reference(arguments, spec.graph(), gpu);
    std::optional<OpByOp> op_by_op;
    if (reference != "cpu") op_by_op.emplace(spec.graph(), gpu, reference == "cudnn");
    return [&, spec, stem, reference, op_by_op, compiled = compile_as_asked(spec.graph(), gpu, arguments.options)] {
      if (reference == "cudnn" && !cudnn) cudnn.emplace(*bed);
      const Program program(bed->queue.context(), spec.tensors(), compiled);
      const Comparison result = op_by_op ? op_by_op->check(*bed, cudnn ? &*cudnn : nullptr,
                                                           place_inputs(*bed, spec, arguments.tensors), program)
                                         : against_cpu(*bed, spec, program, Inputs(spec, arguments.tensors));
      fmt::print("{:<4} {:<{}}  error {:.2e}, bound {:.2e}, in '{}', against {}\n", result.ok() ? "ok" : "FAIL", stem,
                 stem_width(arguments), result.error, result.bound, result.tensor, reference);
      passed += result.ok() ? 1 : 0;
      return result.ok() ? 0 : 1;
    };
  };
  const int status = each_spec(arguments, prepare, [&] { bed.emplace(gpu); });
  if (!has_restarted()) fmt::print("{} passed, {} failed\n", passed, arguments.specs.size() - passed);
  return status;
}

}  // namespace convfuse::cli
