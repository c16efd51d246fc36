// Checks of lanewise's own logic, never of a caller's input. They exist only in a build with the
// CMake option LANEWISE_ASSERTIONS, whatever NDEBUG says.
#ifndef LANEWISE_DETAIL_ASSERTION_H_
#define LANEWISE_DETAIL_ASSERTION_H_

#ifdef LANEWISE_ASSERTIONS
#include <cstdio>
#include <cstdlib>

namespace lanewise::detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void FailAssertion(const char* condition,
                                                                 const char* file, int line) {
  static_cast<void>(std::fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition));
  std::abort();
}

}  // namespace lanewise::detail

#define LANEWISE_ASSERT(condition) \
  ((condition) ? void() : ::lanewise::detail::FailAssertion(#condition, __FILE__, __LINE__))
#else
#define LANEWISE_ASSERT(condition) void()
#endif

#endif  // LANEWISE_DETAIL_ASSERTION_H_
