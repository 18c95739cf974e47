#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/emit/conv_parts.hpp"

namespace convfuse {
namespace {

/// Writes `count` items, eight to a line, with commas between all of them.
void write_rows(Code& out, Int count, const auto& item, std::string_view quote, std::string_view last_end) {
  for (Int first = 0; first < count; first += 8) {
    std::vector<std::string> items;
    for (Int i = first; i < std::min(first + 8, count); ++i) items.push_back(item(i));
    const bool more = first + 8 < count;
    out.line("  {0}{1}{2}{0}{3}", quote, fmt::join(items, ", "), more ? "," : "", more ? " \\" : last_end);
  }
}

}  // namespace

void define_wgmma(Code& out, const std::string& type, Int columns, const std::set<std::size_t>& lengths) {
  const Int registers = columns / 2;
  const char* types = type == "Tf32" ? "k8.f32.tf32.tf32" : type == "Half" ? "k16.f32.f16.f16" : "k16.f32.bf16.bf16";
  out.line("#ifdef __CUDA_ARCH__");
  out.line(R"(#define WGMMA(a, b, adds) "wgmma.mma_async.sync.aligned.m64n{}{} {{" \)", columns, types);
  write_rows(out, registers, [](Int i) { return fmt::format("%{}", i); }, "\"", " \\");
  out.line(R"(  "}}, %" #a ", %" #b ", " #adds ", 1, 1{};")", type == "Tf32" ? "" : ", 0, 0");
  out.line("#define ACCUMULATORS \\");
  write_rows(out, registers, [](Int i) { return fmt::format(R"("+f"(d[{}]))", i); }, "", "");

  for (const std::size_t length : lengths) {
    const auto body =
        out.function(fmt::format("template <> DEVICE void wgmma<{}, {}, {}>(float* d, const unsigned long long* a, "
                                 "const unsigned long long* b, bool accumulate)",
                                 type, columns, length));
    std::vector<std::string> instructions, descriptors;
    for (Int i = 0; i < static_cast<Int>(length); ++i) {
      instructions.push_back(
          fmt::format("WGMMA({}, {}, {})", registers + 1 + 2 * i, registers + 2 + 2 * i, i == 0 ? "p" : "1"));
      descriptors.push_back(fmt::format(R"("l"(a[{0}]), "l"(b[{0}]))", i));
    }
    out.line(R"(asm volatile("{{.reg .pred p; setp.ne.b32 p, %{}, 0;")", registers);
    out.line(R"(  {} "}}")", fmt::join(instructions, " "));
    out.line(R"(  : ACCUMULATORS : "r"(int{{accumulate}}), {});)", fmt::join(descriptors, ", "));
  }
  out.line("#undef WGMMA");
  out.line("#undef ACCUMULATORS");
  out.line("#endif");
}

}  // namespace convfuse
