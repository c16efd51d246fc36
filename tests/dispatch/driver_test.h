// The fixture of the tests that call the line, scatter and resampling drivers directly.
#ifndef LANEWISE_TESTS_DISPATCH_DRIVER_TEST_H_
#define LANEWISE_TESTS_DISPATCH_DRIVER_TEST_H_

#include <algorithm>
#include <cstring>

#include "dispatch/device.h"
#include "dispatch/movement/copy.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {

class DriverTest : public IsaTest {
 protected:
  Tensor CastTo(ElementType type, const Tensor& tensor) const {
    return Run("Cast", {tensor}, {{"to", static_cast<int64_t>(type)}});
  }

  // Random elements that end against an unmapped page. They repeat with a prime period, since a
  // large tensor would take long to draw.
  Tensor Noise(ElementType type, const Shape& shape, double scale = 4) {
    const Tensor period = Uniform(type, {10007}, random_, scale);
    Tensor noise = Blank(type, shape);
    for (size_t done = 0; done < noise.byte_size(); done += period.byte_size()) {
      std::memcpy(static_cast<char*>(noise.mutable_data()) + done, period.data(),
                  std::min(period.byte_size(), noise.byte_size() - done));
    }
    return noise;
  }

  // Zeros that end against an unmapped page.
  Tensor Blank(ElementType type, const Shape& shape) {
    Tensor blank(type, shape);
    Fill(device_, nullptr, blank);
    return Guarded(blank);
  }

  // The most scratch memory that drivers have taken on serial_, whose cache keeps every buffer that
  // it has handed out.
  size_t PeakScratchBytes() { return serial_.cache().total_bytes(); }

  Device device_{{.isa = GetParam(), .threads = 2}};
  // With one thread, the memory that a driver takes does not depend on timing.
  Device serial_{options()};
};

}  // namespace lanewise

#endif  // LANEWISE_TESTS_DISPATCH_DRIVER_TEST_H_
