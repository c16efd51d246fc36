// A plane is summed as [phase][row][column / stride], where a column's phase is its remainder by
// the stride. The pixels that one tap reaches along a row then adjoin, so a vector kernel adds
// them.
#include "dispatch/window/fold_patches.h"

#include <algorithm>
#include <cstring>

#include "dispatch/interruption.h"
#include "dispatch/scratch.h"
#include "kernels/vision/vision_kernels.h"

namespace lanewise {
namespace {

class PlaneFolder {
 public:
  PlaneFolder(Device& device, const Window& window, ElementType type)
      : kernels_(device.kernels()),
        window_(window),
        add_rows_(kernels_.vision.add_rows[TypeIndex(type)]),
        add_(kernels_.FindElementwise(type == ElementType::kBool ? "Or" : "Add", type)),
        size_(ElementSize(type)),
        width_(static_cast<size_t>(window.width().input)),
        rows_(window.Product(&WindowAxis::input) / width_),
        phases_(std::min(static_cast<size_t>(window.width().stride), width_)),
        // A row that is a vector clear of the next can be loaded before that one's store is done.
        pitch_(phases_ == 1 ? width_ + 16 : DivideUp(width_, phases_)),
        sums_(device),
        table_(device),
        reaches_(static_cast<Reach*>(table_.Reserve(window.taps() * sizeof(Reach))),
                 window.taps()) {
    ForEachWithChecks(reaches_.size(),
                      [&](size_t tap) { reaches_[tap] = ReachOf(static_cast<int64_t>(tap)); });
  }

  void Run(const void* patches, void* image) {
    const size_t bytes = (phases_ * rows_ * pitch_ + kPointUnit) * size_;
    void* sums = sums_.Reserve(2 * bytes);
    InSlices(bytes, 1,
             [&](size_t first, size_t count) { std::memset(AddBytes(sums, first), 0, count); });
    const auto& [depth, height, width] = window_.axes;
    const auto from_row = static_cast<size_t>(width.output);
    const auto to_row = static_cast<size_t>(height.stride) * pitch_;
    for (const Reach& reach : reaches_) {
      for (size_t plane = 0; plane < reach.planes; ++plane) {
        const size_t from = reach.from + plane * static_cast<size_t>(height.output) * from_row;
        const size_t to =
            reach.to + plane * static_cast<size_t>(depth.stride * height.input) * pitch_;
        AddRows({AddBytes(patches, from * size_), reach.rows, reach.columns, from_row},
                AddBytes(sums, to * size_), to_row);
      }
      meter_.Add(100 + reach.planes * reach.rows * (reach.columns + 16) * kUncachedWork);
    }
    const bool is_exact = phases_ * pitch_ == width_;
    if (phases_ != 1) {
      void* interleaved = is_exact ? image : AddBytes(sums, bytes);
      InSlices(rows_ * pitch_, phases_, [&](size_t first, size_t count) {
        kernels_.transpose[size_]({AddBytes(sums, first * size_), phases_, count, rows_ * pitch_},
                                  AddBytes(interleaved, first * phases_ * size_), phases_);
      });
      sums = interleaved;
    }
    if (is_exact) return;
    const size_t from_bytes = phases_ * pitch_ * size_;
    const size_t to_bytes = width_ * size_;
    InSlices(rows_, width_, [&](size_t first, size_t count) {
      kernels_.movement.copy_runs(
          {AddBytes(sums, first * from_bytes), static_cast<ptrdiff_t>(from_bytes),
           AddBytes(image, first * to_bytes), static_cast<ptrdiff_t>(to_bytes), count, to_bytes});
    });
  }

 private:
  // The windows in which one tap lies inside the image: how many, and where the first is in the
  // patches and in the sums.
  struct Reach {
    size_t planes;
    size_t rows;
    size_t columns;
    size_t from;
    size_t to;
  };

  // Calls body(first, count) on slices of `items`, so that a run can stop within a huge plane.
  template <class Body>
  void InSlices(size_t items, size_t elements_each, const Body& body) {
    const size_t slice = DivideUp(size_t{1} << 20, elements_each);
    for (size_t first = 0; first < items; first += slice) {
      const size_t count = std::min(slice, items - first);
      body(first, count);
      meter_.Add(count * elements_each * kUncachedWork);
    }
  }

  Reach ReachOf(int64_t tap) const {
    const auto& [depth, height, width] = window_.axes;
    const std::array<int64_t, 3> at = {tap / width.taps / height.taps,
                                       tap / width.taps % height.taps, tap % width.taps};
    const Interval planes = depth.OutputsOf(at[0]);
    const Interval lines = height.OutputsOf(at[1]);
    const Interval columns = width.OutputsOf(at[2]);
    if (std::min({planes.size(), lines.size(), columns.size()}) <= 0) return {};
    const auto x = static_cast<size_t>(width.Position(columns.first, at[2]));
    const auto row = static_cast<size_t>(depth.Position(planes.first, at[0]) * height.input +
                                         height.Position(lines.first, at[1]));
    return {static_cast<size_t>(planes.size()), static_cast<size_t>(lines.size()),
            static_cast<size_t>(columns.size()),
            static_cast<size_t>(
                ((tap * depth.output + planes.first) * height.output + lines.first) * width.output +
                columns.first),
            (x % phases_ * rows_ + row) * pitch_ + x / phases_};
  }

  // Only floats have a kernel that takes all rows at once.
  void AddRows(const MatrixView& values, void* sums, size_t stride) const {
    if (add_rows_ != nullptr) return add_rows_(values, sums, stride);
    for (size_t row = 0; row < values.rows; ++row) {
      void* to = AddBytes(sums, row * stride * size_);
      add_({{to, AddBytes(values.data, row * values.stride * size_)}, to, values.columns});
    }
  }

  const KernelTable& kernels_;
  const Window& window_;
  void (*add_rows_)(const MatrixView&, void*, size_t);
  ElementwiseFn add_;
  size_t size_;
  size_t width_;
  size_t rows_;
  size_t phases_;
  size_t pitch_;
  Scratch sums_;
  Scratch table_;
  std::span<Reach> reaches_;
  WorkMeter meter_;
};

}  // namespace

void FoldPatches(Device& device, const Window& window, const Tensor& patches, Tensor& images) {
  const size_t planes = images.size() / window.Product(&WindowAxis::input);
  void* results = images.mutable_data();
  device.ParallelFor(planes, 2 * (patches.size() + images.size()) / planes,
                     [&](size_t begin, size_t end) {
                       PlaneFolder folder(device, window, images.type());
                       for (size_t plane = begin; plane < end; ++plane)
                         folder.Run(AddBytes(patches.data(), patches.byte_size() / planes * plane),
                                    AddBytes(results, images.byte_size() / planes * plane));
                     });
}

}  // namespace lanewise
