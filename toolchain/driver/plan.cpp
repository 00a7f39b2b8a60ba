#include "toolchain/driver/plan.hpp"

#include <algorithm>

#include "toolchain/driver/failure.hpp"
#include "toolchain/driver/process.hpp"
#include "toolchain/driver_config.hpp"

namespace ldb::driver {
namespace {

namespace fs = std::filesystem;

constexpr const char* or_guarded = ", or pass --ldb-stacks=guarded";

// They would bring in the guarded runtime, as a program's flags from pkg-config do.
bool names_guarded_library(const std::string& argument) {
  return argument == "-lldbrt" ||
         (!argument.starts_with('-') && fs::path{argument}.filename().string().starts_with("libldbrt."));
}

class planner {
 public:
  planner(const invocation& asked, language spoken, const compiler& tool, const installation& ldb)
      : asked_{asked}, spoken_{spoken}, tool_{tool}, ldb_{ldb} {}

  plan make() && {
    made_.arguments = asked_.arguments;
    if (asked_.makes == product::nothing) return std::move(made_);
    if (!asked_.impossible_flag.empty())
      throw failure{"ldb cannot work with " + asked_.impossible_flag +
                    ". It needs x86-64, libstdc++ and a shared C library; -static-libstdc++ is fine"};

    const bool is_linked = choose_stacks() == stack_kind::linked;
    match_sanitizers();
    if (asked_.wants_standard) put_first({"-std=gnu++20"});
    add_headers();
    add({"-pthread", "-fno-omit-frame-pointer", "-fstack-clash-protection"});
    add_plugin(is_linked);

    if (asked_.makes == product::program && !asked_.no_libraries_flag.empty()) {
      note_at_link("with " + asked_.no_libraries_flag + " the program gets none of ldb's libraries. Add -lldbrt for " +
                   "guarded stacks, or leave the flag out for linked ones");
    } else if (asked_.makes == product::program) {
      is_linked ? link_linked_runtime() : link_guarded_runtime();
      link_allocator();
      find_tls_library();
    }
    // In a program on linked stacks the program's own runtime stands in for this one. Libtool says -nostdlib here.
    if (asked_.makes == product::shared_library) link_guarded_runtime();
    if (asked_.makes == product::program && !made_.links_stacks &&
        (asked_.chosen.table_path || asked_.chosen.graph_path))
      note_at_link("only a program on linked stacks has checkpoints to print");

    if (tool_.is_clang) added_.insert(added_.begin(), "--start-no-unused-arguments");
    if (tool_.is_clang) add({"--end-no-unused-arguments"});
    made_.arguments.insert(made_.arguments.end(), added_.begin(), added_.end());
    return std::move(made_);
  }

 private:
  void add(const words& more) { added_.insert(added_.end(), more.begin(), more.end()); }
  void put_first(const words& more) { made_.arguments.insert(made_.arguments.begin(), more.begin(), more.end()); }

  // Not with -Wl, which would split a path at its commas.
  void add_for_linker(const words& more) {
    for (const std::string& each : more) add({"-Xlinker", each});
  }

  void note_at_link(std::string text) {
    if (asked_.makes == product::program) made_.notes.push_back(std::move(text));
  }

  // As system headers they escape the user's warnings. But to name a standard folder so would break #include_next.
  void add_headers() {
    for (const fs::path& folder : ldb_.include_folders) {
      if (!ldb_.is_installed) {
        add({"-I" + folder.string()});
      } else if (folder != "/usr/include" && folder != "/usr/local/include") {
        add({"-isystem", folder.string()});
      }
    }
  }

