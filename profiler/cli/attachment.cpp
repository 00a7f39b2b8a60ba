#include "profiler/cli/attachment.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/quantity.hpp"
#include "profiler/cli/output.hpp"
#include "profiler/format/control.hpp"

namespace ldb::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds patience_with_process{30};  // a census of millions of threads takes some
constexpr std::chrono::seconds time_to_start{2};           // for a new process to open its socket
constexpr std::size_t piece_bytes = 1 << 20;
constexpr std::size_t few_sockets = 8;  // a connection is listed under its listener's name too
constexpr std::chrono::seconds patience_with_crowd{5};

struct process_status {
  long id = 0;        // of the process, where that of one of its kernel threads was given
  long inner_id = 0;  // in its own namespace
  std::string name;
  char state = '?';
  uid_t user = 0;  // the effective one
  std::chrono::duration<double> age{};
};

std::string folder_of(long process) { return "/proc/" + std::to_string(process); }

long parse_process(const std::string& text) {
  const std::string digits = detail::normalized(text);
  int id = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
  if (error != std::errc{} || end != digits.data() + digits.size() || id <= 0)
    throw command_error{"\"" + text + "\" is not a process id. To find one by its program's name, run: pidof NAME"};
  return id;
}

// The start is the twentieth field after the name, which may itself hold spaces and brackets.
std::chrono::duration<double> age_of(long process) {
  const std::string line = detail::read_small_file(folder_of(process) + "/stat");
  std::istringstream fields{line.substr(line.rfind(')') + 1)};
  std::string skipped;
  for (int index = 1; index < 20; ++index) fields >> skipped;
  double start_ticks = 0;
  fields >> start_ticks;
  return std::chrono::nanoseconds{detail::read_clock(CLOCK_BOOTTIME)} -
         std::chrono::duration<double>{start_ticks / static_cast<double>(sysconf(_SC_CLK_TCK))};
}

std::optional<process_status> read_status(long process) {
  std::ifstream file{folder_of(process) + "/status"};
  process_status found;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields{line};
    std::string key;
    fields >> key;
    if (key == "Name:") std::getline(fields >> std::ws, found.name);
    if (key == "State:") fields >> found.state;
    if (key == "Tgid:" && fields >> found.id) found.inner_id = found.id;
    if (key == "Uid:") fields >> found.user >> found.user;
    for (long id = 0; key == "NStgid:" && fields >> id;) found.inner_id = id;
  }
  if (found.id == 0) return std::nullopt;
  found.age = age_of(found.id);
  return found;
}

// A process whose first kernel thread has ended looks dead, while its others run on.
bool has_ended(const process_status& status) {
  struct stat tasks{};
  constexpr nlink_t links_with_one_task = 3;
  return (status.state == 'Z' || status.state == 'X') &&
         (stat((folder_of(status.id) + "/task").c_str(), &tasks) != 0 || tasks.st_nlink <= links_with_one_task);
}

// Empty where they cannot be listed.
std::set<std::string> socket_inodes_of(long process) {
  std::set<std::string> inodes;
  std::error_code failed;
  for (std::filesystem::directory_iterator next{folder_of(process) + "/fd", failed}, end; !failed && next != end;
       next.increment(failed)) {
    std::error_code gone;
    const std::string target = std::filesystem::read_symlink(next->path(), gone).string();
    constexpr std::string_view start = "socket:[";
    if (target.starts_with(start)) inodes.insert(target.substr(start.size(), target.size() - start.size() - 1));
  }
  return inodes;
}

// Anyone may bind such a name, so these are only candidates. If there are many, those that are surely not its own go.
std::set<std::string> socket_names_of(const process_status& status) {
  const std::string start = " @" + control::socket_name_start(status.inner_id);
  std::ifstream table{folder_of(status.id) + "/net/unix"};
  if (!table) table.open("/proc/net/unix");
  std::multimap<std::string, std::string> names_by_inode;
  for (std::string line; std::getline(table, line);) {
    const std::size_t place = line.find(start);
    if (place == std::string::npos) continue;
    const std::size_t inode = line.rfind(' ', place - 1) + 1;
    names_by_inode.emplace(line.substr(inode, place - inode), line.substr(place + 2));
  }
  const std::set<std::string> own =
      names_by_inode.size() > few_sockets ? socket_inodes_of(status.id) : std::set<std::string>{};
  std::set<std::string> names;
  for (const auto& [inode, name] : names_by_inode)
    if (own.empty() || own.contains(inode)) names.insert(name);
  return names;
}

