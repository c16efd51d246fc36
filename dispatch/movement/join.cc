#include "dispatch/movement/join.h"

#include <algorithm>
#include <type_traits>

#include "dispatch/interruption.h"

namespace lanewise {
namespace {

// Copies between a whole and its parts, from whichever is const. Each row of the whole has one run
// of bytes from each part. Threads share out the whole, so that the parts' work counts together.
template <class Whole, class Part>
class PartCopier {
 public:
  PartCopier(Device& device, Whole& whole, size_t axis, std::span<Part* const> parts)
      : device_(device),
        whole_(whole),
        parts_(parts),
        rows_(static_cast<size_t>(whole.shape().Product(0, axis))),
        row_bytes_(whole.byte_size() / rows_) {}

  void Run() const {
    if (rows_ < kLeastBandRows || row_bytes_ >= kLongRun * parts_.size()) {
      const size_t bytes = rows_ * row_bytes_;
      return ParallelForRuns(device_, DivideUp(bytes, 4), 1, [&](size_t first, size_t words) {
        CopyBytes(4 * first, std::min(4 * (first + words), bytes));
      });
    }
    const size_t work = row_bytes_ / 4 + 2 * parts_.size();
    ParallelForWithChecks(device_, rows_, work, work * kUncachedWork,
                          [&](size_t first, size_t end) { CopyBands(first, end); });
  }

 private:
  static constexpr size_t kBandBytes = size_t{16} << 10;
  static constexpr size_t kLeastBandRows = 8;
  static constexpr size_t kLongRun = 4096;

  // A range of the whole's bytes, in order.
  void CopyBytes(size_t first, size_t end) const {
    for (size_t row = first / row_bytes_, start = row * row_bytes_; first != end; ++row) {
      for (Part* part : parts_) {
        const size_t run = part->byte_size() / rows_;
        if (const size_t stop = std::min(start + run, end); first < stop) {
          CopyRuns(*part, row * run + first - start, first, 1, stop - first);
          first = stop;
        }
        start += run;
      }
    }
  }

  // Short runs share cache lines, so a band of rows meets all the parts while it is in the cache.
  void CopyBands(size_t first_row, size_t end_row) const {
    // Each call of the kernel should copy about two cache lines or more.
    const size_t filling = std::min<size_t>(128 * parts_.size() / row_bytes_, 32);
    const size_t band = std::max({kBandBytes / row_bytes_, filling, kLeastBandRows});
    for (size_t row = first_row; row < end_row; row += band) {
      size_t start = row * row_bytes_;
      for (Part* part : parts_) {
        const size_t run = part->byte_size() / rows_;
        if (run != 0) CopyRuns(*part, row * run, start, std::min(band, end_row - row), run);
        start += run;
      }
    }
  }

  // The runs of `count` successive rows. The first starts at these byte offsets.
  void CopyRuns(Part& part, size_t in_part, size_t in_whole, size_t count, size_t run) const {
    const auto part_step = static_cast<ptrdiff_t>(run);
    const auto whole_step = static_cast<ptrdiff_t>(row_bytes_);
    const auto copy_runs = device_.kernels().movement.copy_runs;
    if constexpr (std::is_const_v<Part>) {
      copy_runs({AddBytes(part.data(), in_part), part_step,
                 AddBytes(whole_.mutable_data(), in_whole), whole_step, count, run});
    } else {
      copy_runs({AddBytes(whole_.data(), in_whole), whole_step,
                 AddBytes(part.mutable_data(), in_part), part_step, count, run});
    }
  }

  Device& device_;
  Whole& whole_;
  std::span<Part* const> parts_;
  size_t rows_;
  size_t row_bytes_;
};

}  // namespace

void JoinAlong(Device& device, std::span<const Tensor* const> parts, size_t axis, Tensor& whole) {
  PartCopier(device, whole, axis, parts).Run();
}

void SplitAlong(Device& device, const Tensor& whole, size_t axis, std::span<Tensor* const> parts) {
  PartCopier(device, whole, axis, parts).Run();
}

}  // namespace lanewise
