// Keeps a daemon thread from aborting the process when the interpreter shuts down.
//
// Once Python is finalizing, it ends any other thread that asks for the GIL, with pthread_exit.
// That unwinds the stack: destructors touch Python objects without the GIL, and the first noexcept
// frame or catch-all aborts. Python 3.14 blocks such a thread for good instead, and so does this.
#ifndef LANEWISE_PYTHON_NATIVE_THREAD_EXIT_H_
#define LANEWISE_PYTHON_NATIVE_THREAD_EXIT_H_

#include <chrono>
#include <exception>
#include <thread>

namespace lanewise::python {

// Returns call(), or never returns if Python ends this thread within it. Wrap each call that takes
// the GIL, releases it or runs Python code, as tightly as possible, since destructors within `call`
// still run. Not inlined, because compilers drop the guard's destructor in a noexcept caller.
template <class Call>
[[gnu::noinline]] auto HangOnThreadExit(const Call& call) {
  // A catch clause would not do: catching pthread_exit while handling an exception aborts.
  struct Guard {
    ~Guard() {
      // Unwinding that is no C++ exception.
      while (!returned && std::uncaught_exceptions() == exceptions)
        std::this_thread::sleep_for(std::chrono::hours(1));
    }
    int exceptions = std::uncaught_exceptions();
    bool returned = false;
  } guard;
  auto result = call();
  guard.returned = true;
  return result;
}

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_THREAD_EXIT_H_
