#include "dispatch/movement/copy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "core/memory.h"
#include "core/tensor_internals.h"
#include "dispatch/interruption.h"

namespace lanewise {

// The innermost loop becomes a run of bytes if both sides are contiguous along it. A kernel takes
// the next loop, or two for a transposition, and Run steps through the remaining loops. A task is
// one call of the kernel, for one piece of its loop.
class CopyNest::Runner {
 public:
  Runner(const CopyNest& nest, const KernelTable& kernels)
      : kernels_(kernels), run_bytes_(nest.element_size_), depth_(nest.depth_) {
    std::copy_n(nest.loops_.begin(), depth_, loops_.begin());
    if (const auto run = static_cast<int64_t>(run_bytes_);
        depth_ > 0 && last().source_step == run && last().destination_step == run) {
      run_bytes_ *= static_cast<size_t>(loops_[--depth_].count);
    }
    if (depth_ > 0) inner_ = loops_[--depth_];
    if (run_bytes_ > kLongestPiece) {
      if (inner_.count > 1) loops_[depth_++] = inner_;
      inner_ = {static_cast<int64_t>(std::exchange(run_bytes_, 1)), 1, 1};
      kind_ = Kind::kBytes;
    } else {
      ChooseKernel();
    }
    const size_t step_bytes = run_bytes_ * static_cast<size_t>(across_.count);
    piece_ = static_cast<int64_t>(
        RoundUp(DivideUp(kLongestPiece, step_bytes), kind_ == Kind::kTranspose ? 32 : 1));
    pieces_ = DivideUp(static_cast<size_t>(inner_.count), static_cast<size_t>(piece_));
    // Each step costs as much as 8 more bytes, unless the kernel writes whole vectors regardless.
    const bool is_dense = kind_ == Kind::kBytes || kind_ == Kind::kRepeat;
    work_ = static_cast<size_t>(std::min(piece_, inner_.count)) *
                (is_dense ? step_bytes : step_bytes + 8) / 4 +
            1;
  }

  size_t task_count() const {
    size_t count = pieces_;
    for (size_t i = 0; i < depth_; ++i) count *= static_cast<size_t>(loops_[i].count);
    return count;
  }
  size_t work() const { return work_; }

  void Run(size_t begin, size_t end, const void* source, void* destination) const {
    std::array<int64_t, kMostAxes> position;
    int64_t from = 0;
    int64_t to = 0;
    int64_t first = begin == 0 ? 0 : static_cast<int64_t>(begin % pieces_) * piece_;
    for (size_t i = depth_, rest = begin / pieces_; i-- > 0;
         rest /= static_cast<size_t>(loops_[i].count)) {
      position[i] = static_cast<int64_t>(rest % static_cast<size_t>(loops_[i].count));
      from += position[i] * loops_[i].source_step;
      to += position[i] * loops_[i].destination_step;
    }
    for (; begin != end; ++begin) {
      CopyPiece(AddBytes(source, from + first * inner_.source_step),
                AddBytes(destination, to + first * inner_.destination_step),
                static_cast<size_t>(std::min(piece_, inner_.count - first)));
      first += piece_;
      if (first < inner_.count) continue;
      first = 0;
      for (size_t i = depth_; i-- > 0;) {
        const int64_t move =
            ++position[i] < loops_[i].count ? 1 : 1 - std::exchange(position[i], 0);
        from += move * loops_[i].source_step;
        to += move * loops_[i].destination_step;
        if (move == 1) break;
      }
    }
  }

 private:
  enum class Kind : uint8_t { kRuns, kBytes, kRepeat, kTranspose };
  // The most bytes for one call, so that threads can share a long loop.
  static constexpr size_t kLongestPiece = size_t{128} << 10;

  const Loop& last() const { return loops_[depth_ - 1]; }

  void ChooseKernel() {
    const auto run = static_cast<int64_t>(run_bytes_);
    const bool writes_densely = inner_.destination_step == run;
    if (writes_densely && inner_.source_step == 0 && inner_.count * run >= 256) {
      kind_ = Kind::kRepeat;
      return;
    }
    const bool is_element = run <= 8 && std::has_single_bit(run_bytes_);
    for (size_t i = depth_; i-- > 0 && is_element && writes_densely && inner_.source_step > 0;) {
      const Loop& loop = loops_[i];
      if (loop.source_step != run || inner_.source_step % run != 0 ||
          loop.destination_step % run != 0 || loop.count * inner_.count < 16)
        continue;
      across_ = loop;
      std::copy(&loops_[i] + 1, loops_.data() + depth_--, &loops_[i]);
      kind_ = Kind::kTranspose;
      return;
    }
    // A call costs more than a few short runs do, so the kernel then takes the longest loop.
    const auto longest =
        std::max_element(loops_.begin(), loops_.begin() + depth_,
                         [](const Loop& a, const Loop& b) { return a.count < b.count; });
    if (inner_.count * run < 64 && depth_ > 0 && longest->count > inner_.count)
      std::swap(*longest, inner_);
  }

