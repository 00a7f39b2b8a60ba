#include "profiler/recorder/frame_reader.hpp"

#include <algorithm>

#include "profiler/recorder/own_memory.hpp"

namespace ldb::detail {
namespace {

constexpr std::size_t most_frames = 128;  // the innermost

}  // namespace

const frame_reader::record* frame_reader::record_at(std::uintptr_t address) {
  static_assert(sizeof(record) == LDB_RECORD_BYTES && offsetof(record, generation) == LDB_RECORD_GENERATION &&
                offsetof(record, function) == LDB_RECORD_FUNCTION);
  if (address % alignof(record) != 0) return nullptr;
  if (address < window_start_ || address - window_start_ + sizeof(record) > window_bytes_) {
    window_start_ = address;
    window_bytes_ = read_own_memory(address, window_);
    if (window_bytes_ < sizeof(record)) return nullptr;
  }
  return reinterpret_cast<const record*>(&window_[address - window_start_]);
}

// False if the chain changed under it.
bool frame_reader::read_chain(std::uintptr_t head, std::uint64_t now) {
  present_.clear();
  window_bytes_ = 0;
  for (std::uintptr_t address = head; address != 0 && present_.size() < most_frames;) {
    const record* const found = record_at(address);
    if (found == nullptr || found->previous == address) return false;
    if (found->generation <= oldest_generation_)
      break;  // born before the recording, when a switch did not carry the head
    // A frame is no younger than those that it called. The youngest may have been born since `now`.
    if (!present_.empty() && found->generation > std::max(present_.back().contents.generation, now)) return false;
    present_.push_back({address, *found});
    address = found->previous;
  }
  std::ranges::reverse(present_);
  return true;
}

std::span<const open_frame> frame_reader::read(std::uint64_t now, std::uint64_t least_age,
                                               std::uint64_t longest_silence) {
  told_.clear();
  const std::uint64_t turn = words_.turn.load(acquire);
  const trace::thread_id thread = words_.thread.load(relaxed);
  const std::uintptr_t head = words_.head.load(acquire);
  if (turn % 2 != 0 || (turn == turn_ && head == head_ && now < next_reading_)) return {};
  if (!read_chain(head, now)) return {};
  std::atomic_thread_fence(acquire);
  if (words_.turn.load(relaxed) != turn) return {};

  turn_ = turn;
  head_ = head;
  next_reading_ = now + longest_silence;
  for (std::size_t depth = 0; seen_frame & frame : present_) {
    const auto is_same = [&](const seen_frame& other) {
      return other.address == frame.address && other.contents == frame.contents;
    };
    const bool is_in_place = depth < earlier_.size() && is_same(earlier_[depth]);
    const auto before =
        is_in_place ? earlier_.begin() + static_cast<std::ptrdiff_t>(depth) : std::ranges::find_if(earlier_, is_same);
    ++depth;

    const std::uint64_t born = frame.contents.generation;
    frame.next_telling = before != earlier_.end() ? before->next_telling : born + least_age;
    if (before != earlier_.end() && now >= frame.next_telling) {
      told_.push_back({thread, born, frame.contents.function});
      frame.next_telling = now + std::min((now - born) / 2, longest_silence);
    }
    next_reading_ = std::min(next_reading_, frame.next_telling);
  }
  std::swap(earlier_, present_);
  return told_;
}

}  // namespace ldb::detail
