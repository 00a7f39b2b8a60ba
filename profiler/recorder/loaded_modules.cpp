#include "profiler/recorder/loaded_modules.hpp"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <limits>
#include <mutex>
#include <span>
#include <sstream>
#include <string_view>

#include "base/mapping.hpp"

namespace ldb::detail {
namespace {

using namespace std::string_view_literals;

std::string build_id_in(std::string_view notes, std::size_t alignment) {
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t content = round_up(sizeof note + note.n_namesz, alignment);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, note.n_namesz) == "GNU\0"sv)
      return std::string{notes.substr(content, note.n_descsz)};
    notes.remove_prefix(std::min(round_up(content + note.n_descsz, alignment), notes.size()));
  }
  return {};
}

std::string path_of(const dl_phdr_info& object) {
  if (object.dlpi_name == nullptr || object.dlpi_name[0] == '\0') return executable_path();
  std::error_code failed;
  const std::filesystem::path whole = std::filesystem::canonical(object.dlpi_name, failed);
  return failed ? object.dlpi_name : whole.string();
}

loaded_modules::module describe(const dl_phdr_info& object) {
  loaded_modules::module found{{path_of(object), ""}, object.dlpi_addr, std::numeric_limits<std::uintptr_t>::max(), 0};
  for (const Elf64_Phdr& segment : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
    const std::uintptr_t start = object.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      found.start = std::min(found.start, start);
      found.end = std::max(found.end, start + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && found.info.build_id.empty()) {
      found.info.build_id =
          build_id_in({reinterpret_cast<const char*>(start), segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
    }
  }
  return found;
}

}  // namespace

std::string executable_path() {
  std::error_code ignored;
  std::string path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  // The file was replaced. ldbprof compares the build-id with whatever stands there now.
  if (constexpr std::string_view suffix = " (deleted)"; path.ends_with(suffix))
    path.resize(path.size() - suffix.size());
  return path;
}

void loaded_modules::refresh() {
  // A child that was forked in the middle of this would inherit the dynamic linker's lock.
  static std::mutex against_fork;
  [[maybe_unused]] static const int is_registered =
      pthread_atfork([] { against_fork.lock(); }, [] { against_fork.unlock(); }, [] { against_fork.unlock(); });
  const std::lock_guard lock{against_fork};
  struct visit {
    loaded_modules& self;
    bool first = true;
  } state{*this};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* erased) {
        auto& [self, first] = *static_cast<visit*>(erased);
        if (std::exchange(first, false)) {
          const unsigned long long changes = object->dlpi_adds + object->dlpi_subs;
          if (std::exchange(self.changes_seen_, changes) == changes && !self.modules_.empty()) return 1;
          self.modules_.clear();
        }
        self.modules_.push_back(describe(*object));
        return 0;
      },
      &state);
}

const loaded_modules::module* loaded_modules::containing(std::uintptr_t address) const noexcept {
  const auto found =
      std::ranges::find_if(modules_, [&](const module& each) { return address >= each.start && address <= each.end; });
  return found == modules_.end() ? nullptr : &*found;
}

std::string loaded_modules::describe_call(std::uintptr_t return_address) const {
  std::uintptr_t call = return_address - 1;
  std::ostringstream text;
  if (const module* const owner = containing(call)) {
    text << std::filesystem::path{owner->info.path}.filename().string() << '+';
    call -= owner->load_bias;
  }
  text << "0x" << std::hex << call;
  return text.str();
}

}  // namespace ldb::detail