  void CopyPiece(const void* from, void* to, size_t count) const {
    switch (kind_) {
      case Kind::kRuns:
        return kernels_.movement.copy_runs(
            {from, inner_.source_step, to, inner_.destination_step, count, run_bytes_});
      case Kind::kBytes:
        std::memcpy(to, from, count);
        return;
      case Kind::kRepeat: {
        // repeat_runs writes past its end, so it leaves the last runs to copy_runs.
        const size_t rest = std::min(count, DivideUp(kRepeatSlack, run_bytes_));
        if (rest != count) kernels_.movement.repeat_runs(from, 1, run_bytes_, count - rest, to);
        return kernels_.movement.copy_runs({from, 0, AddBytes(to, (count - rest) * run_bytes_),
                                            inner_.destination_step, rest, run_bytes_});
      }
      case Kind::kTranspose:
        return kernels_.transpose[run_bytes_](
            {from, count, static_cast<size_t>(across_.count),
             static_cast<size_t>(inner_.source_step) / run_bytes_},
            to, static_cast<size_t>(across_.destination_step) / run_bytes_);
    }
  }

  const KernelTable& kernels_;
  size_t run_bytes_;
  size_t depth_;
  std::array<Loop, kMostAxes> loops_;
  Kind kind_ = Kind::kRuns;
  Loop inner_{1, 0, 0};
  // For a transposition, the loop along which the source is contiguous.
  Loop across_{1, 0, 0};
  int64_t piece_;
  size_t pieces_;
  size_t work_;
};

CopyNest& CopyNest::Axis(int64_t count, int64_t source_stride, int64_t destination_stride) {
  empty_ |= count == 0;
  if (count == 1 || empty_) return *this;
  const auto size = static_cast<int64_t>(element_size_);
  Loop loop{count, source_stride * size, destination_stride * size};
  if (depth_ > 0 && loops_[depth_ - 1].source_step == loop.source_step * count &&
      loops_[depth_ - 1].destination_step == loop.destination_step * count) {
    loop.count *= loops_[--depth_].count;
  }
  loops_[depth_++] = loop;
  return *this;
}

CopyNest& CopyNest::Axes(const Shape& shape, const Strides& source_strides,
                         const Strides& destination_strides) {
  empty_ |= shape.element_count() == 0;
  for (size_t axis = 0; axis < shape.rank(); ++axis)
    Axis(shape[axis], source_strides[axis], destination_strides[axis]);
  return *this;
}

void CopyNest::Run(Device& device, const void* source, void* destination) const {
  if (empty_) return;
  if (depth_ == 0) {
    std::memcpy(destination, source, element_size_);
    return;
  }
  // A transposition writes to every page of its destination in its first few tasks, and the page
  // faults would delay the first check. So a large destination is filled one part at a time.
  constexpr int64_t kPartBytes = int64_t{32} << 20;
  constexpr int64_t kShortestPart = 32;
  const Loop& widest =
      *std::ranges::max_element(std::span(loops_).first(depth_), {}, &Loop::destination_step);
  if (widest.count * widest.destination_step <= kPartBytes)
    return RunAtOnce(device, source, destination);
  const int64_t steps = std::max(kPartBytes / widest.destination_step, kShortestPart);
  CopyNest part = *this;
  for (int64_t first = 0; first < widest.count; first += steps) {
    if (first != 0) CheckInterruption();
    part.loops_[static_cast<size_t>(&widest - loops_.data())].count =
        std::min(steps, widest.count - first);
    part.RunAtOnce(device, AddBytes(source, first * widest.source_step),
                   AddBytes(destination, first * widest.destination_step));
  }
}

void CopyNest::RunAtOnce(Device& device, const void* source, void* destination) const {
  const Runner runner(*this, device.kernels());
  ParallelForWithChecks(
      device, runner.task_count(), runner.work(), runner.work() * 2 * kUncachedWork,
      [&](size_t begin, size_t end) { runner.Run(begin, end, source, destination); });
}

void CopyWithChecks(const Tensor& from, Tensor& to) {
  constexpr size_t kPartBytes = size_t{64} << 20;
  const size_t bytes = from.byte_size();
  if (bytes <= kPartBytes || Overlap(from, to)) return CopyElements(from, to);
  for (size_t done = 0; done < bytes; done += kPartBytes) {
    CheckInterruption();
    std::memcpy(AddBytes(to.mutable_data(), done), AddBytes(from.data(), done),
                std::min(kPartBytes, bytes - done));
  }
}

void CopyView(Device& device, const void* source, const Strides& strides, Tensor& output) {
  CopyNest(ElementSize(output.type()))
      .Axes(output.shape(), strides, DenseStrides(output.shape()))
      .Run(device, source, output.mutable_data());
}

Tensor Gathered(Device& device, const Tensor& header, const Strides& strides) {
  Tensor dense = device.cache().Allocate(header.type(), header.shape());
  CopyView(device, header.data(), strides, dense);
  return dense;
}

void CopyIntoView(Device& device, const Tensor& dense, void* destination, const Strides& strides) {
  const size_t size = ElementSize(dense.type());
  const Strides own = DenseStrides(dense.shape());
  const void* source = dense.data();
  CopyNest nest(size);
  for (size_t axis = 0; axis < dense.rank(); ++axis) {
    // A nest writes forwards, so a backward axis is taken from its other end.
    const int64_t length = dense.shape()[axis];
    const int64_t sign = strides[axis] < 0 ? -1 : 1;
    const int64_t skipped = sign < 0 ? (length - 1) * static_cast<int64_t>(size) : 0;
    source = AddBytes(source, skipped * own[axis]);
    destination = AddBytes(destination, skipped * strides[axis]);
    nest.Axis(length, sign * own[axis], sign * strides[axis]);
  }
  nest.Run(device, source, destination);
}

void TransposeMatrices(Device& device, const Tensor& source, size_t rows, size_t columns,
                       Tensor& output) {
  if (source.size() == 0) return;
  // CopyNest would give each thread some rows. Those of a wide matrix are an image's channels,
  // while the step that follows shares out its pixels, and would fetch half from another core.
  if (source.size() == rows * columns && columns > rows && device.WorthThreads(columns, rows)) {
    constexpr size_t kStrip = 64;
    const size_t size = ElementSize(source.type());
    void* to = output.mutable_data();
    const auto transpose_strips = [&](size_t begin, size_t end) {
      const size_t first = begin * kStrip;
      const size_t count = std::min(end * kStrip, columns) - first;
      device.kernels().transpose[size](
          {AddBytes(source.data(), first * size), rows, count, columns},
          AddBytes(to, first * rows * size), rows);
    };
    return ParallelForWithChecks(device, DivideUp(columns, kStrip), kStrip * rows,
                                 kStrip * rows * 2 * kUncachedWork, transpose_strips);
  }
  const auto down = static_cast<int64_t>(rows);
  const auto across = static_cast<int64_t>(columns);
  CopyNest(ElementSize(source.type()))
      .Axis(source.shape().element_count() / (down * across), down * across, down * across)
      .Axis(across, 1, down)
      .Axis(down, across, 1)
      .Run(device, source.data(), output.mutable_data());
}

Tensor Permuted(Device& device, const Tensor& source, std::initializer_list<int64_t> order) {
  const View view(source.shape(), order);
  Tensor permuted = device.cache().Allocate(source.type(), view.shape);
  CopyView(device, source.data(), view.strides, permuted);
  return permuted;
}

Tensor SliceAlong(Device& device, const Tensor& whole, size_t axis, int64_t start, int64_t length,
                  const Shape& shape) {
  const int64_t outer = whole.shape().Product(0, axis);
  const int64_t inner = whole.shape().Product(axis + 1, whole.rank());
  Tensor from_start =
      TensorInternals::PartOf(whole, outer == 0 ? 0 : static_cast<size_t>(start * inner), shape);
  if (outer == 1 || from_start.size() == 0) return from_start;
  Tensor part = device.cache().Allocate(whole.type(), shape);
  CopyNest(ElementSize(whole.type()))
      .Axis(outer, whole.shape()[axis] * inner, length * inner)
      .Axis(length * inner, 1, 1)
      .Run(device, from_start.data(), part.mutable_data());
  return part;
}

void PlaceAlong(Device& device, const Tensor& part, size_t axis, int64_t start, int64_t length,
                Tensor& whole) {
  if (part.size() == 0) return;
  const int64_t inner = whole.shape().Product(axis + 1, whole.rank());
  const size_t size = ElementSize(whole.type());
  CopyNest(size)
      .Axis(whole.shape().Product(0, axis), length * inner, whole.shape()[axis] * inner)
      .Axis(length * inner, 1, 1)
      .Run(device, part.data(),
           AddBytes(whole.mutable_data(), static_cast<size_t>(start * inner) * size));
}

void Fill(Device& device, const void* element, Tensor& output) {
  static constexpr uint64_t kZero = 0;
  CopyView(device, element != nullptr ? element : &kZero, {}, output);
}

}  // namespace lanewise
