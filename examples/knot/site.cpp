#include "site.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace {

// Above this, sendfile() saves more in copying than its other calls cost.
constexpr off_t max_bytes_in_memory = 64 << 10;

// Time stamps are coarse, so a file that had only just changed when it was read may have changed again unseen.
constexpr std::time_t settling_seconds = 2;

std::shared_ptr<const response> shared(response made) { return std::make_shared<const response>(std::move(made)); }

http::status status_for(std::error_code failure) {
  if (failure.category() != std::system_category()) return http::status::unavailable;  // the server is stopping
  switch (failure.value()) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
      return http::status::not_found;
    case EACCES:
    case EPERM:
    case ELOOP:
    case EXDEV:  // a symbolic link that leads out
    case ENXIO:  // a socket
    case ENODEV:
      return http::status::forbidden;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EAGAIN:
      return http::status::unavailable;
    default:
      return http::status::internal_error;
  }
}

bool still_holds(const response& stale, const struct stat& now) {
  const struct stat& then = stale.source;
  return then.st_dev == now.st_dev && then.st_ino == now.st_ino && then.st_size == now.st_size &&
         then.st_mtime == now.st_mtime && then.st_ctime == now.st_ctime &&
         then.st_ctime + settling_seconds < stale.date;
}

}  // namespace

site::site(const std::string& root, std::size_t cache_bytes) : cache_{cache_bytes} {
  if (const std::error_code failure = root_.open_folder(root))
    throw std::system_error{failure, "cannot serve '" + root + "' (see --root)"};
  if (const std::error_code failure = platform::file{}.open_beneath(root_, "."))
    throw std::system_error{failure, "cannot open files beneath '" + root + "', which takes openat2() of Linux 5.6"};
}

std::shared_ptr<const response> site::answer(const http::request& request) {
  if (request.method == http::method::unknown) return shared(plain_response(http::status::not_implemented));
  if (request.method == http::method::other_known)
    return shared(plain_response(http::status::method_not_allowed, "Allow: GET, HEAD\r\n"));

  // The key is the path as it came, so a hit does not even decode it.
  const std::time_t now = std::time(nullptr);
  std::shared_ptr<const response> found = cache_.find(request.path);
  if (found == nullptr || found->date != now) {
    const bool was_cached = found != nullptr;
    found = load(request, found.get(), now);
    if (S_ISREG(found->source.st_mode)) {
      cache_.put(request.path, found);
    } else if (was_cached) {
      cache_.erase(request.path);
    }
  }
  if (!request.if_modified_since.empty() && request.if_modified_since == found->last_modified)
    return shared(plain_response(http::status::not_modified, "Last-Modified: " + found->last_modified + "\r\n"));
  return found;
}

std::shared_ptr<const response> site::load(const http::request& request, const response* stale, std::time_t now) {
  std::optional<std::string> path = http::normalize_path(request.path);
  if (!path) return shared(plain_response(http::status::bad_request));
  const bool wants_index = path->ends_with('/');
  if (wants_index) *path += "index.html";

  // The kernel keeps the walk beneath the root, so no link that appears meanwhile can lead out.
  platform::file opened;
  if (const std::error_code failure = opened.open_beneath(root_, path->substr(1)))
    return shared(plain_response(status_for(failure)));
  const std::optional<struct stat> source = opened.status();
  if (!source) return shared(plain_response(http::status::internal_error));
  if (S_ISDIR(source->st_mode) && !wants_index) {
    const std::string location = http::encode_path(*path) + '/' + std::string{request.query};
    return shared(plain_response(http::status::moved_permanently, "Location: " + location + "\r\n"));
  }
  if (!S_ISREG(source->st_mode)) return shared(plain_response(http::status::forbidden));

  const bool is_large = source->st_size > max_bytes_in_memory;
  const auto size = static_cast<std::size_t>(source->st_size);
  response made = file_response(*path, *source, now, is_large ? 0 : size);
  if (is_large) {
    made.large_file = std::move(opened);
  } else if (stale != nullptr && still_holds(*stale, *source)) {
    made.bytes += stale->body();
  } else {
    made.bytes.resize(made.head_size + size);
    // Most likely it is being rewritten.
    if (!opened.read(std::span{made.bytes}.subspan(made.head_size)))
      return shared(plain_response(http::status::unavailable));
  }
  return shared(std::move(made));
}

void site::close_idle_files() { cache_.close_files_older_than(std::time(nullptr)); }
