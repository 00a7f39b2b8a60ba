// A server with a thread for each connection, and no admission control of its own. It serves until it is killed.
//
// A connection carries one request, of one byte. The handler holds a buffer or an open file for a while, and answers
// '+', or '-' if it could not have what it needed.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ldb/fs.hpp>
#include <ldb/net/listener.hpp>
#include <ldb/run.hpp>
#include <ldb/thread.hpp>
#include <string_view>

#include "bench/loads/touched_buffer.hpp"

namespace {

struct job {
  std::chrono::milliseconds hold_time{};
  std::size_t buffer_bytes = 0;
  const char* path = nullptr;  // if there is one, the file is held instead of a buffer
};

bool hold_buffer(const job& each) {
  const bench::touched_buffer buffer{each.buffer_bytes, 1};
  ldb::sleep_for(each.hold_time);
  return buffer.is_intact();
}

bool hold_file(const job& each) {
  auto file = ldb::fs::file::open(each.path);
  if (!file) return false;
  ldb::sleep_for(each.hold_time);
  char first = 0;
  return file->read({&first, 1}).has_value();
}

void answer(ldb::net::stream& client, const job& each) {
  char request = 0;
  if (const auto count = client.read({&request, 1}); !count || *count == 0) return;
  const bool succeeded = each.path != nullptr ? hold_file(each) : hold_buffer(each);
  static_cast<void>(client.write_all(succeeded ? "+" : "-"));  // the client counts what does not arrive
}

void serve(const job& each) {
  auto listener = ldb::net::listener::bind("127.0.0.1:0").value();
  std::printf("listening on 127.0.0.1:%d\n", listener.port());
  std::fflush(stdout);
  for (;;) ldb::spawn([client = listener.accept().value(), &each]() mutable { answer(client, each); });
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view held = count == 4 ? arguments[2] : "";
  if (held != "buffer" && held != "file") {
    std::fputs("usage: bench_overload_server HOLD_MILLISECONDS (buffer BYTES | file PATH)\n", stderr);
    return 2;
  }
  job each{.hold_time = std::chrono::milliseconds{std::atoi(arguments[1])}};
  if (held == "file") {
    each.path = arguments[3];
  } else {
    each.buffer_bytes = std::strtoull(arguments[3], nullptr, 10);
  }
  ldb::run([&] { serve(each); });
}
