// Requests pass through a stage behind a channel. Now and then it spends 40 ms in make_thumbnail(), and a queue builds.
// Decoy: the stage spends more time in checksum(), for every job.
#include "gallery.hpp"

struct job {
  bool is_picture;
  ldb::latch* done;
};

ldb::channel<job> jobs{1000};

[[gnu::noinline]] void checksum() {
  for (const auto until = gallery::clock::now() + 600us; gallery::clock::now() < until;) continue;
}

[[gnu::noinline]] void make_thumbnail() {
  for (const auto until = gallery::clock::now() + 40ms; gallery::clock::now() < until;) continue;
}

void run_stage() {
  while (const auto next = jobs.receive()) {
    checksum();
    if (next->is_picture) make_thumbnail();
    next->done->count_down();
  }
}

int main() {
  return gallery::play({
      .workers = 2,
      .set_up = [] { ldb::spawn({.name = "stage"}, run_stage); },
      .handle =
          [](unsigned number) {
            ldb::latch done{1};
            jobs.send({number % 125 == 60, &done}).value();
            done.wait();
          },
  });
}