  stack_kind choose_stacks() {
    if (asked_.chosen.stacks == stack_kind::guarded) return stack_kind::guarded;
    if (!asked_.sanitizer.empty()) {
      note_at_link("with " + asked_.sanitizer + " the program gets guarded stacks and the sanitizer's allocator");
      return stack_kind::guarded;
    }
    if (!ldb_.has_linked_library) {
      const std::string lack = "this ldb was built without linked stacks";
      if (asked_.chosen.stacks) throw failure{lack + ". Build it with -Dlinked_stacks=enabled" + or_guarded};
      note_at_link(lack + ", so the program gets guarded ones");
      return stack_kind::guarded;
    }
    if (!asked_.unlinkable_flag.empty())
      throw failure{asked_.unlinkable_flag + " cannot work with linked stacks. Leave it out" + or_guarded};
    return stack_kind::linked;
  }

  void match_sanitizers() {
    if (asked_.makes == product::program && asked_.sanitizer.empty() && !ldb_.sanitizers.empty())
      throw failure{"this ldb was built with a sanitizer, so the program needs it too. Add -fsanitize=" +
                    ldb_.sanitizers};
  }

  void add_plugin(bool is_linked) {
    const std::string frames = asked_.chosen.frames.value_or(asked_.sanitizer.empty() ? "on" : "off");
    if (!is_linked && frames == "off") return;
    if (const std::string obstacle = obstacle_to_plugin(); !obstacle.empty()) {
      if (is_linked) throw failure{obstacle + or_guarded};
      if (asked_.chosen.frames) throw failure{obstacle + ", or pass --ldb-frames=off"};
      if (ldb_.has_linked_library)
        note_at_link("its calls will not be timed: " + obstacle + ", or pass --ldb-frames=off");
      return;
    }

    // Boost.Context has no shadow stacks, and a call through a pointer looks for the check where endbr64 would be.
    if (is_linked) add({"-ffunction-sections", "-fplt", "-fcf-protection=none"});
    const fs::path plugin = ldb_.support_folder / (tool_.is_clang ? config::llvm_plugin : config::gcc_plugin);
    if (!tool_.is_clang) {
      const std::string argument = "-fplugin-arg-" + plugin.stem().string();
      add({"-mno-red-zone", "-fplugin=" + plugin.string(), argument + "-frames=" + frames});
      if (is_linked) add({argument + "-linked"});
      return;
    }

    const auto give_functions = [&](const std::string& attribute) {
      add({"-Xclang", "-default-function-attr", "-Xclang", attribute});
    };
    give_functions("ldb-frames=" + frames);
    if (is_linked) give_functions("ldb-linked");
    if (is_linked) add({"-fstack-size-section"});
    if (!asked_.uses_lto) return add({"-fpass-plugin=" + plugin.string()});
    if (asked_.makes == product::intermediate) return;
    if (asked_.linker_flag.empty()) add({"-fuse-ld=lld"});
    add_for_linker({"--load-pass-plugin=" + plugin.string()});
  }

  // What stands in the way and what to do, or nothing.
  std::string obstacle_to_plugin() const {
    const std::string name = tool_.is_clang ? "clang" : "GCC";
    const std::string& version = tool_.is_clang ? ldb_.llvm_plugin_version : ldb_.gcc_plugin_version;
    if (version.empty())
      return "this ldb was built without its plugin for " + name + ". " +
             (tool_.is_clang ? "Install llvm-19-dev and build ldb with -Dclang_plugin=enabled"
                             : "Install gcc-12-plugin-dev and build ldb again");
    if (tool_.version != version) {
      const std::string cxx = tool_.is_clang ? "clang++" : "g++";
      return "ldb's plugin is for " + name + " " + version + ", not " + tool_.version + ". Set " + tool_.origin + "=" +
             (spoken_ == language::cxx ? cxx : c_compiler_beside(cxx)) + "-" + version;
    }
    if (!tool_.is_clang || !asked_.uses_lto || asked_.makes == product::intermediate) return "";

    // The plugin must see functions as they are after the inlining at link time, and only lld can load it then.
    const std::string needs_lld = "clang's LTO needs lld for ldb's plugin. ";
    if (!asked_.linker_flag.empty() && !names_linker("lld")) return needs_lld + "Leave out " + asked_.linker_flag;
    if (!asked_.linker_flag.empty() && asked_.linker_flag != "-fuse-ld=lld") return "";
    // Clang falls back on any ld.lld in PATH, which may be of another LLVM.
    words asking = tool_.command;
    asking.emplace_back("-print-prog-name=ld.lld");
    const std::string lld = output_of(asking);
    const bool matches =
        lld.starts_with('/') &&
        output_of({lld.substr(0, lld.find('\n')), "--version"}).find("LLD " + version + ".") != std::string::npos;
    return matches ? "" : needs_lld + "Install lld-" + version;
  }

