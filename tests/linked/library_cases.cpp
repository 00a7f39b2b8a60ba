// Debian's builds of SQLite and zlib, with callbacks that park and migrate.
#include <sqlite3.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/linked/harness.hpp"

namespace ldb::test {
namespace {

template <void (*Wait)()>
void query_with_callbacks() {
  // Its mutexes belong to a kernel thread.
  constexpr int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  sqlite3* database = nullptr;
  REQUIRE(sqlite3_open_v2(":memory:", &database, flags, nullptr) == SQLITE_OK);

  const auto square = [](sqlite3_context* call, int, sqlite3_value** arguments) {
    across_chunks(Wait);
    sqlite3_result_int(call, sqlite3_value_int(arguments[0]) * sqlite3_value_int(arguments[0]));
  };
  const auto add_row = [](void* total, int, char** columns, char**) {
    Wait();
    *static_cast<long*>(total) += std::strtol(columns[0], nullptr, 10);
    return 0;
  };
  REQUIRE(sqlite3_create_function(database, "square", 1, SQLITE_UTF8, nullptr, square, nullptr, nullptr) == SQLITE_OK);
  long total = 0;
  REQUIRE(sqlite3_exec(database,
                       "create table numbers(n); insert into numbers values (3), (4);"
                       "select square(n) from numbers order by n",
                       add_row, &total, nullptr) == SQLITE_OK);
  REQUIRE(total == 25 && sqlite3_close(database) == SQLITE_OK);
}

CASE(parks_inside_sqlite) { query_with_callbacks<park>(); }
MIGRATING_CASE(migrates_inside_sqlite) { query_with_callbacks<migrate>(); }

struct transfer {
  unsigned char* next;
  unsigned left;
};

CASE(parks_inside_zlib) {
  constexpr int window_bits = 9;
  unsigned char text[1500];
  unsigned char packed[sizeof text];
  unsigned char window[1 << window_bits];
  for (unsigned index = 0; index < sizeof text; ++index) text[index] = static_cast<unsigned char>(index * index % 31);

  z_stream stream{};
  stream.zalloc = [](void*, unsigned count, unsigned bytes) { return park(), std::calloc(count, bytes); };
  stream.zfree = [](void*, void* block) { std::free(block); };
  stream.next_in = text;
  stream.avail_in = sizeof text;
  stream.next_out = packed;
  stream.avail_out = sizeof packed;
  REQUIRE(deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, -window_bits, 1, Z_DEFAULT_STRATEGY) == Z_OK);
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  transfer input{packed, static_cast<unsigned>(stream.total_out)};
  transfer expected{text, sizeof text};
  REQUIRE(deflateEnd(&stream) == Z_OK);

  const auto pull = [](void* from, unsigned char** piece) {
    auto& [next, left] = *static_cast<transfer*>(from);
    const unsigned bytes = std::min(left, 20U);
    park();
    *piece = next;
    next += bytes;
    left -= bytes;
    return bytes;
  };
  const auto push = [](void* to, unsigned char* piece, unsigned bytes) {
    auto& [next, left] = *static_cast<transfer*>(to);
    across_chunks(park);
    REQUIRE(bytes <= left && std::memcmp(piece, next, bytes) == 0);
    next += bytes;
    left -= bytes;
    return 0;
  };
  stream.next_in = nullptr;
  REQUIRE(inflateBackInit(&stream, window_bits, window) == Z_OK);
  REQUIRE(inflateBack(&stream, pull, &input, push, &expected) == Z_STREAM_END && expected.left == 0);
  REQUIRE(inflateBackEnd(&stream) == Z_OK);
}

}  // namespace
}  // namespace ldb::test
