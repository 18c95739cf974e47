#include "codegen/emit/coord.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace convfuse {
namespace {

Range add(Range a, Range b) { return {a.low + b.low, a.high + b.high}; }
Range scale(Range a, Int factor) {
  return {std::min(a.low * factor, a.high * factor), std::max(a.low * factor, a.high * factor)};
}
std::string binary(const std::string& a, char op, Int b) {
  return a.empty() ? a : fmt::format("{} {} {}", grouped(a), op, b);
}

/// A long table as a line of this slope, and the jumps that it makes.
std::string line_with_jumps(const std::string& position, const std::vector<Int>& values, Int slope) {
  std::string sum = plus(times(position, slope), values[0]);
  for (std::size_t i = 1; i < values.size(); ++i)
    if (const Int jump = values[i] - values[i - 1] - slope; jump != 0)
      sum = plus(sum, fmt::format("({} >= {} ? {} : 0)", position, i, jump));
  return grouped(or_zero(sum));
}

}  // namespace

Coord Coord::variable(std::string text, Range range, Int alignment) {
  if (range.low == range.high) return constant(range.low);
  return {.base = std::move(text), .base_range = range, .alignment = alignment};
}

Coord Coord::unrolled(std::string text, Range range) {
  return {.offset = range.low == range.high ? plus("", range.low) : std::move(text), .offset_range = range};
}

Coord Coord::operator+(const Coord& other) const {
  Coord sum = unrolled(plus(offset, other.offset), add(offset_range, other.offset_range));
  sum.base = plus(base, other.base);
  sum.base_range = add(base_range, other.base_range);
  sum.alignment = std::gcd(alignment, other.alignment);
  sum.run = run + other.run - 1;
  return sum;
}

Coord Coord::operator*(Int factor) const {
  Coord product = unrolled(times(offset, factor), scale(offset_range, factor));
  product.base = times(base, factor);
  product.base_range = scale(base_range, factor);
  product.alignment = alignment * std::abs(factor);
  product.run = factor == 1 ? run : 1;
  return product;
}

Coord Coord::operator/(Int divisor) const {
  if (divisor == 1) return *this;
  const auto divide = [&](Range range) { return Range{floor_div(range.low, divisor), range.high / divisor}; };
  if (offset_range.low >= 0 && alignment % divisor == 0) {
    Coord quotient = variable(binary(base, '/', divisor), divide(base_range), alignment / divisor) +
                     unrolled(binary(offset, '/', divisor), divide(offset_range));
    quotient.run = ceil_div(run, divisor);
    return quotient;
  }
  const bool offset_is_lost = offset_range.low >= 0 && offset_range.high < alignment && divisor % alignment == 0;
  return variable(binary(offset_is_lost ? base : text(), '/', divisor), divide({low(), high()}));
}

Coord Coord::operator%(Int divisor) const {
  if (low() >= 0 && high() < divisor) return *this;
  if (divisor == 1) return {};
  if (base_range.low < 0 || offset_range.low < 0 || offset_range.high >= alignment || divisor % alignment != 0)
    return variable(binary(text(), '%', divisor), {std::clamp<Int>(low(), 1 - divisor, 0), divisor - 1});
  Coord rest =
      variable(binary(base, '%', divisor), {0, divisor - alignment}, alignment) + unrolled(offset, offset_range);
  rest.run = run;
  return rest;
}

Coord Coord::named(Code& code, Axis axis) const {
  Coord result = *this;
  if (!base.empty()) result.base = code.let("int", std::string(1, letter(axis)), base);
  return result;
}

std::string Coord::within(Int size) const {
  if (low() < 0) return high() < size ? text() + " >= 0" : fmt::format("within({}, {})", text(), size);
  if (high() < size) return "";
  // As a sum, it would keep a register for each offset, from a load's test to a store's.
  return base.empty() || offset.empty() ? fmt::format("{} < {}", text(), size)
                                        : fmt::format("{} < {} - {}", offset, size, grouped(base));
}

Coord look_up(const Coord& position, const std::vector<Int>& values) {
  const auto [least, most] = std::ranges::minmax_element(values);
  const std::string text = values.size() <= 8
                               ? fmt::format("pick({}, {})", position.text(), fmt::join(values, ", "))
                               : std::ranges::min(line_with_jumps(position.text(), values, 0),
                                                  line_with_jumps(position.text(), values, 1), {}, &std::string::size);
  return position.base.empty() ? Coord::unrolled(text, {*least, *most}) : Coord::variable(text, {*least, *most});
}

std::string digit_of(const std::string& variable, Int size, Int radix, Int count) {
  const std::string shifted = radix > 1 ? fmt::format("{} / {}", variable, radix) : variable;
  return radix * count < size ? fmt::format("{} % {}", shifted, count) : shifted;
}

Position Position::with(const Digits& digits, const std::string& variable, Int size, bool unrolled) const {
  Position result = *this;
  for (const Digit& digit : digits) result.bound_.push_back({digit, variable, size, unrolled});
  return result;
}

Position Position::without(const Digits& digits) const {
  Position result = *this;
  std::erase_if(result.bound_, [&](const Bound& bound) { return holds(digits, bound.digit); });
  return result;
}

template <class Weight>
Coord Position::sum(const Weight& weight) const {
  Coord total;
  for (auto first = bound_.begin(); first != bound_.end();) {
    // Neighbouring digits of one variable are one term where their weights allow.
    const Int factor = weight(first->digit);
    Int count = first->digit.count;
    auto next = first + 1;
    for (; next != bound_.end() && next->variable == first->variable &&
           next->digit.radix == first->digit.radix * count && weight(next->digit) == factor * count;
         ++next)
      count *= next->digit.count;
    if (factor != 0) {
      const std::string value = digit_of(first->variable, first->size, first->digit.radix, count);
      total =
          total +
          (first->unrolled ? Coord::unrolled(value, {0, count - 1}) : Coord::variable(value, {0, count - 1})) * factor;
    }
    first = next;
  }
  return total;
}

Coord Position::along(Axis axis, Int unit) const {
  Coord coord = sum([&](const Digit& digit) { return digit.axis == axis ? digit.stride / unit : 0; });
  for (bool longer = true; longer;) {
    longer = false;
    for (const Bound& bound : bound_) {
      if (!bound.unrolled || bound.digit.axis != axis || bound.digit.stride != coord.run * unit) continue;
      coord.run *= bound.digit.count;
      longer = true;
    }
  }
  return coord;
}

Coord Position::below(Axis axis, Int unit) const {
  return sum([&](const Digit& digit) { return digit.axis == axis && digit.stride < unit ? digit.stride : 0; });
}

Coord Position::number(const Digits& digits) const {
  return sum([&](const Digit& piece) -> Int {
    for (const Digit& digit : digits)
      if (digit.axis == piece.axis && digit.stride <= piece.stride && piece.stride < digit.stride * digit.count)
        return digit.radix * (piece.stride / digit.stride);
    return 0;
  });
}

}  // namespace convfuse
