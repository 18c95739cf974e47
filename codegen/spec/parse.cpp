#include "codegen/spec/parse.hpp"

#include <algorithm>
#include <filesystem>

#include "codegen/spec/op_table.hpp"

namespace convfuse {
namespace {

using namespace spec;
using Kind = Item::Kind;

/// Runs `step`; a mistake in it gets the context, and the line if it has none.
template <class Step>
auto within(int line, const std::string& context, const Step& step) {
  try {
    return step();
  } catch (const Mistake& mistake) {
    throw Mistake(mistake.line != 0 ? mistake.line : line, context + mistake.what());
  }
}

spec::Shape read_shape(const Item& item) {
  if (item.kind == Kind::Null || item.items.size() > kAxes.size()) item.must_be("a list of up to 5 sizes");
  spec::Shape shape;
  for (const Item& size : item.list()) shape.push_back(size.integer(1));
  return shape;
}

Builder start_graph(const Arguments& top, const std::string& file_name) {
  const Item& input = top["input"];
  if (input.kind != Kind::List || input.items.size() < 3) input.must_be("a list of N, C and 1 to 3 spatial sizes");
  const Signature signature{
      top.has("name") ? top["name"].scalar("text") : std::filesystem::path(file_name).stem().string(),
      top.choice<DType>("dtype"), top.choice<Layout>("layout"), top.choice<Math>("math")};
  return within(input.line, "", [&] { return Builder(signature, read_shape(input)); });
}

void read_tensors(Builder& builder, const Item& tensors) {
  if (tensors.kind != Kind::Map && !tensors.list().empty()) tensors.must_be("a map from names to shapes");
  std::vector<Item> entries = tensors.items;
  std::ranges::sort(entries, {}, &Item::key);  // the graph must not depend on their order
  for (const Item& entry : entries)
    within(entry.line, "",
           [&] { builder.declare_input({Kind::Scalar, entry.line, "tensors", entry.key}, read_shape(entry)); });
}

/// `- relu` and `- conv: {...}` both become an entry, with the op's kind as its key.
Item entry_of(const Item& op) {
  if (op.kind == Kind::Scalar) return {Kind::Null, op.line, op.text};
  if (op.kind != Kind::Map || op.items.empty()) fail(op.line, "expected an op, such as 'relu' or 'max_pool: 2'");
  if (op.items.size() > 1)
    fail(op.items[1].line, "{} stands beside {}: indent an argument further, or start a new op with '-'",
         quote(op.items[1].key), quote(op.items[0].key));
  return op.items[0];
}

void read_ops(Builder& builder, const Item& ops) {
  if (ops.kind != Kind::List) ops.must_be("a list, with '-' before each op");
  if (ops.items.size() > kMaxOps) fail(ops.line, "{} ops are over the limit of {}", ops.items.size(), kMaxOps);
  const Words kinds = names_of(op_table());
  std::vector<int> counts(kinds.size());
  for (const Item& op : ops.items) {
    const Item given = entry_of(op);
    const std::size_t index = choose(given.line, "op", given.key, kinds);
    const OpRow& row = op_table()[index];
    const std::string label =
        ++counts[index] == 1 ? std::string(row.name) : fmt::format("{}_{}", row.name, counts[index]);
    within(given.line, label + ": ", [&] {
      if (row.parameters.empty() && given.kind != Kind::Map && given.kind != Kind::Null)
        fail(0, "it takes no argument");
      const Arguments arguments(parameters_with_name(row), given);
      builder.begin_op(label, arguments.has("name") ? arguments["name"].name() : label);
      builder.set_x(apply_op(builder, row, builder.lookup("x", 0), arguments));
    });
  }
}

Graph read_spec(const Item& root, const std::string& file_name) {
  if (root.kind != Kind::Map) fail(root.line, "a spec is a map with the keys 'input' and 'ops'");
  const Arguments top(spec_keys(), root, "key");
  Builder builder = start_graph(top, file_name);
  read_tensors(builder, top["tensors"]);
  read_ops(builder, top["ops"]);
  builder.declare_output("output", builder.lookup("x", 0), 0);
  for (const Item& name : top["outputs"].list())
    builder.declare_output(name.name(), builder.lookup(name.name(), name.line), name.line);
  return builder.finish();
}

}  // namespace

Graph parse_spec(std::string_view text, const std::string& file_name) {
  try {
    return read_spec(read_document(text), file_name);
  } catch (const Mistake& mistake) {
    throw Error(fmt::format("{}:{}: {}", file_name, std::max(mistake.line, 1), mistake.what()));
  }
}

}  // namespace convfuse
