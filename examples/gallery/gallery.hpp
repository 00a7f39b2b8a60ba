// What the gallery's programs share: a server with a thread for each connection, and a client that loads it.
#pragma once

#include <chrono>
#include <functional>
#include <ldb/ldb.hpp>
#include <string>

using namespace std::chrono_literals;

namespace gallery {

using clock = std::chrono::steady_clock;

struct scene {
  int workers = 1;
  unsigned requests_a_second = 500;
  std::function<void()> set_up = [] {};  // in the server, before the first request
  std::function<void(unsigned number)> handle;
  std::function<void(unsigned number, int server_process)> before_sending = [](unsigned, int) {};  // in the client
};

// Serves for a second and a half, in a child process. The client is open-loop: it sends on time, whatever the server
// does. Gives the exit status.
int play(const scene& wanted);

// A background thread that calls `work`, pauses, and starts over.
void every(std::chrono::microseconds pause, const char* name, void (*work)());

// The address of a plain server on a kernel thread. It reads a byte, waits that many milliseconds, and answers.
std::string start_downstream();

}  // namespace gallery
