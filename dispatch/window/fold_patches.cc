// A plane is summed with each row sorted by phase, which is the column's remainder by the stride.
// The pixels that one tap reaches along a row then adjoin, so a vector kernel adds them.
#include "dispatch/window/fold_patches.h"

#include <algorithm>
#include <cstring>

#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {
namespace {

class PlaneFolder {
 public:
  PlaneFolder(Device& device, const Window& window, ElementType type)
      : kernels_(device.kernels()),
        window_(window),
        add_(kernels_.FindElementwise(type == ElementType::kBool ? "Or" : "Add", type)),
        size_(ElementSize(type)),
        width_(static_cast<size_t>(window.width().input)),
        rows_(window.Product(&WindowAxis::input) / width_),
        phases_(std::min(static_cast<size_t>(window.width().stride), width_)),
        phase_length_(DivideUp(width_, phases_)),
        scratch_(device) {}

  void Run(const void* patches, void* image) {
    const size_t row_length = phases_ * phase_length_;
    void* sums = phases_ == 1 ? image : scratch_.Reserve((rows_ + 1) * row_length * size_);
    std::memset(sums, 0, rows_ * row_length * size_);
    const auto& [depth, height, width] = window_.axes;
    const size_t tap_bytes = window_.Product(&WindowAxis::output) * size_;
    for (int64_t plane = 0; plane < depth.taps; ++plane) {
      for (int64_t line = 0; line < height.taps; ++line) {
        for (int64_t column = 0; column < width.taps;
             ++column, patches = AddBytes(patches, tap_bytes))
          AddTap(patches, {plane, line, column}, sums);
      }
    }
    void* interleaved = AddBytes(sums, rows_ * row_length * size_);
    for (size_t row = 0; row < rows_ && phases_ != 1; ++row) {
      void* to = AddBytes(image, row * width_ * size_);
      kernels_.transpose[size_](
          {AddBytes(sums, row * row_length * size_), phases_, phase_length_, phase_length_},
          row_length == width_ ? to : interleaved, phases_);
      if (row_length != width_) std::memcpy(to, interleaved, width_ * size_);
    }
  }

 private:
  void AddTap(const void* values, std::array<int64_t, 3> tap, void* sums) {
    const auto& [depth, height, width] = window_.axes;
    const Interval planes = depth.OutputsOf(tap[0]);
    const Interval lines = height.OutputsOf(tap[1]);
    const Interval columns = width.OutputsOf(tap[2]);
    meter_.Add(200);
    if (columns.size() <= 0) return;
    const auto x = static_cast<size_t>(width.Position(columns.first, tap[2]));
    const size_t start = x % phases_ * phase_length_ + x / phases_;
    for (int64_t plane = planes.first; plane < planes.last; ++plane) {
      for (int64_t line = lines.first; line < lines.last; ++line) {
        const auto row = static_cast<size_t>(depth.Position(plane, tap[0]) * height.input +
                                             height.Position(line, tap[1]));
        const auto from =
            static_cast<size_t>((plane * height.output + line) * width.output + columns.first);
        void* to = AddBytes(sums, (row * phases_ * phase_length_ + start) * size_);
        add_({{to, AddBytes(values, from * size_)}, to, static_cast<size_t>(columns.size())});
        meter_.Add(100 + static_cast<size_t>(columns.size()) * kUncachedWork);
      }
    }
  }

  const KernelTable& kernels_;
  const Window& window_;
  ElementwiseFn add_;
  size_t size_;
  size_t width_;
  size_t rows_;
  size_t phases_;
  size_t phase_length_;
  Scratch scratch_;
  WorkMeter meter_;
};

}  // namespace

void FoldPatches(Device& device, const Window& window, const Tensor& patches, Tensor& images) {
  const size_t planes = images.size() / window.Product(&WindowAxis::input);
  void* results = images.mutable_data();
  device.ParallelFor(planes, 4 * (patches.size() + images.size()) / planes,
                     [&](size_t begin, size_t end) {
                       PlaneFolder folder(device, window, images.type());
                       for (size_t plane = begin; plane < end; ++plane)
                         folder.Run(AddBytes(patches.data(), patches.byte_size() / planes * plane),
                                    AddBytes(results, images.byte_size() / planes * plane));
                     });
}

}  // namespace lanewise
