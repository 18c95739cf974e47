#include "runtime/measure/cudnn.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace convfuse {
namespace {

constexpr const char* kLibraryName = "libcudnn.so.9";
constexpr int kImplicitGemm = 0, kPrecomputedGemm = 1;  // of a transposed conv: algorithms 0 and 1

[[noreturn]] void throw_cudnn_error(int status, const char* function) {
  throw Error(fmt::format("cuDNN's {} failed with error {}", function, status));
}

class Api {
  template <class... Parameters>
  using Call = CheckedFunction<throw_cudnn_error, Parameters...>;
  using Convolve = Call<Handle, const float*, Handle, const void*, Handle, const void*, Handle, int, void*, std::size_t,
                        const float*, Handle, void*>;
  using SizeWorkspace = Call<Handle, Handle, Handle, Handle, Handle, int, std::size_t*>;

  Library library_{find_library({kLibraryName}).value_or(kLibraryName),
                   "cuDNN 9 was not found; add its folder to LD_LIBRARY_PATH"};

 public:
  /// `kind` is "" for cuDNN's handle, or such as "TensorDescriptor".
  std::unique_ptr<void, int (*)(void*)> create(const std::string& kind) const {
    Handle handle = nullptr;
    const std::string create_name = "cudnnCreate" + kind, destroy_name = "cudnnDestroy" + kind;
    Call<Handle*>(library_, create_name.c_str())(&handle);
    return {handle, Call<Handle>(library_, destroy_name.c_str()).unchecked};
  }

  Call<Handle, Handle> set_stream{library_, "cudnnSetStream"};
  Call<Handle, int, int, int, const int*> set_tensor{library_, "cudnnSetTensorNdDescriptorEx"};
  Call<Handle, int, int, int, const int*> set_filter{library_, "cudnnSetFilterNdDescriptor"};
  Call<Handle, int, const int*, const int*, const int*, int, int> set_conv{library_, "cudnnSetConvolutionNdDescriptor"};
  Call<Handle, int> set_groups{library_, "cudnnSetConvolutionGroupCount"};
  Call<Handle, int> set_math{library_, "cudnnSetConvolutionMathType"};
  SizeWorkspace forward_workspace{library_, "cudnnGetConvolutionForwardWorkspaceSize"};
  SizeWorkspace backward_workspace{library_, "cudnnGetConvolutionBackwardDataWorkspaceSize"};
  Convolve forward{library_, "cudnnConvolutionForward"};
  Convolve backward{library_, "cudnnConvolutionBackwardData"};
};

const Api& api() {
  static const Api instance;
  return instance;
}

/// One conv, described to cuDNN.
class Problem {
 public:
  Problem(Handle handle, const CudnnConv& shape, DType dtype, Math math, Layout layout)
      : handle_(handle), transposed_(shape.conv.transposed) {
    constexpr int kFloat = 0, kHalf = 2, kBFloat16 = 9, kCrossCorrelation = 1, kTensorCores = 1, kPlainFmas = 3;
    const int type = dtype == DType::Float32 ? kFloat : dtype == DType::Float16 ? kHalf : kBFloat16;
    const int format = layout == Layout::ChannelsLast ? 1 : 0;
    const bool flat = shape.wide[D] == 1 && shape.narrow[D] == 1 && shape.weights[D] == 1;
    const auto sizes = [&](const Dims& dims) {
      std::vector<int> kept(dims.begin(), dims.end());
      if (flat) kept.erase(kept.begin() + D);
      return kept;
    };
    const auto setting = [&](Int ConvAxis::* field) {
      std::vector<int> values;
      for (const Axis axis : kSpatialAxes)
        if (axis != D || !flat) values.push_back(static_cast<int>(shape.conv.axes[axis].*field));
      return values;
    };
    const int rank = flat ? 4 : 5;
    api().set_tensor(input_.get(), format, type, rank, sizes(shape.input()).data());
    api().set_tensor(output_.get(), format, type, rank, sizes(shape.output()).data());
    api().set_filter(weights_.get(), type, format, rank, sizes(shape.weights).data());
    api().set_conv(conv_.get(), rank - 2, setting(&ConvAxis::padding).data(), setting(&ConvAxis::stride).data(),
                   setting(&ConvAxis::dilation).data(), kCrossCorrelation, kFloat);
    api().set_groups(conv_.get(), static_cast<int>(shape.conv.groups));
    api().set_math(conv_.get(), dtype == DType::Float32 && math == Math::Fp32 ? kPlainFmas : kTensorCores);
  }

  /// Empty if the algorithm does not apply.
  std::optional<std::size_t> workspace_bytes(int algorithm) const {
    std::size_t bytes = 0;
    const int status = transposed_ ? api().backward_workspace.unchecked(handle_, weights_.get(), input_.get(),
                                                                        conv_.get(), output_.get(), algorithm, &bytes)
                                   : api().forward_workspace.unchecked(handle_, input_.get(), weights_.get(),
                                                                       conv_.get(), output_.get(), algorithm, &bytes);
    return status == 0 ? std::optional(bytes) : std::nullopt;
  }

  void run(int algorithm, Workspace workspace, void* input, void* weights, void* output) const {
    const float one = 1, zero = 0;
    if (transposed_)
      api().backward(handle_, &one, weights_.get(), weights, input_.get(), input, conv_.get(), algorithm,
                     workspace.data, workspace.bytes, &zero, output_.get(), output);
    else
      api().forward(handle_, &one, input_.get(), input, weights_.get(), weights, conv_.get(), algorithm, workspace.data,
                    workspace.bytes, &zero, output_.get(), output);
  }