// An abstract name belongs to a network namespace. Root may enter a container's.
void enter_network_of(long process) {
  const detail::unique_fd theirs{open((folder_of(process) + "/ns/net").c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat other{};
  struct stat own{};
  if (!theirs || fstat(theirs.get(), &other) != 0 || stat("/proc/self/ns/net", &own) != 0 || other.st_ino == own.st_ino)
    return;
  if (setns(theirs.get(), CLONE_NEWNET) != 0)
    throw command_error{"process " + std::to_string(process) +
                        " is in another network namespace. Run ldbprof inside it, or as root"};
}

// `is_crowded` is set if some queue of connections was full.
detail::unique_fd connect_to(const process_status& status, bool& is_crowded) {
  for (const std::string& name : socket_names_of(status)) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
    detail::unique_fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (!socket) throw system_failure("cannot open a socket", errno);
    if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) != 0) {
      is_crowded |= errno == EAGAIN;
      continue;
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    // Its user is the one that it had when it began to listen, which may have been root.
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == status.id &&
        (geteuid() == 0 || peer.uid == geteuid() || peer.uid == 0))
      return socket;
  }
  return {};
}

}  // namespace

attachment::attachment(const std::string& process_text, std::string_view request)
    : process_{parse_process(process_text)} {
  for (const auto give_up = std::chrono::steady_clock::now() + patience_with_crowd;; std::this_thread::sleep_for(5ms)) {
    const std::optional<process_status> status = read_status(process_);
    if (!status)
      throw command_error{"there is no process " + std::to_string(process_) +
                          ". It may have ended, or be hidden from this user"};
    process_ = status->id;
    program_ = status->name;
    if (has_ended(*status)) fail("has ended");
    if (geteuid() != 0 && status->user != geteuid())
      fail("belongs to another user (" + std::to_string(status->user) + "). Only that user or root can attach");
    enter_network_of(process_);
    if (status->state == 'T' && !socket_names_of(*status).empty())
      fail("is stopped, and cannot answer. To let it go on, run: kill -CONT " + std::to_string(process_));
    bool is_crowded = false;
    if ((socket_ = connect_to(*status, is_crowded))) break;
    if (is_crowded && std::chrono::steady_clock::now() > give_up) fail("has too many connections waiting to attach");
    if (!is_crowded && status->age > time_to_start)
      fail(
          "has no ldb runtime to attach to. It does not use ldb, is not inside ldb::run, or was started with "
          "LDB_CONTROL=0");
  }

  // A refusal may have closed the other end already, and is still there to be read.
  const std::string line = std::string{request} + '\n';
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  read_answer();
}

std::string attachment::subject() const { return "process " + std::to_string(process_) + " (" + program_ + ") "; }

void attachment::fail(const std::string& what) const { throw command_error{subject() + what}; }

void attachment::read_answer() {
  std::string bytes;
  while (bytes.find('\n') == std::string::npos && bytes.size() < control::longest_line_bytes) {
    const std::optional<std::string> more = receive_soon();
    if (!more) fail("closed the connection without an answer. It may be exiting");
    bytes += *more;
  }
  const std::size_t end = std::min(bytes.find('\n'), control::longest_line_bytes);
  const std::string line = bytes.substr(0, end);
  if (line.starts_with(control::bad_answer_start)) fail(line.substr(control::bad_answer_start.size()));
  if (line != control::good_answer) fail("gave an answer that this ldbprof does not understand");
  early_bytes_ = bytes.substr(end + 1);
}

std::optional<std::string> attachment::receive(std::chrono::milliseconds patience) {
  if (!early_bytes_.empty()) return std::exchange(early_bytes_, {});
  pollfd watched{socket_.get(), POLLIN, 0};
  if (poll(&watched, 1, static_cast<int>(patience.count())) <= 0) return std::string{};
  static std::vector<char> room(piece_bytes);
  const ssize_t count = recv(socket_.get(), room.data(), room.size(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) return std::nullopt;
  return std::string{room.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

std::optional<std::string> attachment::receive_soon() {
  for (const auto give_up = std::chrono::steady_clock::now() + patience_with_process;
       std::chrono::steady_clock::now() < give_up;)
    if (std::optional<std::string> piece = receive(100ms); !piece || !piece->empty()) return piece;
  throw silent_process{subject() + "has not answered for " + std::to_string(patience_with_process.count()) +
                       " s. It may be stopped, in a debugger, or frozen"};
}

void attachment::finish_sending() noexcept { shutdown(socket_.get(), SHUT_WR); }

}  // namespace ldb::cli
