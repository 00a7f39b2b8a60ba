// The framing of a trace file, shared by its writer and its reader. docs/trace-format.md is the specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ldb::trace {

inline constexpr std::string_view file_magic{"\x89LDB\r\n\x1a\n", 8};
inline constexpr std::uint32_t format_version = 1;
inline constexpr std::size_t file_header_bytes = file_magic.size() + sizeof format_version;

inline constexpr std::size_t block_header_bytes = 16;
inline constexpr std::size_t max_payload_bytes = std::size_t{16} << 20;

enum class block_type : std::uint32_t {
  process = 1,
  modules = 2,
  names = 3,
  chains = 4,
  events = 5,
  graph = 6,
  end = 7,
  zones = 8,
  mappings = 9,
  samples = 10,
  resources = 11,
  decisions = 12,
  omissions = 13,
};

// Which of an event's fields follow its time. A missing field is zero, but for the worker, which is unchanged.
enum field_bits : std::uint8_t {
  has_worker = 1,
  has_detail = 2,
  has_site = 4,
  has_name = 8,
  has_thread = 16,
  has_other = 32,
  has_object = 64,
};

struct block_header {
  block_type type{};
  std::uint32_t payload_bytes = 0;
  std::uint32_t payload_checksum = 0;
};

std::uint32_t checksum(std::string_view bytes) noexcept;

std::string encode_file_header(std::uint32_t version = format_version);
std::uint32_t decode_file_version(std::string_view header) noexcept;

// Into the block_header_bytes just before the payload.
void put_block_header(block_type type, char* payload, std::size_t payload_bytes) noexcept;

// Header and payload, ready to write.
std::string encode_block(block_type type, std::string_view payload);

// Of what a writer hands to its sink. The first, which begins with the file's header, is of the type `process`.
block_type type_of_block(std::string_view bytes) noexcept;

// Nothing if the header fails its own checksum. That checksum tells a damaged length from a file that was cut short.
std::optional<block_header> decode_block_header(std::string_view bytes) noexcept;

}  // namespace ldb::trace
