// The profile.proto of pprof, whose field numbers these are.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <new>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "profiler/export/stacks/stack_profile.hpp"

namespace ldb::exporting {
namespace {

using protozero::pbf_writer;

namespace profile_field {
enum : std::uint32_t {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  time_nanos = 9,
  duration_nanos = 10,
};
}
namespace value_type_field {
enum : std::uint32_t { type = 1, unit = 2 };
}
namespace sample_field {
enum : std::uint32_t { location_id = 1, value = 2, label = 3 };
}
namespace label_field {
enum : std::uint32_t { key = 1, text = 2 };
}
namespace mapping_field {
enum : std::uint32_t { id = 1, filename = 5, has_functions = 7, has_filenames = 8, has_line_numbers = 9 };
}
namespace location_field {
enum : std::uint32_t { id = 1, mapping_id = 2, line = 4 };
}
namespace line_field {
enum : std::uint32_t { function_id = 1, line = 2 };
}
namespace function_field {
enum : std::uint32_t { id = 1, name = 2, filename = 4 };
}

constexpr std::uint64_t only_mapping = 1;

std::int64_t as_signed(std::uint64_t number) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(number, std::numeric_limits<std::int64_t>::max()));
}

// Each text, function and location is written at its first use, between the messages that refer to it.
class pprof_encoder {
 public:
  explicit pprof_encoder(const stack_profile& profile) {
    text_id("");
    add_message(profile_field::sample_type,
                {{value_type_field::type, text_id(profile.measure)}, {value_type_field::unit, text_id("nanoseconds")}});
    // It says that the frames have their names, so that pprof does not look for the program.
    add_message(profile_field::mapping, {{mapping_field::id, only_mapping},
                                         {mapping_field::filename, text_id(profile.program)},
                                         {mapping_field::has_functions, 1},
                                         {mapping_field::has_filenames, 1},
                                         {mapping_field::has_line_numbers, 1}});
    file_.add_int64(profile_field::time_nanos, as_signed(profile.start_unix_ns));
    file_.add_int64(profile_field::duration_nanos, as_signed(profile.duration_ns));
    for (const stack_profile::sample& sample : profile.samples) add_sample(sample);
  }

  const std::string& bytes() const noexcept { return bytes_; }

 private:
  using numbers = std::initializer_list<std::pair<std::uint32_t, std::uint64_t>>;

  static std::string encode(numbers fields) {
    std::string bytes;
    pbf_writer message{bytes};
    for (const auto& [field, value] : fields) message.add_uint64(field, value);
    return bytes;
  }

  void add_message(std::uint32_t field, numbers fields) { file_.add_message(field, encode(fields)); }

  std::uint64_t text_id(const std::string& text) {
    const auto [found, is_new] = texts_.try_emplace(text, texts_.size());
    if (is_new) file_.add_string(profile_field::string_table, text);
    return found->second;
  }

  // With a system name equal to its name, pprof would strip whatever looks like C++ arguments from it.
  std::uint64_t function_id(const stack_profile::frame& frame) {
    const auto [found, is_new] = functions_.try_emplace({frame.function, frame.file}, functions_.size() + 1);
    if (is_new)
      add_message(profile_field::function, {{function_field::id, found->second},
                                            {function_field::name, text_id(frame.function)},
                                            {function_field::filename, text_id(frame.file)}});
    return found->second;
  }

  std::uint64_t location_id(const stack_profile::frame& frame) {
    const auto [found, is_new] = locations_.try_emplace(frame, locations_.size() + 1);
    if (!is_new) return found->second;
    std::string location = encode({{location_field::id, found->second}, {location_field::mapping_id, only_mapping}});
    pbf_writer{location}.add_message(
        location_field::line, encode({{line_field::function_id, function_id(frame)}, {line_field::line, frame.line}}));
    file_.add_message(profile_field::location, location);
    return found->second;
  }

  void add_sample(const stack_profile::sample& sample) {
    std::string bytes;
    pbf_writer message{bytes};
    for (const stack_profile::frame& frame : sample.frames)
      message.add_uint64(sample_field::location_id, location_id(frame));
    message.add_int64(sample_field::value, as_signed(sample.time_ns));
    for (const auto& [key, text] : {std::pair{"request", &sample.request}, std::pair{"way", &sample.way}})
      if (!text->empty())
        message.add_message(sample_field::label,
                            encode({{label_field::key, text_id(key)}, {label_field::text, text_id(*text)}}));
    file_.add_message(profile_field::sample, bytes);
  }

  std::string bytes_;
  pbf_writer file_{bytes_};
  std::map<std::string, std::uint64_t> texts_;
  std::map<std::pair<std::string, std::string>, std::uint64_t> functions_;
  std::map<stack_profile::frame, std::uint64_t> locations_;
};

std::string gzip(std::string_view bytes) {
  constexpr int window_bits_with_gzip_header = MAX_WBITS + 16;
  constexpr std::size_t piece_bytes = 64 << 10;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits_with_gzip_header, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc{};

  std::string packed;
  std::array<char, piece_bytes> piece{};
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));  // zlib only reads it
    const std::size_t offered = stream.avail_in = static_cast<uInt>(std::min(bytes.size(), piece_bytes));
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece_bytes;
    status = deflate(&stream, offered == bytes.size() ? Z_FINISH : Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    packed.append(piece.data(), piece_bytes - stream.avail_out);
  }
  deflateEnd(&stream);
  return packed;
}

}  // namespace

std::string pprof_bytes(const stack_profile& profile) { return gzip(pprof_encoder{profile}.bytes()); }

}  // namespace ldb::exporting
