// html-samples FOLDER: writes synthetic traces there, each with its page. Only this program can name their functions.
#include <cstdio>
#include <exception>
#include <string>

#include "profiler/cli/graphviz.hpp"
#include "profiler/cli/output.hpp"
#include "profiler/export/html/report_html.hpp"
#include "tests/profiler/script.hpp"

namespace ldb::test {
namespace {

constexpr std::uint64_t client_socket = 7;
constexpr std::uint64_t backend_socket = 9;

// A server with one connection, on worker 1. Every name in it ends in `suffix`.
class server_story {
 public:
  explicit server_story(std::string suffix = "") : suffix_{std::move(suffix)} {
    s.ticks(10).stop(client_, reason::io_read, reading_, client_socket);
  }

  void serve_quickly(int count) {
    for (int each = 0; each < count; ++each) {
      const std::uint64_t request = take(each % 4 == 0 ? "SET" : "GET");
      s.after(20 + vary(30) + (vary(10) == 0 ? vary(200) : 0));
      finish(request);
    }
  }

  // A SET waits for the lock that `holder` keeps.
  void wait_for_lock(const std::string& holder, std::uint64_t microseconds, int depth = 0) {
    std::vector<std::string> functions(static_cast<std::size_t>(depth), "descend");
    functions.insert(functions.begin(), holder + suffix_);
    functions.push_back("background" + suffix_);
    const trace::chain_id holding = s.site(functions);
    const thread_id thread = s.start("snapshotter" + suffix_);
    const std::uint64_t began = s.now();
    s.acquire(thread, "db" + suffix_, holding).after(300);
    const std::uint64_t request = take("SET");
    s.after(10).wait_for(client_, "db" + suffix_, handling_).after(microseconds / 4);
    const std::uint64_t writing = s.now();
    s.after(microseconds * 3 / 4).call(thread, s.call_site("write_rows" + suffix_, holder + suffix_), writing);
    s.call(thread, s.call_site(holder + suffix_, "background" + suffix_), began);
    s.release(thread, "db" + suffix_).wake(client_, thread).stop(thread, reason::sleep, holding);
    s.run(client_, 1).acquire(client_, "db" + suffix_, handling_).after(15).release(client_, "db" + suffix_);
    finish(request);
  }

  // A GET lies in its socket while another thread keeps the worker.
  void wait_for_worker(std::uint64_t microseconds) {
    const thread_id thread = s.start("compactor" + suffix_, 1);
    const std::uint64_t began = s.now();
    s.after(microseconds).call(thread, s.call_site("compact" + suffix_, "maintain"), began).stop(thread, reason::exit);
    const std::uint64_t request =
        s.poll(client_, 1).run(client_, 1).begin(client_, "GET" + suffix_, microseconds - 200);
    s.after(25);
    finish(request);
  }

  // A FETCH reads from a backend, and works a little after each read.
  void wait_for_backend(std::uint64_t microseconds, int reads = 1) {
    const std::uint64_t request = take("FETCH");
    for (int each = 0; each < reads; ++each) {
      s.after(30).stop(client_, reason::io_read, fetching_, backend_socket);
      s.after(microseconds + vary(50)).poll(client_, 1).run(client_, 1);
    }
    s.after(20);
    finish(request);
  }

  void run_busily() {
    for (int round = 0; round < 12; ++round) {
      serve_quickly(150);
      wait_for_lock("snapshot", 14'000 + vary(12'000));
      serve_quickly(100);
      if (round % 2 == 0) wait_for_worker(9000 + vary(6000));
      if (round % 3 == 0) wait_for_backend(2000 + vary(1500), 3);
    }
    s.zones(client_, {{1000, "+parse" + suffix_}, {9000, "-parse" + suffix_}});
  }

  script s{2, 1 * ms};

 private:
  std::uint64_t take(const std::string& name) {
    return s.after(400).poll(client_, 1).run(client_, 1).begin(client_, name + suffix_);
  }
  void finish(std::uint64_t request) {
    s.end(client_, request).stop(client_, reason::io_read, reading_, client_socket);
  }
  std::uint64_t vary(std::uint64_t limit) { return (seed_ = seed_ * 48271 % 2147483647) % limit; }

  std::string suffix_;
  std::uint64_t seed_ = 1;
  trace::chain_id reading_ = s.site({"read_command" + suffix_, "serve"});
  trace::chain_id handling_ = s.site({"handle" + suffix_, "serve"});
  trace::chain_id fetching_ = s.site({"ask_backend" + suffix_, "handle" + suffix_, "serve"});
  thread_id client_ = s.start("client" + suffix_, 1);
};

std::string layout_or_none(std::string_view dot) {
  try {
    return cli::draw(dot, "plain", "a sample");
  } catch (const cli::command_error&) {
    return {};
  }
}

void save(script& story, const std::string& path, const std::string& program = "server") {
  analysis::report report = story.report(exporting::html_report_options);
  report.process.program = program;
  cli::write_file(path + ".ldb", story.bytes());
  cli::write_file(path + ".html", exporting::report_html(report, "run.ldb", layout_or_none));
}

void write_samples(const std::string& folder) {
  server_story busy;
  busy.run_busily();
  save(busy.s, folder + "/busy");

  // Short enough that no name is cut.
  const std::string markup = "</script><img src=x onerror=hit=1><!--\"'\n\x1b[1m\xff&lt;{{script}}";
  server_story hostile{markup};
  hostile.run_busily();
  save(hostile.s, folder + "/hostile", "server" + markup);

  server_story calm;
  calm.serve_quickly(200);
  save(calm.s, folder + "/calm");

  server_story single;
  single.wait_for_lock("snapshot", 5000);
  save(single.s, folder + "/single");

  server_story lossy;
  lossy.serve_quickly(50);
  lossy.s.begin_loss(0);
  lossy.wait_for_backend(4000);
  lossy.s.end_loss(1234, 0);
  lossy.wait_for_lock("snapshot", 5000);
  save(lossy.s, folder + "/lossy");

  server_story vast;
  vast.serve_quickly(400);
  for (int each = 0; each < 300; ++each) vast.wait_for_lock("job" + std::to_string(each), 2000, each == 0 ? 50 : 0);
  vast.wait_for_backend(100, 400);
  save(vast.s, folder + "/vast");

  script untagged;
  const trace::chain_id resting = untagged.site({"rest", "main"});
  const thread_id thread = untagged.start("idler");
  for (int each = 0; each < 5; ++each)
    untagged.after(100).stop(thread, reason::sleep, resting).after(900).poll(thread).run(thread);
  untagged.stop(thread, reason::exit);
  save(untagged, folder + "/untagged");

  script empty;
  save(empty, folder + "/empty");
}

}  // namespace
}  // namespace ldb::test

int main(int count, char** words) {
  try {
    if (count != 2) throw ldb::cli::command_error{"usage: html-samples FOLDER"};
    ldb::test::write_samples(words[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
