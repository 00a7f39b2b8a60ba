#include "runtime/io/buffer_pool.hpp"

#include <new>

#include "runtime/io/reactor.hpp"

namespace ldb::detail {

char* borrow_buffer() noexcept {
  reactor* const here = reactor::current();
  char* const warm = here != nullptr ? here->buffers().take() : nullptr;
  return warm != nullptr ? warm : new (std::nothrow) char[net::buffer::max_size];
}

void give_back_buffer(char* bytes) noexcept {
  reactor* const here = reactor::current();
  if (here == nullptr || !here->buffers().keep(bytes)) delete[] bytes;
}

}  // namespace ldb::detail
