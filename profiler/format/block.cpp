#include "profiler/format/block.hpp"

#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>

namespace ldb::trace {
namespace {

static_assert(std::endian::native == std::endian::little);

void append_word(std::string& bytes, std::uint32_t word) {
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

std::uint32_t word_at(std::string_view bytes, std::size_t offset) noexcept {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

}  // namespace

std::uint32_t checksum(std::string_view bytes) noexcept {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string encode_file_header(std::uint32_t version) {
  std::string bytes{file_magic};
  append_word(bytes, version);
  return bytes;
}

std::uint32_t decode_file_version(std::string_view header) noexcept { return word_at(header, file_magic.size()); }

void put_block_header(block_type type, char* payload, std::size_t payload_bytes) noexcept {
  std::array<std::uint32_t, 4> words{static_cast<std::uint32_t>(type), static_cast<std::uint32_t>(payload_bytes),
                                     checksum({payload, payload_bytes})};
  words[3] = checksum({reinterpret_cast<const char*>(words.data()), 3 * sizeof(std::uint32_t)});
  std::memcpy(payload - block_header_bytes, words.data(), block_header_bytes);
}

std::string encode_block(block_type type, std::string_view payload) {
  std::string bytes;
  bytes.reserve(block_header_bytes + payload.size());
  bytes.append(block_header_bytes, '\0').append(payload);
  put_block_header(type, bytes.data() + block_header_bytes, payload.size());
  return bytes;
}

block_type type_of_block(std::string_view bytes) noexcept {
  return bytes.starts_with(file_magic) ? block_type::process : static_cast<block_type>(word_at(bytes, 0));
}

std::optional<block_header> decode_block_header(std::string_view bytes) noexcept {
  if (checksum(bytes.substr(0, 12)) != word_at(bytes, 12)) return std::nullopt;
  return block_header{static_cast<block_type>(word_at(bytes, 0)), word_at(bytes, 4), word_at(bytes, 8)};
}

}  // namespace ldb::trace
