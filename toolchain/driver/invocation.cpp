#include "toolchain/driver/invocation.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <sstream>
#include <utility>

namespace ldb::driver {
namespace {

using names = std::initializer_list<std::string_view>;

bool is_any(std::string_view word, names list) { return std::ranges::find(list, word) != list.end(); }

bool starts_with_any(std::string_view word, names list) {
  return std::ranges::any_of(list, [&](std::string_view start) { return word.starts_with(start); });
}

// So that the value is not taken for an input.
bool has_separate_value(std::string_view flag) {
  // clang-format off
  return is_any(flag, {
      "-o", "--output", "-x", "-I", "-L", "-l", "-D", "-U", "-B", "-A", "-T", "-u", "-e", "-z", "-MF", "-MT", "-MQ", "-MJ",
      "-include", "-include-pch", "-imacros", "-isystem", "-iquote", "-idirafter", "-iprefix", "-iwithprefix",
      "-iwithprefixbefore", "-isysroot", "-imultilib", "--sysroot", "--param", "-specs", "-wrapper", "-aux-info",
      "-dumpbase", "-dumpbase-ext", "-dumpdir", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm",
      "-target", "-rpath", "-ivfsoverlay", "--config", "--serialize-diagnostics"});
  // clang-format on
}

bool is_impossible(std::string_view flag) {
  return is_any(flag, {"-m32", "-mx32", "-m16", "-static", "--static", "-static-pie", "-stdlib=libc++"});
}

// Each makes calls or uses stack behind the plugin's back, or needs the same thunks or the same word of limit.
bool is_unlinkable(std::string_view flag) {
  if (is_any(flag, {"-mindirect-branch=keep", "-mfunction-return=keep"})) return false;
  return is_any(flag, {"-fsplit-stack", "-pg", "-p", "-mcmodel=large", "-fgnu-tm", "-fsplit-machine-functions",
                       "-fxray-instrument", "-mspeculative-load-hardening", "-mlvi-cfi", "-mlvi-hardening",
                       "-fstack-check", "-mabi=ms", "-mcall-ms2sysv-xlogues", "-moutline"}) ||
         starts_with_any(
             flag, {"-mindirect-branch=", "-mfunction-return=", "-mretpoline", "-fstack-limit-", "-fstack-check=g",
                    "-fstack-check=s", "-fbasic-block-sections=", "-ffixed-r11", "-fcall-saved-"});
}

// The compiler answers these and stops, whatever else it is given. An older program at the output's path is not ours.
bool is_question(std::string_view flag) {
  return is_any(flag, {"--version", "--help", "--target-help", "-dumpversion", "-dumpfullversion", "-dumpmachine",
                       "-dumpspecs"}) ||
         starts_with_any(flag, {"-print-", "--print-"});
}

// Given as a path, as -lNAME or as -l:FILE.
bool is_allocator(std::string_view library) {
  library.remove_prefix(library.starts_with("-l:") ? 3 : library.rfind('/') + 1);
  if (!starts_with_any(library, {"-l", "lib"})) return false;
  library.remove_prefix(library.starts_with("-l") ? 2 : 3);
  return starts_with_any(library, {"jemalloc", "tcmalloc", "mimalloc", "tbbmalloc_proxy"});
}

// An argument, with its value if that is a separate one.
struct item {
  std::string word;
  std::optional<std::string> value;

  void append_to(words& arguments) const {
    arguments.push_back(word);
    if (value) arguments.push_back(*value);
  }

  // What it passes to the linker, which reads response files of its own.
  words for_linker() const {
    words passed;
    if (word == "-Xlinker" && value) passed = {*value};
    std::istringstream parts{word.starts_with("-Wl,") ? word.substr(4) : ""};
    for (std::string part; std::getline(parts, part, ',');) passed.push_back(part);
    return expand_response_files(passed);
  }
};

std::vector<item> items_of(const words& arguments) {
  std::vector<item> found;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    item& added = found.emplace_back(item{arguments[index], {}});
    if (has_separate_value(added.word) && index + 1 < arguments.size()) added.value = arguments[++index];
  }
  return found;
}

class reader {
 public:
  explicit reader(language spoken) : spoken_{spoken} {}

  invocation read(const words& arguments) && {
    for (const item& each : items_of(arguments)) {
      if (read_option(each.word, found_.chosen)) continue;
      each.append_to(found_.arguments);
      for (const std::string& word : each.for_linker()) read_for_linker(word);
      if (has_separate_value(each.word)) {
        makes_nothing_ |= !each.value;  // it would take our first flag for its value
        if (is_any(each.word, {"-o", "-x", "-l"})) read_flag(each.word + each.value.value_or(""));
        if (each.word == "--output") found_.output = each.value.value_or("");
      } else if (each.word.size() > 1 && each.word.front() == '-') {
        read_flag(each.word);
      } else {
        read_input(each.word);
      }
    }

    if (linkers_output_) found_.output = *linkers_output_;
    found_.wants_standard = has_cxx_source_ && !has_other_source_ && !names_standard_;
    found_.makes = what_is_made();
    return std::move(found_);
  }

