// Timing a scope exactly. It needs no plugin, and works in any thread, across waits and migrations.
//
//   void parse(std::string_view text) {
//     LDB_ZONE_FUNCTION;
//     ...
//     { LDB_ZONE("tokens"); ... }
//   }
//
// The name must be a constant. Zones are recorded under LDB_PROFILE, and `ldbprof zones` prints them. A signal handler
// must not hold one.
//
// LDB_ZONE_DETAIL("name") costs one load, and is not recorded, until LDB_PROFILE=adaptive finds that the code around it
// has got slower. So it suits places that are too many or too hot for a zone.
#pragma once

#include <cstdint>
#include <ldb/detail/support.hpp>

namespace ldb::detail {

struct zone_site {
  const char* name;
  atomic<std::uint16_t> code{0};  // zero until it is first recorded
};

// True while a trace is being recorded, and until the first zone has found out that none is wanted.
extern atomic<bool> zones_may_record;

// True while adaptive tracing wants any detail zone.
extern atomic<bool> details_may_record;

inline constexpr struct detail_zone_t {
} detail_zone{};

// False if the beginning was not recorded, and so the end must not be.
[[nodiscard]] bool begin_zone(zone_site& site) noexcept;
[[nodiscard]] bool begin_detail_zone(zone_site& site) noexcept;
void end_zone(const zone_site& site) noexcept;

class zone {
 public:
  [[gnu::always_inline]] explicit zone(zone_site& site) noexcept {
    if (zones_may_record.load(relaxed) && begin_zone(site)) [[unlikely]]
      site_ = &site;
  }
  [[gnu::always_inline]] zone(zone_site& site, detail_zone_t) noexcept {
    if (details_may_record.load(relaxed) && begin_detail_zone(site)) [[unlikely]]
      site_ = &site;
  }
  zone(const zone&) = delete;
  zone& operator=(const zone&) = delete;
  [[gnu::always_inline]] ~zone() {
    if (site_ != nullptr) [[unlikely]]
      end_zone(*site_);
  }

 private:
  const zone_site* site_ = nullptr;
};

}  // namespace ldb::detail

#define LDB_DETAIL_ZONE_NUMBERED(name, number, ...)                       \
  static constinit ::ldb::detail::zone_site ldb_zone_site_##number{name}; \
  const ::ldb::detail::zone ldb_zone_##number { ldb_zone_site_##number, __VA_ARGS__ }
#define LDB_DETAIL_ZONE(name, number, ...) LDB_DETAIL_ZONE_NUMBERED(name, number, __VA_ARGS__)

#define LDB_ZONE(name) LDB_DETAIL_ZONE(name, __COUNTER__, )
#define LDB_ZONE_FUNCTION LDB_ZONE(__func__)
#define LDB_ZONE_DETAIL(name) LDB_DETAIL_ZONE(name, __COUNTER__, ::ldb::detail::detail_zone)

// Before a function: ldb-c++ does not time its calls.
#define LDB_UNTIMED [[gnu::no_profile_instrument_function]]
