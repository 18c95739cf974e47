#include "codegen/passes/partition.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "codegen/schedule/redo.hpp"

namespace convfuse {
namespace {

void add_tensors(const Graph& graph, Buffers& buffers) {
  std::map<int, std::string> labels;
  for (NodeId id = 0; id < graph.size(); ++id)
    if (const auto* source = graph[id].as<Source>()) labels.emplace(source->tensor, graph[id].label);
  for (const TensorInfo& tensor : graph.signature.tensors) {
    // The user's own names stay out of the source.
    const int index = buffers.size();
    std::string name = tensor.role == Role::Output ? "output" : index == 0 ? "input" : "tensor" + std::to_string(index);
    if (tensor.role != Role::Output && tensor.role != Role::Input && !labels[index].empty())
      name = labels[index] + '_' + name;
    buffers.add({name, Argument::Space::Tensor, element_of(tensor.dtype), tensor.elements(),
                 tensor.role == Role::Parameter, tensor.role == Role::Parameter || tensor.role == Role::Input});
  }
}

/// Whether a tensor's old value serves only to compute its new one, element by element.
bool can_update_in_place(const Graph& graph, const Result& result) {
  const PerNode<int> uses = count_uses(graph);
  const PerNode<bool> unaffected = depends_only_on(graph, [&](int tensor) { return tensor != result.tensor; });
  const PerNode<bool> needed = ancestors(graph, {result.node});
  for (NodeId id = 0; id < graph.size(); ++id)
    if (!unaffected[id] && (!needed[id] || uses[id] != 1 || !(graph[id].is<Map>() || graph[id].is<Source>())))
      return false;
  return true;
}

class Partitioner {
 public:
  Partitioner(const Target& target, bool fuse, Buffers& buffers, const Chooser& choose)
      : target_(target), fuse_(fuse), buffers_(buffers), choose_(choose) {}

  std::vector<Scheduled> kernels;

  bool run(const Graph& graph) {
    graph_ = transform(graph, nullptr);
    while (!graph_.results.empty()) {
      Site site = site_at(next_root(graph_, find_ready(graph_, buffers_, fuse_)), "");
      if (const auto earlier = passes_.find(graph_[site.root].label); site.form && earlier != passes_.end())
        site.earlier = earlier->second;
      std::optional<Schedule> schedule = choose_(site);
      if (!schedule) return false;
      Scheduled kernel{std::move(site), std::move(*schedule)};
      stored_.clear();
      if (kernel.site.form && !prepare_operands(kernel)) return false;
      std::optional<Schedule> redo;
      if (kernel.schedule.knobs.half_operands != 0) redo = redo_schedule(kernel.site, kernel.schedule);
      const Site& storing = storing_site(kernel.site, kernel.schedule);
      place_sinks(storing, kernel.schedule.storing());
      graph_ = remainder(storing, kernel.schedule.storing().region);
      kernels.push_back(std::move(kernel));
      if (redo) add_redo(kernels.back(), std::move(*redo));
    }
    return true;
  }

 private:
  Site site_at(NodeId root, std::string name, const std::optional<Destination>& forced = std::nullopt) {
    Site site = make_site(graph_, buffers_, target_, root, fuse_, forced);
    if (name.empty()) name = graph_[root].label.empty() ? "copy" : graph_[root].label;
    const int nth = ++names_[name];
    site.name = nth == 1 ? name : name + '#' + std::to_string(nth);
    return site;
  }

  bool is_constant(NodeId id) const {
    return depends_only_on(graph_, [&](int buffer) { return buffers_[buffer].from_parameters; })[id];
  }

  int add_buffer(const std::string& name, Element element, Int elements, bool constant) {
    return buffers_.add(
        {name, constant ? Argument::Space::Prepared : Argument::Space::Workspace, element, elements, constant});
  }

  /// Gives a conv's operand a kernel of its own, which writes it with these strides.
  bool stage(Site& conv, NodeId operand, const std::string& role, const Dims& strides) {
    const Element element = element_of(graph_.signature.dtype);
    const int buffer =
        add_buffer(graph_[conv.root].label + '_' + role, element, volume(graph_[operand].shape), is_constant(operand));
    Site site = site_at(operand, conv.name + '.' + role, Destination{buffer, element, strides});
    std::optional<Schedule> schedule = choose_(site);
    if (!schedule) return false;
    kernels.push_back({std::move(site), std::move(*schedule)});
    Node& node = conv.graph.edit(operand);
    node.kind = stored_[operand] = Source{buffer, strides};
    node.operands.clear();
    return true;
  }

  int add_packed_weights(const Site& site, const Schedule& schedule, bool constant) {
    if (schedule.pipeline->packs_own) return -1;
    const Int chunks = schedule.pipeline->packed_chunks * schedule.region.map.tiles(site.domain)[C];
    return add_buffer(site.graph[site.root].label + "_packed", Element::Float32, chunks * 4, constant);
  }

  void add_redo(const Scheduled& halves, Schedule schedule) {
    schedule.storing().region.sinks = halves.schedule.storing().region.sinks;
    const ConvBuffers conv{
        .packed = add_packed_weights(halves.site, schedule, buffers_[halves.conv.magnitudes].from_parameters),
        .follower_packed = halves.conv.follower_packed,
        .marks = halves.conv.marks};
    kernels.push_back({halves.site, std::move(schedule), conv});
  }