 private:
  product what_is_made() const {
    if (makes_nothing_) return product::nothing;
    if (stops_early_ || (has_file_ && only_headers_)) return has_file_ ? product::intermediate : product::nothing;
    return (has_file_ || has_linker_input_) && !asks_linker_ ? linked_product_ : product::nothing;
  }

  void read_input(const std::string& path) {
    has_file_ = true;
    found_.has_own_allocator |= is_allocator(path);
    if (language_ != "none") {
      only_headers_ &= language_.ends_with("-header");
      has_cxx_source_ |= language_.starts_with("c++");
      has_other_source_ |= !starts_with_any(language_, {"c++", "assembler"});
      return;
    }
    const std::string suffix = std::filesystem::path{path}.extension();
    const bool is_cxx_header = is_any(suffix, {".hh", ".hpp", ".hxx", ".hp", ".H", ".HPP", ".h++", ".tcc"});
    only_headers_ &= is_cxx_header || suffix == ".h";
    has_cxx_source_ |= is_cxx_header || is_any(suffix, {".cpp", ".cc", ".cxx", ".cp", ".C", ".CPP", ".c++", ".ii"});
    // The C++ compiler takes C's files for C++.
    if (is_any(suffix, {".c", ".h", ".i"})) (spoken_ == language::cxx ? has_cxx_source_ : has_other_source_) = true;
  }

  void read_flag(const std::string& flag) {
    const std::string after_equals = flag.substr(flag.find('=') + 1);
    if (flag.starts_with("-o")) found_.output = flag.substr(2);
    if (flag.starts_with("--output=")) found_.output = after_equals;
    if (flag.starts_with("-x")) language_ = flag.substr(2);
    if (starts_with_any(flag, {"-fuse-ld=", "--ld-path="})) found_.linker_flag = flag;
    if (flag.starts_with("-fsanitize=")) found_.sanitizer += found_.sanitizer.empty() ? flag : "," + after_equals;
    if (flag == "-fno-sanitize=all") found_.sanitizer.clear();
    if (flag == "-flto" || flag.starts_with("-flto=") || flag == "-fno-lto") found_.uses_lto = flag != "-fno-lto";
    if (flag == "-shared" || flag == "--shared") linked_product_ = product::shared_library;
    if (flag == "-r") linked_product_ = product::partial_link;
    if (is_any(flag, {"-nostdlib", "-nodefaultlibs"})) found_.no_libraries_flag = flag;

    makes_nothing_ |= is_question(flag);
    stops_early_ |= is_any(flag, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--precompile", "--analyze"});
    names_standard_ |= starts_with_any(flag, {"-std=", "--std", "-ansi"});
    found_.is_dry_run |= flag == "-###";
    if (found_.impossible_flag.empty() && is_impossible(flag)) found_.impossible_flag = flag;
    if (found_.unlinkable_flag.empty() && is_unlinkable(flag)) found_.unlinkable_flag = flag;
    if (flag.starts_with("-l")) read_for_linker(flag);
  }

  void read_for_linker(const std::string& word) {
    if (std::exchange(output_follows_, word == "-o")) linkers_output_ = word;
    if (is_any(word, {"-r", "--relocatable"})) linked_product_ = product::partial_link;
    if (word.starts_with("--retain-symbols-file")) found_.unlinkable_flag = "-Wl,--retain-symbols-file";
    asks_linker_ |= is_any(word, {"--version", "--help"});
    has_linker_input_ |= word.starts_with("-l") || !word.starts_with('-');  // main() may be in a library
    found_.has_own_allocator |= is_allocator(word);
  }

  const language spoken_;
  invocation found_;
  std::string language_ = "none";  // of -x
  std::optional<std::string> linkers_output_;
  product linked_product_ = product::program;
  bool has_file_ = false;
  bool has_linker_input_ = false;
  bool has_cxx_source_ = false;
  bool has_other_source_ = false;  // for which a C++ standard would be an error
  bool only_headers_ = true;
  bool names_standard_ = false;
  bool makes_nothing_ = false;
  bool asks_linker_ = false;
  bool stops_early_ = false;
  bool output_follows_ = false;
};

}  // namespace

invocation read_invocation(const words& arguments, language spoken) { return reader{spoken}.read(arguments); }

words postpone_stripping(words& arguments) {
  words later;
  const auto postpones = [&](std::string_view for_linker) {
    if (is_any(for_linker, {"-s", "--strip-all", "-strip-all"})) return later.emplace_back("--strip-all"), true;
    if (is_any(for_linker, {"-x", "--discard-all"})) return later.emplace_back("--discard-all"), true;
    return false;
  };

  words kept;
  for (const item& each : items_of(arguments)) {
    if (words passed = each.for_linker(); std::erase_if(passed, postpones) != 0) {
      for (const std::string& word : passed) kept.insert(kept.end(), {"-Xlinker", word});
    } else if (each.word != "-s" || !postpones(each.word)) {
      each.append_to(kept);
    }
  }
  arguments = std::move(kept);
  return later;
}

}  // namespace ldb::driver