  // By its name or its path: "lld" is also /usr/bin/ld.lld-19.
  bool names_linker(std::string_view kind) const {
    const std::string& flag = asked_.linker_flag;
    std::string name = fs::path{flag.substr(flag.find('=') + 1)}.filename();
    if (name.starts_with("ld.")) name.erase(0, 3);
    return name.substr(0, name.find('-')) == kind;
  }

  void link_as_needed(const words& libraries) {
    add_for_linker({"--push-state", "--as-needed"});
    add_for_linker(libraries);
    add_for_linker({"--pop-state"});
  }

  void link_static_runtime(const fs::path& library) {
    link_as_needed({library.string(), "-l:libboost_context.a", "-luring", "-lz", "-lm"});
    link_standard_library();
  }

  // Whatever calls ldb is C++, even where the C driver links it.
  void link_standard_library() {
    if (spoken_ == language::c) link_as_needed({"-lstdc++", "-lm"});
  }

  void link_guarded_runtime() {
    if (ldb_.guarded_library.extension() == ".a") return link_static_runtime(ldb_.guarded_library);
    link_as_needed({ldb_.guarded_library.string()});
    link_standard_library();
    add_for_linker({"-rpath", ldb_.guarded_library.parent_path().string()});
  }

  void link_linked_runtime() {
    if (!asked_.linker_flag.empty() && !names_linker("bfd") && !names_linker("lld") && !names_linker("ld"))
      throw failure{"linked stacks need ld.bfd or lld. Leave out " + asked_.linker_flag + or_guarded};
    made_.links_stacks = true;
    made_.stripping = postpone_stripping(made_.arguments);
    std::erase_if(made_.arguments, names_guarded_library);
    link_static_runtime(ldb_.linked_library);

    // The dynamic linker's resolver needs more stack than a chunk has.
    add_for_linker({"--emit-relocs", "-z", "now", "--dynamic-list=" + (ldb_.support_folder / "exports.list").string()});
    // A library that was linked against the guarded runtime still names it.
    add_for_linker({"-rpath", ldb_.guarded_library.parent_path().string()});
  }

  // Only on request, for that folder may hold other libraries that the user does not mean.
  void find_tls_library() {
    if (std::ranges::count(made_.arguments, "-lldbrt-tls") != 0)
      add_for_linker({"-L" + ldb_.guarded_library.parent_path().string()});
  }

  // Before the user's libraries, so that all of malloc's family comes from it.
  void link_allocator() {
    made_.links_mimalloc = asked_.chosen.uses_mimalloc && asked_.sanitizer.empty() && !asked_.has_own_allocator;
    if (!made_.links_mimalloc) return;
    const bool shares_library =
        spoken_ == language::cxx && std::ranges::count(made_.arguments, "-static-libstdc++") == 0;
    const fs::path folder = ldb_.guarded_library.parent_path();
    put_first({std::string{"-Wl,--push-state,--no-as-needed"} + (shares_library ? ",-lstdc++" : ""), "-Xlinker",
               (folder / "libldbrt-malloc.so").string(), "-Wl,--pop-state"});
    add_for_linker({"-rpath", folder.string()});
  }

  const invocation& asked_;
  const language spoken_;
  const compiler& tool_;
  const installation& ldb_;
  plan made_;
  words added_;  // after the user's, so that they win
};

}  // namespace

plan make_plan(const invocation& asked, language spoken, const compiler& tool, const installation& ldb) {
  return planner{asked, spoken, tool, ldb}.make();
}

}  // namespace ldb::driver
