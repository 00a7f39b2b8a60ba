#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/soak/soak.hpp"

namespace soak {
namespace {

using ldb::net::stream;

// Any slip of a few bytes shows.
char byte_at(std::size_t offset) { return static_cast<char>(offset * 7 + offset / 251); }

std::string pattern(std::size_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& each : bytes) each = byte_at(offset++);
  return bytes;
}

std::size_t some_size(dice& luck, int most_bits) {
  return static_cast<std::size_t>(luck.between(1, 1 << luck.between(1, most_bits)));
}

// For what must succeed in the end.
template <typename Attempt>
auto insist(Attempt attempt) {
  for (;;)
    if (auto made = attempt(); went_well(made.error())) return std::move(*made);
}

// Whether to try again after this failure.
bool passes(std::error_code error) {
  if (error == std::errc::connection_reset || error == std::errc::broken_pipe) return false;
  went_well(error);
  return error != ldb::errc::closed && error != ldb::errc::cancelled;
}

ldb::fs::file scratch_file() {
  const std::string folder = std::filesystem::temp_directory_path();
  return insist([&] { return ldb::fs::file::open(folder, O_RDWR | O_TMPFILE); });
}

void write_whole(ldb::fs::file& file, std::string_view bytes, std::size_t offset) {
  for (std::size_t done = 0; done < bytes.size();)
    done += insist([&] { return file.write_at(bytes.substr(done), offset + done); });
}

// Gives how much it sent.
std::size_t send_pattern(stream& peer, const ldb::fs::file* source, std::size_t total, dice& luck) {
  std::size_t sent = 0;
  while (sent < total) {
    const std::size_t size = std::min(some_size(luck, 17), total - sent);
    const auto written = source != nullptr && luck.one_in(2) ? peer.send_file_some(*source, sent, size, luck.deadline())
                                                             : peer.write(pattern(sent, size), luck.deadline());
    if (!written && !passes(written.error())) break;
    sent += written.value_or(0);
    luck.dawdle();
  }
  if (!peer.shutdown_write()) peer.close();
  return sent;
}

// Gives how much it received.
std::size_t receive_pattern(stream& peer, dice& luck) {
  std::size_t received = 0;
  const auto check = [&](std::string_view bytes) {
    require(bytes == pattern(received, bytes.size()), "bytes come once, in order");
    received += bytes.size();
  };
  for (std::array<char, 8192> room;; luck.dawdle()) {
    std::error_code failure;
    if (luck.one_in(2)) {
      const auto piece = peer.receive(luck.deadline());
      if (piece) check({piece->data(), piece->size()});
      failure = piece.error();
    } else {
      const auto size = peer.read(std::span{room}.first(some_size(luck, 13)), luck.deadline());
      if (size && *size == 0) return received;
      check({room.data(), size.value_or(0)});
      failure = size.error();
    }
    if (failure && !passes(failure)) break;
  }
  if (ldb::this_thread::cancelled()) peer.close();  // or the sender would wait for good
  return received;
}

std::array<stream, 2> connected_pair(dice& luck) {
  const std::string name = "unix:@ldb-soak-" + std::to_string(getpid()) + "-" + std::to_string(ldb::this_thread::id());
  const std::string address = luck.one_in(3) ? name : "127.0.0.1:0";
  for (;;) {
    ldb::net::listener door = insist([&] { return ldb::net::listener::bind(address); });
    auto acceptor = ldb::spawn({.worker = luck.below(8)}, [&door, own = luck.fork()]() mutable {
      for (;;)
        if (auto accepted = door.accept(own.deadline()); accepted || !passes(accepted.error())) return accepted;
    });
    luck.dawdle();
    auto client = stream::connect(door.local_address()->to_string(), luck.deadline());
    if (!went_well(client.error())) luck.one_in(2) ? door.close() : acceptor.cancel();
    if (auto server = acceptor.join(); client && server) return {std::move(*client), std::move(*server)};
  }
}

}  // namespace

