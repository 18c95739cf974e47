#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>

#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/report.hpp"
#include "runtime/files/safetensors.hpp"

namespace convfuse::cli {
namespace {

/// Fills `to` with a result's bytes, from `offset` on.
using ResultReader = std::function<void(std::size_t tensor, std::size_t offset, std::span<std::byte> to)>;

void write_results(const Spec& spec, const ResultReader& read, const std::filesystem::path& path) {
  constexpr std::size_t kPieceBytes = std::size_t{4} << 20;  // small enough to stay in the CPU's cache
  std::vector<TensorInfo> results = spec.tensors();
  std::erase_if(results, std::not_fn(is_written));
  AtomicFile file(path);
  file.write(safetensors_header(results));
  std::vector<std::byte> piece, last_piece;
  std::future<void> writing;  // the last piece, while the next is read
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    const TensorInfo& tensor = spec.tensors()[i];
    const bool reorders = !is_in_file_order(tensor);
    for (std::size_t offset = 0; is_written(tensor) && offset < tensor.bytes(); offset += last_piece.size()) {
      piece.resize(reorders ? tensor.bytes() : std::min(kPieceBytes, tensor.bytes() - offset));
      read(i, offset, piece);
      if (reorders) piece = to_file_order(tensor, piece);
      if (writing.valid()) writing.get();
      std::swap(piece, last_piece);
      writing = std::async(std::launch::async, [&] { file.write(last_piece); });
    }
  }
  if (writing.valid()) writing.get();
  file.commit();
}

void show_results(const Spec& spec, const ResultReader& read) {
  constexpr Int kShown = 4;
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    const TensorInfo& tensor = spec.tensors()[i];
    if (!is_written(tensor)) continue;
    HostTensor first({.dtype = tensor.dtype, .shape = {std::min(kShown, tensor.elements())}});
    read(i, 0, first.bytes());
    std::string values;
    for (Int at = 0; at < first.info().elements(); ++at) values += fmt::format(" {:.5g}", first.get(at));
    fmt::print("{} {}:{}{}\n", tensor.name, tensor.shape, values, tensor.elements() > kShown ? " ..." : "");
  }
}

void deliver(const Spec& spec, const ResultReader& read, const Arguments& arguments) {
  if (arguments.output.empty())
    show_results(spec, read);
  else
    write_results(spec, read, arguments.output);
}

void run_on_host(const Spec& spec, const Inputs& inputs, const Arguments& arguments) {
  std::vector<std::unique_ptr<std::byte[]>> results;  // NOLINT(*-avoid-c-arrays): a vector would clear them first
  std::vector<void*> pointers;
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    auto* data = const_cast<std::byte*>(inputs.bytes(i).data());  // the reference only reads these
    if (is_written(spec.tensors()[i])) {
      data = results.emplace_back(new std::byte[spec.tensors()[i].bytes()]).get();
      std::ranges::copy(inputs.bytes(i), data);
    }
    pointers.push_back(data);
  }
  run_on_cpu(spec, pointers);
  const auto read = [&](std::size_t tensor, std::size_t offset, std::span<std::byte> to) {
    std::copy_n(static_cast<std::byte*>(pointers[tensor]) + offset, to.size(), to.data());
  };
  deliver(spec, read, arguments);
}

void run_on_gpu(const Spec& spec, const Gpu& gpu, const Inputs& inputs, const Arguments& arguments) {
  auto compiled =
      std::async(std::launch::async, [&] { return compile_as_asked(spec.graph(), gpu, arguments.options); });
  const Queue queue(gpu);
  Arena tensor_memory, workspace_memory;
  const DeviceTensors tensors = tensor_memory.place(spec.tensors());
  inputs.upload(queue, tensors);
  const Program program(queue.context(), spec.tensors(), compiled.get());
  program.run(tensors.pointers, workspace_memory.reserve(whole_workspace_bytes(program.plan())), queue.stream());
  const auto read = [&](std::size_t tensor, std::size_t offset, std::span<std::byte> to) {
    queue.download(to, static_cast<std::byte*>(tensors.pointers[tensor]) + offset);
  };
  deliver(spec, read, arguments);
}

/// Empty for the CPU.
std::optional<Gpu> choose_device(const Arguments& arguments) {
  if (arguments.on_cpu) return {};
  try {
    driver();
  } catch (const Error& error) {
    if (arguments.options.device) throw;
    const std::string_view cause = error.what();
    note(fmt::format("Computing on the CPU, as {}.", cause.substr(0, cause.find(';'))));
    return {};
  }
  return find_gpu(arguments.options);
}

}  // namespace

int run(const Arguments& arguments) {
  const Spec spec = Spec::from_file(arguments.specs.front());
  if (!arguments.output.empty() && !std::filesystem::exists(arguments.output)) {
    const AtomicFile fails_before_the_work(arguments.output);
  }
  const std::optional<Gpu> gpu = choose_device(arguments);
  if (arguments.tensors.empty()) note("Using seeded random data, as no --tensors were given.");
  const Inputs inputs(spec, arguments.tensors);
  if (gpu)
    run_on_gpu(spec, *gpu, inputs, arguments);
  else
    run_on_host(spec, inputs, arguments);
  return 0;
}

}  // namespace convfuse::cli
