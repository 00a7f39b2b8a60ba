#include "connection.hpp"

#include <sys/socket.h>

#include <chrono>
#include <string>
#include <string_view>

#include "http.hpp"
#include "sender.hpp"

namespace {

using steady = std::chrono::steady_clock;

constexpr std::chrono::seconds linger_time{2};

enum class next_step { read, close, linger };

std::string_view request_name(http::method method) {
  return method == http::method::get ? "GET" : method == http::method::head ? "HEAD" : "other";
}

class connection {
 public:
  connection(platform::client& client, site& files, const timeouts& limits)
      : client_{client}, files_{files}, limits_{limits} {}

  void serve() {
    next_step next = next_step::read;
    while (next == next_step::read) next = read_and_answer();
    if (next == next_step::linger) linger();
  }

 private:
  next_step read_and_answer() {
    const bool is_idle = unfinished_.empty() || unfinished_ == "\r\n";
    const platform::duration patience = is_idle ? limits_.idle : limits_.header - (steady::now() - head_began_);
    // An expired wait would still take what has come, so a steady trickle would never end.
    if (patience.count() <= 0) return refuse(http::status::request_timeout);

    const platform::client::input input = client_.receive(patience);
    if (input.bytes().empty())
      return !is_idle && input.timed_out() ? refuse(http::status::request_timeout) : next_step::close;
    if (unfinished_.empty()) [[likely]]
      return answer_all(input.bytes());
    if (is_idle) head_began_ = steady::now();
    return continue_head(input.bytes());
  }

  // What is not inlined into the loop takes no stack while the connection is idle.
  [[gnu::noinline]] next_step continue_head(std::string_view more) {
    unfinished_ += more;
    // Otherwise a head that came byte by byte would be parsed thousands of times.
    if (more.find('\n') == std::string_view::npos && unfinished_.size() < http::max_head_bytes) return next_step::read;
    std::string joined;
    joined.swap(unfinished_);
    const steady::time_point began = head_began_;
    const next_step next = answer_all(joined);
    if (unfinished_.size() == joined.size()) head_began_ = began;  // it is still the same head
    return next;
  }

  [[gnu::noinline]] next_step answer_all(std::string_view bytes) {
    sender output{client_, limits_.send};
    while (!bytes.empty()) {
      const http::parsed head = http::parse_request(bytes);
      const http::request& request = head.request;
      if (head.state != http::state::complete) {
        if (!output.flush()) return next_step::close;
        if (head.state == http::state::refused) return refuse(head.refusal, request.method);
        unfinished_ = bytes;
        head_began_ = steady::now();
        break;
      }
      bytes.remove_prefix(head.size);

      // No body is ever read, and nothing after one is parsed. So no body can be taken for a request.
      const platform::request tag{request_name(request.method)};
      const bool closes = !request.keep_alive || request.has_body;
      const sender::manner how{request.method != http::method::head, closes, !closes && !bytes.empty()};
      if (!output.send(*files_.answer(request), how)) return next_step::close;
      if (closes) return request.has_body || !bytes.empty() ? next_step::linger : next_step::close;
    }
    return next_step::read;
  }

  [[gnu::noinline]] next_step refuse(http::status why, http::method method = http::method::unknown) {
    const platform::request tag{"refused"};
    sender output{client_, limits_.send};
    const bool sent = output.send(plain_response(why), {.with_body = method != http::method::head, .closes = true});
    return sent ? next_step::linger : next_step::close;
  }

  // To close a socket with unread bytes resets the connection, and the client could lose the response. So read on.
  [[gnu::noinline]] void linger() {
    shutdown(client_.native_handle(), SHUT_WR);
    const steady::time_point end = steady::now() + linger_time;
    for (platform::duration left = linger_time; left.count() > 0; left = end - steady::now())
      if (client_.receive(left).bytes().empty()) return;
  }

  platform::client& client_;
  site& files_;
  const timeouts& limits_;
  std::string unfinished_;  // the start of a head; without one, it holds no memory
  steady::time_point head_began_;
};

}  // namespace

void serve(platform::client& client, site& files, const timeouts& limits) { connection{client, files, limits}.serve(); }
