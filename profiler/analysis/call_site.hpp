// Call chains as their author sees them: without the frames of ldb, system headers and system libraries.
#pragma once

#include <compare>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/analysis/symbolizer.hpp"

namespace ldb::analysis {

struct user_frame {
  std::string function;  // empty if unknown
  std::string location;  // "kvstore.cpp:26", or else "kvstore+0x1a2b"
  bool inlined = false;

  // Whether a compiler inlined one copy of a call and not another makes no difference to a reader.
  friend bool operator==(const user_frame& left, const user_frame& right) {
    return left.function == right.function && left.location == right.location;
  }
  friend std::strong_ordering operator<=>(const user_frame& left, const user_frame& right) {
    const std::strong_ordering order = left.function <=> right.function;
    return order != 0 ? order : left.location <=> right.location;
  }
};

struct call_site {
  std::vector<user_frame> frames;  // innermost first; empty if the chain holds none of the user's code

  // The innermost function that is not inlined. A lambda that was inlined into ldb's thread entry has no such caller,
  // and then the innermost inlined one stands in. Null without frames.
  const user_frame* function() const noexcept;

  friend auto operator<=>(const call_site&, const call_site&) = default;
};

std::string_view base_name(std::string_view path);

// A system library, or ldb's.
bool is_foreign_module(std::string_view path);
bool is_foreign_frame(const source_frame& frame);
bool is_ldb_function(std::string_view name);

// The innermost ones, as many as the unwinder ever finds. The format allows thousands, and each use of a chain copies
// the names of its frames.
std::span<const trace::frame> named_frames(const trace::chain& frames) noexcept;

// As in user_frame.
std::string location_text(const source_frame& frame, const trace::module_info& module, std::uint64_t address);

class site_resolver {
 public:
  // Both must outlive this.
  site_resolver(const trace::definitions& defined, symbolizer& symbols) : defined_{defined}, symbols_{symbols} {}

  const call_site& resolve(trace::chain_id chain);
  call_site resolve(const trace::chain& frames);

  // Lets warnings() speak of a module whose names were looked up elsewhere.
  void note_use(trace::module_id module);

  // A sentence for each of the user's modules that was needed so far and gave no names or no lines.
  std::vector<std::string> warnings() const;

 private:
  const std::vector<user_frame>& user_frames(trace::frame frame);

  const trace::definitions& defined_;
  symbolizer& symbols_;
  std::map<trace::chain_id, call_site> sites_;
  std::map<trace::frame, std::vector<user_frame>> frames_;
  std::map<trace::module_id, std::string> problems_;
};

}  // namespace ldb::analysis
