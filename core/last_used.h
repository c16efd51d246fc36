// Keeps the value that was made last, such as a plan for the shapes of the latest run.
#ifndef LANEWISE_CORE_LAST_USED_H_
#define LANEWISE_CORE_LAST_USED_H_

#include <memory>
#include <mutex>
#include <utility>

namespace lanewise {

// Any thread may ask. One that finds the lock taken makes its own value and does not wait, so a
// lock that a fork leaves held costs only time. A copy starts without a value.
template <class Key, class T>
class LastUsed {
 public:
  LastUsed() = default;
  LastUsed(const LastUsed&) {}
  LastUsed& operator=(const LastUsed&) = delete;
  ~LastUsed() = default;

  // What make() returns, which must follow from the key.
  template <class Make>
  std::shared_ptr<const T> Get(const Key& key, const Make& make) const {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && value_) {
      if (key_ == key) return value_;
      value_.reset();
    }
    auto made = std::make_shared<const T>(make());
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      key_ = key;
      value_ = made;
    }
    return made;
  }

 private:
  mutable std::mutex mutex_;
  mutable Key key_{};
  mutable std::shared_ptr<const T> value_;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_LAST_USED_H_