// Both ends send and receive at once, and a fifth thread may close either.
void play_streams(dice& luck) {
  std::array<stream, 2> ends = connected_pair(luck);
  const std::size_t total = some_size(luck, 19);
  ldb::fs::file source;
  const bool sends_file = luck.one_in(4);
  if (sends_file) write_whole(source = scratch_file(), pattern(0, total), 0);

  const bool is_calm = luck.one_in(2);
  std::array<std::size_t, 4> counts{};
  crew(luck, is_calm ? 4 : 5, is_calm ? trouble::none : trouble::cancellation, [&](int index, dice& own) {
    const auto role = static_cast<std::size_t>(index);
    if (role < 2) {
      counts[role] = send_pattern(ends[role], sends_file ? &source : nullptr, total, own);
    } else if (role < 4) {
      counts[role] = receive_pattern(ends[3 - role], own);
    } else {
      ldb::sleep_for(own.delay());
      sends_file&& own.one_in(3) ? source.close() : ends[static_cast<std::size_t>(own.below(2))].close();
    }
  });
  require(counts[2] <= counts[0] && counts[3] <= counts[1], "nothing arrives that was not sent");
  require(!is_calm || std::ranges::count(counts, total) == 4, "everything arrives");
}

// Loopback may drop a datagram, so only the close is sure to end a wait.
void play_datagrams(dice& luck) {
  auto server = insist([] { return ldb::net::udp_socket::bind("127.0.0.1:0"); });
  auto client = insist([] { return ldb::net::udp_socket::bind("127.0.0.1:0"); });
  const ldb::net::address target = *server.local_address();
  std::vector<int> counts(static_cast<std::size_t>(luck.between(2, 5)));
  crew(luck, static_cast<int>(counts.size()), trouble::cancellation, [&](int index, dice& own) {
    int& count = counts[static_cast<std::size_t>(index)];
    for (int left = index == 0 ? own.below(30) : 0; left > 0; --left, own.dawdle()) {
      const std::size_t size = some_size(own, 9);
      if (went_well(client.send_to(pattern(size, size), target, own.deadline()).error())) ++count;
    }
    if (index == 0) return server.close();
    for (std::array<char, 512> room;;) {
      const auto got = server.receive_from(room, own.deadline());
      if (!got && !passes(got.error())) return;
      if (!got) continue;
      require(std::string_view{room.data(), got->size} == pattern(got->size, got->size), "a datagram comes whole");
      --count;
    }
  });
  int in_flight = 0;
  for (const int each : counts) in_flight += each;
  require(in_flight >= 0, "no datagram comes twice");
}

// Each member has its own part of the file, and knows what is in it: a write that fails has done nothing.
void play_files(dice& luck) {
  constexpr std::size_t part_bytes = 1 << 13;
  const int count = luck.between(1, 5);
  ldb::fs::file file = scratch_file();
  write_whole(file, std::string(part_bytes * static_cast<std::size_t>(count), '\0'), 0);
  crew(luck, count, trouble::cancellation, [&](int index, dice& own) {
    const std::size_t start = part_bytes * static_cast<std::size_t>(index);
    std::string expected(part_bytes, '\0');
    for (int round = 0; round < 6; ++round) {
      const std::string bytes = pattern(some_size(own, 16), some_size(own, 13));
      if (const auto written = file.write_at(bytes, start, own.deadline()); went_well(written.error()))
        expected.replace(0, *written, bytes, 0, *written);
      if (own.one_in(200)) went_well(file.sync(own.deadline()).error());
      if (own.one_in(60)) file.close();
      std::string found(part_bytes, '?');
      const auto size = file.read_at(found, start, own.deadline());
      const std::size_t filled = went_well(size.error()) ? *size : 0;
      require(found.compare(0, filled, expected, 0, filled) == 0, "a file holds what was written");
    }
  });
}

// A descriptor that ldb does not own.
void play_pipe(dice& luck) {
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0, "a pipe opens");
  const std::size_t total = some_size(luck, 18);
  crew(luck, 2, trouble::none, [&](int index, dice& own) {
    const int mine = ends[static_cast<std::size_t>(index)];
    for (std::size_t done = 0; done < total; own.dawdle()) {
      if (!went_well(ldb::io::wait(mine, index == 0 ? ldb::io::readable : ldb::io::writable, own.deadline()).error()))
        continue;
      std::string bytes = pattern(done, std::min(some_size(own, 16), total - done));
      const ssize_t moved =
          index == 0 ? read(mine, bytes.data(), bytes.size()) : write(mine, bytes.data(), bytes.size());
      require(moved > 0, "a descriptor that was reported ready is ready");
      require(bytes == pattern(done, bytes.size()), "bytes come in order");
      done += static_cast<std::size_t>(moved);
    }
  });
  for (const int each : ends) close(each);
}

}  // namespace soak
