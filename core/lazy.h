// A value that is made when it is first needed.
#ifndef LANEWISE_CORE_LAZY_H_
#define LANEWISE_CORE_LAZY_H_

#include <atomic>
#include <memory>

namespace lanewise {

// Any thread may ask for the value. Threads that race each make one, and one of those is kept, so
// no lock can be left held by a fork. A copy starts without a value.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) {}
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class Make>
  const T& Get(const Make& make) const {
    const T* value = value_.load(std::memory_order_acquire);
    if (value != nullptr) return *value;
    auto made = std::make_unique<const T>(make());
    return value_.compare_exchange_strong(value, made.get()) ? *made.release() : *value;
  }

 private:
  mutable std::atomic<const T*> value_{nullptr};
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_LAZY_H_
