#include "cache/store.hpp"

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cache/files.hpp"
#include "cache/hash.hpp"
#include "runtime/compile/cache_archive.hpp"
#include "runtime/compile/tuning_records.hpp"
#include "tests/runtime/support.hpp"

namespace convfuse::test {
namespace {

constexpr uid_t kNobody = 65534;

EntryName named(std::string_view word, EntryKind kind = EntryKind::Binary) { return {kind, hash_of({word})}; }

void make_older(const fs::path& file, int hours) {
  fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(hours));
}

TEST_CASE("hashes are the same in every release, and tell where parts end") {
  CHECK(hash_of({"convfuse"}) == "944d3740b7a4b6e6be0a61b9fcded6e9");
  CHECK(hash_of({"ab", "c"}) != hash_of({"a", "bc"}));
}

TEST_CASE_FIXTURE(Sandbox, "a damaged entry is a miss, and can be written again") {
  const Store store;
  const EntryName name = named("a");
  const std::string content("some\0code", 9);
  const fs::path path = cache / name.text();
  REQUIRE(store.write(name, content));
  REQUIRE(store.read(name) == content);

  SUBCASE("emptied") { fs::resize_file(path, 0); }
  SUBCASE("truncated") { fs::resize_file(path, fs::file_size(path) - 1); }
  SUBCASE("altered") { write_file(path, read_file(path).replace(kHashDigits + 2, 1, "0")); }
  SUBCASE("replaced by another entry") {
    store.write(named("b"), "other code");
    fs::rename(cache / named("b").text(), path);
  }
  SUBCASE("open to other users") { fs::permissions(path, fs::perms::others_write, fs::perm_options::add); }

  CHECK_FALSE(store.read(name));
  CHECK(store.write(name, content));
  CHECK(store.read(name) == content);
}

TEST_CASE_FIXTURE(Sandbox, "the cache is private, and a link in it leads no write outside") {
  const Store store;
  const fs::path path = cache / named("a").text();
  store.write(named("b"), "code");
  fs::create_symlink(write("precious", "mine"), path);
  CHECK(store.write(named("a"), "code"));
  CHECK(read_file(folder / "precious") == "mine");
  CHECK(fs::status(cache).permissions() == fs::perms::owner_all);
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_FIXTURE(Sandbox, "a link to an entry is a miss, since its target could change once it is checked") {
  const Store store, elsewhere(folder / "elsewhere");
  store.write(named("b"), "code");
  elsewhere.write(named("a"), "code");
  fs::create_symlink(elsewhere.directory() / named("a").text(), cache / named("a").text());
  CHECK_FALSE(store.read(named("a")));
}

TEST_CASE_FIXTURE(Sandbox, "another user's entry is a miss" * doctest::skip(geteuid() != 0)) {
  const Store store;
  store.write(named("a"), "code");
  REQUIRE(chown((cache / named("a").text()).c_str(), kNobody, kNobody) == 0);
  CHECK_FALSE(store.read(named("a")));
}

TEST_CASE_FIXTURE(Sandbox, "a read-only cache is still read") {
  const Store store;
  store.write(named("a"), "code");
  for (const fs::path& path : {folder, cache, cache / named("a").text()}) fs::permissions(path, fs::perms{0555});
  const uid_t user = geteuid();
  REQUIRE(seteuid(user == 0 ? kNobody : user) == 0);  // root could write all the same
  CHECK(store.read(named("a")) == "code");
  CHECK_FALSE(store.write(named("b"), "code"));
  CHECK_NOTHROW(store.trim(0));
  REQUIRE(seteuid(user) == 0);
  for (const fs::path& path : {folder, cache}) fs::permissions(path, fs::perms::owner_all);
}

TEST_CASE_FIXTURE(Sandbox, "a writer that is killed leaves the old entry whole") {
  const Store store;
  store.write(named("a"), "old");
  if (fork() == 0) {
    const rlimit small{100, 100}, no_core{};
    setrlimit(RLIMIT_FSIZE, &small);
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGXFSZ, SIG_DFL);
    _exit(store.write(named("a"), std::string(1000, 'x')) ? 0 : 1);
  }
  int status = 0;
  wait(&status);
  REQUIRE(WIFSIGNALED(status));
  CHECK(store.read(named("a")) == "old");
  CHECK(store.list().size() == 1);
  CHECK(store.write(named("a"), "new"));
}

TEST_CASE_FIXTURE(Sandbox, "a full disk loses the new entry and nothing else") {
  const Store store;
  store.write(named("a"), "old");
  rlimit former{};
  getrlimit(RLIMIT_FSIZE, &former);
  const rlimit small{100, former.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const bool stored = store.write(named("a"), std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &former);
  CHECK_FALSE(stored);
  CHECK(store.read(named("a")) == "old");
  CHECK(std::distance(fs::directory_iterator(cache), {}) == 1);
}

TEST_CASE_FIXTURE(Sandbox, "the folder follows the XDG rules") {
  const Setting unset("CONVFUSE_CACHE_DIR", {}), home("HOME", "/home/a"), xdg("XDG_CACHE_HOME", "/fast");
  CHECK(Store().directory() == "/fast/convfuse");
  const Setting relative("XDG_CACHE_HOME", "relative");
  CHECK(Store().directory() == "/home/a/.cache/convfuse");
  const Setting homeless("HOME", {});
  CHECK_FALSE(Store().write(named("a"), "code"));
  CHECK_FALSE(Store().read(named("a")));
}

TEST_CASE_FIXTURE(Sandbox, "eviction takes the oldest use first, and spares tuning records and other files") {
  const Store store;
  const std::vector names{named("record", EntryKind::Tuning), named("used"), named("old"),
                          named("new", EntryKind::Plan)};
  for (int hours = 9; const EntryName& name : names) {
    store.write(name, std::string(1000, 'x'));
    make_older(cache / name.text(), hours--);
  }
  const fs::path foreign = write("cache/notes.1.tmp", "mine");
  const fs::path abandoned = write("cache/" + named("killed").text() + ".1.tmp", "half");
  const fs::path in_progress = write("cache/" + named("busy").text() + ".1.tmp", "half");
  make_older(foreign, 20);
  make_older(abandoned, 20);

  store.read(named("used"));
  store.trim(2500);
  for (const EntryName& name : names) CHECK(store.read(name).has_value() == (name.key != named("old").key));
  CHECK(fs::exists(foreign));
  CHECK(fs::exists(in_progress));
  CHECK_FALSE(fs::exists(abandoned));
}

TEST_CASE_FIXTURE(Sandbox, "an import merges, and keeps the faster of two records") {
  const Store ours, theirs(folder / "theirs");
  const auto add_record = [](const Store& store, const char* graph, double ms) {
    const TuningRecord record{.graph = graph, .ms = ms};
    store.write(entry_name(record), serialise(record));
  };
  const auto our_ms = [&](const char* graph) {
    return deserialise_record(*ours.read(entry_name({.graph = graph})))->ms;
  };
  add_record(ours, "first", 1);
  add_record(ours, "second", 4);
  add_record(theirs, "first", 2);
  add_record(theirs, "second", 3);
  theirs.write(named("a"), "two\nlines");

  CHECK(export_cache(theirs, folder / "archive") == 3);
  CHECK(import_cache(ours, folder / "archive") == 3);
  CHECK(our_ms("first") == 1);
  CHECK(our_ms("second") == 3);
  CHECK(ours.read(named("a")) == "two\nlines");
}

TEST_CASE_FIXTURE(Sandbox, "an import of a bad archive writes nothing") {
  const std::string good = named("a").text() + " 4\ncode";
  const auto archive = [](const std::string& body) { return "convfuse cache 1\n" + hash_of({body}) + body; };
  for (const std::string& text :
       {archive(good + "../" + named("b").text() + " 4\ncode"), archive(good + named("b").text() + "/../../x 4\ncode"),
        archive(good + named("b").text() + " 5\ncode"), archive(good).replace(archive(good).size() - 1, 1, "a"),
        archive(good + "../" + named("b").text().substr(3) + " 4\ncode"), std::string()})
    CHECK_THROWS_AS(import_cache(Store(), write("archive", text)), Error);
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
  CHECK(import_cache(Store(), write("archive", archive(good))) == 1);
}

}  // namespace
}  // namespace convfuse::test
