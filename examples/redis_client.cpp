// Drives a library that has its own sockets: hiredis does the reads and writes, and ldb::io::wait does the waiting.
//
//   redis_client unix:PATH|IP:PORT CONSUMERS
//
// Each consumer blocks in BLPOP on a connection of its own, and one producer then feeds them. That works on one worker,
// where hiredis's blocking calls would stop at the first consumer.
#include <hiredis/hiredis.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ldb/ldb.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using namespace std::chrono_literals;

using reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

class connection {
 public:
  // The host must be an IP address: hiredis would look a name up on the worker.
  explicit connection(const std::string& address) : context_{open(address), redisFree} { check(); }

  reply ask(const std::vector<std::string>& words, ldb::deadline until) {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const std::string& word : words) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(), sizes.data());

    for (int is_sent = 0; is_sent == 0; check()) {
      wait_until(ldb::io::writable, until);  // the first time, also for the connection to be made
      redisBufferWrite(context_.get(), &is_sent);
    }
    for (void* answer = nullptr;; check()) {
      redisGetReplyFromReader(context_.get(), &answer);
      check();
      if (answer != nullptr) return {static_cast<redisReply*>(answer), freeReplyObject};
      wait_until(ldb::io::readable, until);
      redisBufferRead(context_.get());
    }
  }

 private:
  static redisContext* open(const std::string& address) {
    const std::size_t colon = address.rfind(':');
    if (address.starts_with("unix:")) return redisConnectUnixNonBlock(address.substr(address.find(':') + 1).c_str());
    if (colon == std::string::npos) throw std::invalid_argument{"the address must be unix:PATH or IP:PORT"};
    return redisConnectNonBlock(address.substr(0, colon).c_str(), std::atoi(address.c_str() + colon + 1));
  }

  void wait_until(int events, ldb::deadline until) { ldb::io::wait(context_->fd, events, until).value(); }

  void check() const {
    if (context_ == nullptr) throw std::bad_alloc{};
    if (context_->err != 0) throw std::runtime_error{context_->errstr};
  }

  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

void hand_out_jobs(const std::string& address, int consumers) {
  ldb::scope threads;
  for (int index = 0; index < consumers; ++index)
    threads.spawn([&] {
      const reply job = connection{address}.ask({"BLPOP", "ldb-example-jobs", "0"}, 60s);
      if (job->type != REDIS_REPLY_ARRAY) throw std::runtime_error{job->str != nullptr ? job->str : "no job came"};
      std::printf("%s\n", job->element[1]->str);
    });
  threads.spawn([&] {
    if (!ldb::sleep_for(100ms)) return;
    connection producer{address};
    for (int index = 0; index < consumers; ++index)
      producer.ask({"RPUSH", "ldb-example-jobs", "job " + std::to_string(index)}, 60s);
  });
  threads.join();
}

}  // namespace

int main(int count, char** words) {
  const int consumers = count == 3 ? std::atoi(words[2]) : 0;
  if (consumers < 1 || consumers > 1000) {
    std::fputs("Usage: redis_client unix:PATH|IP:PORT CONSUMERS\nThere may be 1 to 1000 consumers.\n", stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);  // hiredis's writes raise it, unlike ldb's
  try {
    ldb::run([&] { hand_out_jobs(words[1], consumers); });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "redis_client: %s\n", error.what());
    return 1;
  }
}
