// The names and call chains of this process, by the ids that events carry. Its size is bounded.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "profiler/format/event.hpp"
#include "profiler/recorder/intern_table.hpp"

namespace ldb::detail {

class dictionary {
 public:
  static constexpr std::uint32_t max_names = 16384;
  static constexpr std::size_t max_name_bytes = 256;
  static constexpr std::uint32_t max_chains = 65536;
  static constexpr std::size_t max_chain_frames = 32;

  // It is never destroyed, for threads may outlive main().
  static dictionary& of_process() noexcept;

  dictionary() noexcept;

  // A longer name is cut. When there is no room, every new name is "(too many names)". Names of threads and locks may
  // fill only half of the table, so that a server that numbers its connections still has room for those of requests and
  // zones.
  trace::name_id name(std::string_view text) noexcept { return add_name(text, max_names / 2); }
  trace::name_id request_name(std::string_view text) noexcept { return add_name(text, max_names); }

  // For LDB_ZONE_DETAIL. The id is not that of an ordinary zone with the same text.
  trace::name_id detail_name(std::string_view text) noexcept;
  bool is_detail(trace::name_id id) const noexcept { return details_[id].load(relaxed) != detail_state::none; }

  // While detail zones are on at all, this turns those of one name off.
  void mute(trace::name_id detail, bool is_muted) noexcept {
    details_[detail].store(is_muted ? detail_state::muted : detail_state::on, relaxed);
  }
  bool is_muted(trace::name_id id) const noexcept { return details_[id].load(relaxed) == detail_state::muted; }

  // Recursion is folded. trace::no_chain when there is no room.
  trace::chain_id chain(std::span<const std::uintptr_t> return_addresses) noexcept {
    return add_chain(return_addresses, max_chains);
  }

  // The same for a timed call. These may fill only three quarters of the table, so that blocking points keep room.
  trace::chain_id call_site(std::span<const std::uintptr_t> return_addresses) noexcept {
    return add_chain(return_addresses, max_chains / 4 * 3);
  }

  // Before a recording, so that its first thousand chains do not each take a page fault.
  void populate() const noexcept { chains_.populate(); }

  trace::name_id last_name() const noexcept { return names_.size(); }
  trace::chain_id last_chain() const noexcept { return chains_.size(); }
  std::string_view text_of(trace::name_id id) const noexcept;
  std::vector<std::uintptr_t> addresses_of(trace::chain_id id) const;

 private:
  enum class detail_state : std::uint8_t { none, on, muted };

  trace::name_id add_name(std::string_view text, std::uint32_t limit) noexcept;

  trace::chain_id add_chain(std::span<const std::uintptr_t> return_addresses, std::uint32_t limit) noexcept;

  intern_table names_{max_names};
  intern_table chains_{max_chains};
  const trace::name_id overflow_name_;
  std::array<atomic<detail_state>, max_names + 1> details_{};
};

}  // namespace ldb::detail