  bool prepare_operands(Scheduled& kernel) {
    Site& site = kernel.site;
    const Schedule& schedule = kernel.schedule;
    const NodeId input = graph_[site.root].operands[0], weights = graph_[site.root].operands[1];
    if (schedule.knobs.stage_input != 0 &&
        !stage(site, input, "input", dense_strides(graph_[input].shape, Layout::ChannelsLast)))
      return false;
    if (schedule.knobs.half_operands != 0) {
      const std::string& label = graph_[site.root].label;
      kernel.conv.magnitudes = add_buffer(label + "_magnitudes", Element::Float32,
                                          magnitude_blocks(site) * kMagnitudesBytes / 4, is_constant(weights));
      kernel.conv.marks = add_buffer(label + "_marks", Element::Float32, mark_words(schedule), false);
    }
    if (schedule.follower)
      kernel.conv.follower_packed =
          add_packed_weights(*site.follower, *schedule.follower, is_constant(graph_[site.follower->root].operands[1]));
    if (schedule.pipeline) {
      kernel.conv.packed = add_packed_weights(site, schedule, is_constant(weights));
      return true;
    }
    // The direct loop reads the weights of neighbouring output channels together.
    const Dims& shape = graph_[weights].shape;
    const Axis outputs = site.form->transposed && shape[C] > 1 ? C : N;
    Dims strides{};
    Int stride = 1;
    for (const Axis axis : {outputs, W, H, D, outputs == N ? C : N})
      strides[axis] = std::exchange(stride, stride * shape[axis]);
    if (const auto* source = graph_[weights].as<Source>();
        source && (source->strides[outputs] == 1 || volume(shape) <= 128))
      return true;
    return stage(site, weights, "weights", strides);
  }

  void place_sinks(const Site& site, Schedule& schedule) {
    Region& region = schedule.region;
    for (Sink& sink : region.sinks) {
      const NodeId id = stored_by(site, schedule, sink);
      const Placed* placed = region.find(id);
      const bool partial = placed && placed->partial;
      const Node& original = graph_[id];
      if (sink.to.buffer < 0)
        sink.to.buffer = add_buffer(original.label + (partial ? "_partials" : "_result"), sink.to.element,
                                    volume(partial ? placed->shape : original.shape), false);
      if (!original.operands.empty()) stored_[id] = {sink.to.buffer, sink.to.strides};
    }
    if (schedule.knobs.recompute != 0)
      passes_[graph_[site.root].label] = {schedule.knobs, site.repeats_sums() || selects(site, region)};
  }

  /// The graph with what the kernel stored as Sources, and without the results that it wrote.
  Graph remainder(const Site& site, const Region& region) {
    std::erase_if(graph_.results, [&](const Result& result) {
      return std::ranges::any_of(region.sinks, [&](const Sink& sink) { return sink.to.buffer == result.tensor; });
    });
    return transform(graph_, [&](Graph& built, const Node& node, NodeId id) -> std::optional<NodeId> {
      const auto stored = stored_.find(id);
      if (stored == stored_.end()) return std::nullopt;
      const Placed* placed = region.find(id);
      if (!placed || !placed->partial) return built.add(stored->second, node.shape);

      // The site may have merged axes that are apart here. Partials along those have all been moved to W.
      Dims shape = placed->shape, block{};
      const Dims& merged = site.graph[id].shape;
      for (const Axis axis : kAxes) {
        block[axis] = shape[axis] / merged[axis];
        shape[axis] = node.shape[axis] * block[axis];
      }
      const NodeId partials =
          built.add(Source{stored->second.tensor, dense_strides(shape, built.signature.layout)}, shape);
      return built.add(Reduce{merged_by(node), block}, node.shape, {partials});
    });
  }

  const Target& target_;
  bool fuse_;
  Buffers& buffers_;
  const Chooser& choose_;
  Graph graph_;                      // what is still to compute
  std::map<NodeId, Source> stored_;  // by the present kernel and those that stage its operands
  std::map<std::string, int> names_;
  std::map<std::string, EarlierPass> passes_;  // by label, as node ids change
};

}  // namespace

std::vector<Scheduled> partition(Graph graph, const Target& target, bool fuse, Buffers& buffers,
                                 const Chooser& choose) {
  add_tensors(graph, buffers);

  // A tensor whose old value is still needed takes its new one from the workspace, once all else has run.
  Graph updates;
  updates.signature = graph.signature;
  for (Result& result : graph.results) {
    if (can_update_in_place(graph, result)) continue;
    const Dims& shape = graph[result.node].shape;
    const int buffer = buffers.add({"updated", Argument::Space::Workspace, Element::Float32, volume(shape)});
    updates.results.push_back({updates.add(Source{buffer, result.strides}, shape), result.tensor, result.strides});
    result.tensor = buffer;
  }

  Partitioner partitioner(target, fuse, buffers, choose);
  if (partitioner.run(graph)) partitioner.run(updates);
  return std::move(partitioner.kernels);
}

}  // namespace convfuse
