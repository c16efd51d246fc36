#ifndef LANEWISE_DISPATCH_FLOAT_MODE_H_
#define LANEWISE_DISPATCH_FLOAT_MODE_H_

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace lanewise {

// While it lives, this thread rounds to nearest, traps on nothing, and keeps or flushes subnormals
// as asked, whatever the host had set.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(bool flush_to_zero) : saved_(Read()) {
    const Word wanted = kDefault | (flush_to_zero ? kFlush : 0);
    // Writing the register is slow, and the mode is nearly always right already.
    changed_ = (saved_ & ~kStatus) != wanted;
    if (changed_) Write(wanted);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode() {
    if (changed_) Write(saved_);
  }

 private:
#if defined(__x86_64__)
  using Word = uint32_t;  // MXCSR
  static constexpr Word kDefault = 0x1F80;
  static constexpr Word kFlush = 0x8040;
  static constexpr Word kStatus = 0x3F;
  static Word Read() { return _mm_getcsr(); }
  static void Write(Word word) { _mm_setcsr(word); }
#elif defined(__aarch64__)
  using Word = uint64_t;  // FPCR
  static constexpr Word kDefault = 0;
  static constexpr Word kFlush = Word{1} << 24;
  static constexpr Word kStatus = 0;
  static Word Read() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void Write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#else
#error "lanewise supports x86-64 and AArch64"
#endif

  Word saved_;
  bool changed_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_FLOAT_MODE_H_