 private:
  using Descriptor = std::unique_ptr<void, int (*)(void*)>;

  Handle handle_;
  bool transposed_;
  Descriptor input_ = api().create("TensorDescriptor"), output_ = api().create("TensorDescriptor");
  Descriptor weights_ = api().create("FilterDescriptor"), conv_ = api().create("ConvolutionDescriptor");
};

Int span_of(const ConvAxis& axis, Int taps) { return axis.dilation * (taps - 1) + 1; }

/// Infinite if cuDNN refuses. Its FFTs, which are slow to try and seldom win, are left out.
double fastest_ms(Testbed& bed, const Problem& problem, bool transposed, const DeviceTensors& data) {
  constexpr std::size_t kLargestWorkspace = std::size_t{8} << 30;
  const int winograd = transposed ? 4 : 6, unfused_winograd = winograd + 1;
  double best = std::numeric_limits<double>::infinity();
  for (const int algorithm : {kPrecomputedGemm, kImplicitGemm, winograd, unfused_winograd}) try {
      const std::optional<std::size_t> bytes = problem.workspace_bytes(algorithm);
      if (!bytes || *bytes > kLargestWorkspace) continue;
      const Workspace workspace = bed.workspace.reserve(*bytes);
      const auto run = [&] { problem.run(algorithm, workspace, data.pointers[0], data.pointers[1], data.pointers[2]); };
      run();  // loads its kernels
      if (bed.queue.time_steps(1, [&](std::size_t) { run(); }).front() < 1.2 * best)
        best = std::min(best, bed.queue.median_ms(run));
    } catch (const GpuLost&) {
      throw;
    } catch (const Error&) {
      continue;  // some algorithms refuse only when they are run
    }
  return best;
}

}  // namespace

TensorInfo dense_tensor(Role role, DType dtype, const Dims& shape) {
  const Dims strides = dense_strides(shape, Layout::ChannelsFirst);
  return {"scratch", role, dtype, {shape.begin(), shape.end()}, {strides.begin(), strides.end()}};
}

CudnnConv CudnnConv::unpadded(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  CudnnConv result{*node.as<Conv>(), graph[node.operands[0]].shape, graph[node.operands[1]].shape, node.shape};
  if (result.conv.transposed) std::swap(result.wide, result.narrow);
  for (const Axis axis : kSpatialAxes) {
    ConvAxis& along = result.conv.axes[axis];
    along.padding = 0;
    result.wide[axis] = (result.narrow[axis] - 1) * along.stride + span_of(along, result.weights[axis]);
  }
  return result;
}

CudnnConv CudnnConv::natural(const Graph& graph, NodeId id) {
  CudnnConv result = unpadded(graph, id);
  const Node& node = graph[id];
  const Dims& wide = result.conv.transposed ? node.shape : graph[node.operands[0]].shape;
  for (const Axis axis : kSpatialAxes) {
    const ConvAxis& along = node.as<Conv>()->axes[axis];
    const Int left_over = wide[axis] + 2 * along.padding - result.wide[axis];
    if (along.padding < 0 || left_over < 0 || left_over >= along.stride) continue;
    result.conv.axes[axis] = along;
    result.wide[axis] = wide[axis];
  }
  return result;
}

bool Cudnn::is_installed() try {
  api();
  return true;
} catch (const Error&) {
  return false;
}

bool Cudnn::takes_convs_of(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is<Conv>()) continue;
    const CudnnConv conv = CudnnConv::unpadded(graph, id);
    if (std::max(volume(conv.wide), volume(conv.narrow)) > std::numeric_limits<int>::max()) return false;
  }
  return true;
}

Cudnn::Cudnn(Testbed& bed) : bed_(bed), handle_(api().create("")) {
  api().set_stream(handle_.get(), bed.queue.stream());
}

std::optional<double> Cudnn::time_convs(const Graph& graph) {
  if (!takes_convs_of(graph)) return {};
  const Signature& signature = graph.signature;
  double total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].is<Conv>()) continue;
    const CudnnConv conv = CudnnConv::natural(graph, id);
    Graph bare;  // for its random data, on which the GPU's clock depends
    bare.signature.tensors = {dense_tensor(Role::Input, signature.dtype, conv.input()),
                              dense_tensor(Role::Input, signature.dtype, conv.weights),
                              dense_tensor(Role::Output, signature.dtype, conv.output())};
    const DeviceTensors data = bed_.tensors.place(bare.signature.tensors);
    bed_.randomise(bare, data);
    const auto in_layout = [&](Layout layout) {
      return fastest_ms(bed_, Problem(handle_.get(), conv, signature.dtype, signature.math, layout),
                        conv.conv.transposed, data);
    };
    total += std::min(in_layout(Layout::ChannelsLast), in_layout(Layout::ChannelsFirst));
  }
  return total > 0 && std::isfinite(total) ? std::optional(total) : std::nullopt;
}

void Cudnn::run(const CudnnConv& conv, void* input, void* weights, void* output) {
  const Problem problem(handle_.get(), conv, DType::Float32, Math::Fp32, Layout::ChannelsFirst);
  for (const int algorithm : {kPrecomputedGemm, kImplicitGemm}) {
    const std::optional<std::size_t> bytes = problem.workspace_bytes(algorithm);
    if (!bytes) continue;
    problem.run(algorithm, bed_.workspace.reserve(*bytes), input, weights, output);
    return bed_.queue.wait();
  }
  throw Error("cuDNN cannot run one of the convs; choose another --reference");
}

}  // namespace convfuse
