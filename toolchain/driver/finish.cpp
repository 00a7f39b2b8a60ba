#include "toolchain/driver/finish.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iostream>

#include "base/check.hpp"
#include "base/file.hpp"
#include "toolchain/driver/checkpoint_text.hpp"
#include "toolchain/driver/failure.hpp"
#include "toolchain/driver/process.hpp"

namespace ldb::driver {
namespace {

namespace fs = std::filesystem;

class mapped_file {
 public:
  explicit mapped_file(const std::string& path) : size_{fs::file_size(path)} {
    const detail::unique_fd file{open(path.c_str(), O_RDWR | O_CLOEXEC)};
    if (file) start_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (start_ == MAP_FAILED) throw failure{"cannot open " + path + " after the link: " + detail::error_text(errno)};
  }
  mapped_file(const mapped_file&) = delete;
  ~mapped_file() { munmap(start_, size_); }

  std::span<std::uint8_t> bytes() const noexcept { return {static_cast<std::uint8_t*>(start_), size_}; }

 private:
  void* start_ = MAP_FAILED;
  std::size_t size_;
};

void write_text(const std::string& path, const std::string& text) {
  const detail::unique_fd file{path == "-" ? dup(STDOUT_FILENO)
                                           : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
  if (const int error = file ? detail::write_fully(file.get(), text) : errno)
    throw failure{"cannot write " + (path == "-" ? "to the standard output" : path) + ": " + detail::error_text(error)};
}

// Half of the allocator would be mimalloc's, such as strdup, and the other half would free what that allocated.
void require_one_allocator(const checkpoints::image& file) {
  if (file.exports("malloc"))
    throw failure{"the program defines its own malloc, which cannot stand beside mimalloc. Pass --ldb-malloc=system"};
}

// Otherwise a library would call the guarded runtime, or the C library's own longjmp, from a linked stack.
void require_exports(const checkpoints::image& file, const installation& ldb) {
  constexpr std::array<std::string_view, 3> samples{"_ZN3ldb5statsEv", "sigaction", "longjmp"};
  if (file.find("ldb_stamp") == nullptr) return;
  if (std::ranges::all_of(samples, [&](std::string_view name) { return file.exports(name); })) return;
  throw checkpoints::unusable_program{
      "it hides ldb's functions, which shared libraries must find in it. Copy the names in " +
      (ldb.support_folder / "exports.list").string() +
      " to the version script's global section, and name libraries one by one in --exclude-libs"};
}

void tell_where_ldbprof_is(checkpoints::image& file, const fs::path& ldbprof) {
  const checkpoints::symbol* const room = file.find("ldb_path_of_ldbprof");
  const std::string& path = ldbprof.native();
  if (room != nullptr && path.size() < room->size)
    std::copy_n(path.c_str(), path.size() + 1, file.bytes_at(room->start, room->size).begin());
}

// Gives objcopy's arguments for taking out the relocations that the linker was asked to keep.
words link_stacks(checkpoints::image& file, const options& chosen, const installation& ldb) {
  require_exports(file, ldb);
  const auto result = checkpoints::link_stacks(file, chosen.linking);
  if (result) {
    tell_where_ldbprof_is(file, ldb.ldbprof);
    if (chosen.table_path) write_text(*chosen.table_path, checkpoint_table(*result, chosen.linking));
    if (chosen.graph_path) write_text(*chosen.graph_path, checkpoint_dot(*result, chosen.linking));
  } else if (chosen.table_path || chosen.graph_path) {
    std::cerr << "ldb: the program starts no ldb thread, so it has no checkpoints to print\n";
  }

  words removals;
  for (const checkpoints::section& each : file.sections())
    if (!each.is_loaded && each.name.starts_with(".rela"))
      removals.push_back("--remove-section=" + std::string{each.name});
  return removals;
}

void finish(const invocation& asked, const plan& done, const installation& ldb) try {
  words cleaning;
  {
    const mapped_file mapped{asked.output};
    checkpoints::image file{mapped.bytes()};
    if (done.links_mimalloc) require_one_allocator(file);
    if (done.links_stacks) cleaning = link_stacks(file, asked.chosen, ldb);
  }
  cleaning.insert(cleaning.end(), done.stripping.begin(), done.stripping.end());
  if (cleaning.empty()) return;
  cleaning.push_back(fs::absolute(asked.output));
  if (asked.chosen.is_verbose) std::cerr << "objcopy " << join_words(cleaning) << '\n';
  if (!find_program("objcopy")) throw failure{"cannot find objcopy, which finishes the program. Install binutils"};
  if (run({"objcopy"}, cleaning) != 0)
    throw failure{"objcopy could not take the relocations out of " + asked.output + ". Its own message says why"};
} catch (const checkpoints::unusable_program& problem) {
  throw failure{asked.output + " cannot have linked stacks: " + problem.what() + ", or pass --ldb-stacks=guarded"};
}

}  // namespace

void finish_program(const invocation& asked, const plan& done, const installation& ldb) {
  // It may be /dev/null.
  if (std::error_code unused;
      (!done.links_stacks && !done.links_mimalloc) || !fs::is_regular_file(asked.output, unused))
    return;
  try {
    finish(asked, done, ldb);
  } catch (...) {
    std::error_code unused;
    fs::remove(asked.output, unused);  // or make would take it for done
    throw;
  }
}

}  // namespace ldb::driver
