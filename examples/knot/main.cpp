// A static web server with a thread for each connection, after Capriccio's Knot.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "connection.hpp"

using namespace std::chrono_literals;

namespace {

constexpr auto tidying_period = 5s;

// The usual soft limit of 1,024 is there for select(), which knot does not use.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// A lack of memory or of threads costs one client its connection, not the server its life.
template <typename Body>
void for_one_client(Body body) {
  try {
    body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "knot: dropped a client: %s\n", error.what());
  }
}

void accept_clients(platform::listener& listener, site& files, const timeouts& limits) {
  while (auto accepted = listener.accept()) {
    for_one_client([&] {
      platform::spawn("client", [client = std::move(*accepted), &files, &limits]() mutable {
        for_one_client([&] { serve(client, files, limits); });
      });
    });
  }
}

void run_server(options& chosen, site& files) {
  platform::listener listener;
  if (const std::error_code failure = listener.bind(chosen.address())) {
    throw std::runtime_error{"cannot listen on " + chosen.address() + ": " + failure.message() +
                             ". Choose another --port or --bind; --port 0 takes any free port."};
  }

  // Take the signals over first: whoever reads the next line may send one at once.
  if (platform::stop_signal_comes(0s)) return;
  chosen.port = listener.port();
  std::printf("knot: listening on %s\n", chosen.address().c_str());
  std::fflush(stdout);

  platform::spawn("acceptor", [listener = std::move(listener), &files, &chosen]() mutable {
    accept_clients(listener, files, chosen.limits);
  });
  while (!platform::stop_signal_comes(tidying_period)) files.close_idle_files();
}

}  // namespace

int main(int count, char** arguments) {
  try {
    options chosen = parse_options(count, arguments);
    if (chosen.help) {
      std::fwrite(usage.data(), 1, usage.size(), stdout);
      return 0;
    }
    raise_descriptor_limit();
    site files{chosen.root, chosen.cache_bytes};  // outlives the threads, which end with run()
    platform::run([&] { run_server(chosen, files); });
    return 0;
  } catch (const std::invalid_argument& error) {
    std::fprintf(stderr, "knot: %s. See knot --help.\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "knot: %s\n", error.what());
    return 1;
  }
}
