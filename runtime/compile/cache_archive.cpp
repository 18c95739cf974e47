#include "runtime/compile/cache_archive.hpp"

#include <fmt/format.h>

#include <sstream>

#include "cache/files.hpp"
#include "cache/hash.hpp"
#include "convfuse/error.hpp"
#include "runtime/compile/serialise.hpp"

namespace convfuse {
namespace {

// An archive is this line and a hash of the rest. Then each entry has a line "NAME SIZE", followed by its content.
constexpr std::string_view kSignature = "convfuse cache 1\n";

using Contents = std::vector<std::pair<EntryName, std::string_view>>;

std::optional<Contents> parse_archive(std::string_view text) {
  if (!text.starts_with(kSignature) || text.size() < kSignature.size() + kHashDigits) return {};
  const std::string_view checksum = text.substr(kSignature.size(), kHashDigits);
  text.remove_prefix(kSignature.size() + kHashDigits);
  if (checksum != hash_of({text})) return {};

  Contents contents;
  while (!text.empty()) {
    const std::size_t start = text.find('\n') + 1;
    std::istringstream line{std::string(text.substr(0, start))};
    std::string word;
    std::size_t size = 0;
    line >> word >> size;
    const std::optional<EntryName> name = EntryName::parse(word);
    if (!line || !name || size > text.size() - start) return {};
    contents.emplace_back(*name, text.substr(start, size));
    text = text.substr(start + size);
  }
  return contents;
}

bool has_faster_record(const Store& store, const EntryName& name, std::string_view offered) {
  const auto ours = deserialise_record(store.read(name).value_or(""));
  const auto theirs = deserialise_record(offered);
  return ours && (!theirs || ours->ms < theirs->ms);
}

}  // namespace

std::size_t export_cache(const Store& store, const std::filesystem::path& archive) {
  std::string body;
  std::size_t count = 0;
  for (const Entry& entry : store.list()) {
    const std::optional<std::string> content = store.read(entry.name);
    if (!content) continue;
    body += fmt::format("{} {}\n{}", entry.name.text(), content->size(), *content);
    ++count;
  }
  write_file(archive, fmt::format("{}{}{}", kSignature, hash_of({body}), body));
  return count;
}

std::size_t import_cache(const Store& store, const std::filesystem::path& archive) {
  const MappedFile file(archive);
  const std::optional<Contents> contents = parse_archive(file.text());
  if (!contents) throw Error(fmt::format("'{}' is damaged, or was not made by `cache export`", archive.string()));
  for (const auto& [name, content] : *contents) {
    if (name.kind == EntryKind::Tuning && has_faster_record(store, name, content)) continue;
    if (!store.write(name, content))
      throw Error(fmt::format("cannot write to the cache in '{}'; set CONVFUSE_CACHE_DIR", store.directory().string()));
  }
  store.trim();
  return contents->size();
}

}  // namespace convfuse
