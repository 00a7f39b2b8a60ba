// A service whose stages are limited by different things: branches, the caches, a chain of multiplications. A
// neighbour on the same core slows each by another amount, which makes this the hard case.
#include <algorithm>
#include <array>
#include <charconv>
#include <mutex>
#include <string>
#include <unordered_map>

#include "bench/diff/service.hpp"

namespace bench::diff {
namespace {

constexpr std::uint32_t keys = 20'000;

std::string text;
std::unordered_map<std::uint32_t, std::uint32_t> store;
ldb::mutex store_mutex{"store"};

[[gnu::noinline]] void parse_query(const job& work) {
  BENCH_STAGE;
  const char* next = text.data() + work.seed % (text.size() / 2);
  std::uint64_t sum = 0;
  for (std::size_t left = items_for(__func__, work, 5000); left > 0; --left) {
    std::uint32_t field = 0;
    for (; *next != ' '; ++next) field = field * 10 + static_cast<std::uint32_t>(*next - '0');
    ++next;
    sum += field;
  }
  sink = sum;
}

[[gnu::noinline]] void find_keys(const job& work) {
  BENCH_STAGE;
  std::minstd_rand random{work.seed};
  std::uint64_t sum = 0;
  for (std::size_t left = items_for(__func__, work, 14'000); left > 0; --left)
    sum += store.find(random() % keys)->second;
  sink = sum;
}

[[gnu::noinline]] void checksum_record(const job& work) {
  BENCH_STAGE;
  std::uint64_t hash = work.seed;
  for (const char each : std::string_view{text}.substr(0, items_for(__func__, work, 150'000)))
    hash = (hash ^ static_cast<unsigned char>(each)) * 0x100'0000'01b3;
  sink = hash;
}

[[gnu::noinline]] void rank_results(const job& work) {
  BENCH_STAGE;
  std::minstd_rand random{work.seed};
  std::array<std::uint32_t, 64> scores{};
  for (std::size_t left = items_for(__func__, work, 250); left > 0; --left) {
    for (std::uint32_t& each : scores) each = static_cast<std::uint32_t>(random());
    std::ranges::sort(scores);
    sink = scores[0];
  }
}

[[gnu::noinline]] void render_page(const job& work) {
  BENCH_STAGE;
  std::string page;
  std::array<char, 16> digits{};
  for (std::size_t left = items_for(__func__, work, 8000); left > 0; --left)
    page.append(digits.data(), std::to_chars(digits.begin(), digits.end(), work.seed % 1000 * left).ptr);
  sink = page.size();
}

[[gnu::noinline]] void handle_get(const job& work) {
  {
    const std::lock_guard lock{store_mutex};
    find_keys(work);
  }
  render_page(work);
}

[[gnu::noinline]] void handle_put(const job& work) {
  checksum_record(work);
  const std::lock_guard lock{store_mutex};
  store[work.seed % keys] = work.seed;
}

[[gnu::noinline]] void handle_search(const job& work) {
  parse_query(work);
  ldb::yield();
  rank_results(work);
}

}  // namespace
}  // namespace bench::diff

int main(int count, char** words) {
  using namespace bench::diff;
  std::mt19937 random;
  for (std::uint32_t key = 0; key < keys; ++key) store[key] = key;
  while (text.size() < 400'000) {
    const auto digits = random() % 32;
    text += std::to_string(random() >> digits) + ' ';
  }
  return run_service(count, words, {{"GET", handle_get}, {"PUT", handle_put}, {"SEARCH", handle_search}});
}
