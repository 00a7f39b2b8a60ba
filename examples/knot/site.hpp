#pragma once

#include <memory>
#include <string>

#include "cache.hpp"
#include "http.hpp"
#include "platform.hpp"
#include "response.hpp"

// The files under the root, as responses.
//
// A cached response serves for the second in its Date field, without a system call. The first request after that opens
// the path again, so a file that has changed, moved or become forbidden is noticed within a second.
class site {
 public:
  // Throws std::system_error.
  site(const std::string& root, std::size_t cache_bytes);

  std::shared_ptr<const response> answer(const http::request& request);

  // Call it now and then.
  void close_idle_files();

 private:
  std::shared_ptr<const response> load(const http::request& request, const response* stale, std::time_t now);

  platform::file root_;
  cache cache_;
};
