#pragma once

#include <cstddef>
#include <ldb/run.hpp>
#include <memory>
#include <string>
#include <vector>

#include "sched/poller.hpp"

namespace ldb::detail {

struct chosen_backend {
  std::vector<std::unique_ptr<poller>> pollers;  // each is a reactor
  std::string name;
  std::string reason;
};

// io_uring if every worker can have it, else epoll. Throws std::system_error if neither works.
chosen_backend choose_backend(io_backend wanted, std::size_t workers);

}  // namespace ldb::detail
