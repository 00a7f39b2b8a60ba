/* GNU C passes the enclosing frame in r10, which a link must keep. */

long sum_with_nested_function(int frames, void (*innermost)(void)) {
  long total = 0;

  __attribute__((noinline)) void add(int left) {
    volatile char local[100];
    local[0] = 1;
    left > 0 ? add(left - 1) : innermost();
    total += left * local[0];
  }

  add(frames);
  return total;
}
