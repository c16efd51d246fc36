#include "dispatch/window/patches.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace lanewise {
namespace {

// The fixed cost of one call of copy_runs, in Device's units.
constexpr size_t kPatchCopyWork = 200;

}  // namespace

PatchWriter::PatchWriter(const Device& device, const Window& window, const Tensor& input,
                         size_t group_channels)
    : kernels_(device.kernels().movement),
      window_(window),
      input_(input.data()),
      pixel_bytes_(static_cast<size_t>(input.shape().back()) * ElementSize(input.type())),
      tap_bytes_(group_channels * ElementSize(input.type())),
      patch_bytes_(window.taps() * tap_bytes_) {}

void PatchWriter::Write(size_t group, size_t first_pixel, size_t count, void* patches) {
  const auto width = static_cast<size_t>(window_.width().output);
  while (count != 0) {
    const size_t column = first_pixel % width;
    const size_t length = std::min(count, width - column);
    WriteRow(group, window_.OutputRow(first_pixel / width),
             {static_cast<int64_t>(column), static_cast<int64_t>(column + length)}, patches);
    patches = AddBytes(patches, length * patch_bytes_);
    meter_.Add(2 * kPatchCopyWork + length * patch_bytes_);
    first_pixel += length;
    count -= length;
  }
}

void PatchWriter::WriteRow(size_t group, const Window::Row& row, Interval columns, void* patches) {
  const WindowAxis& width = window_.width();
  const Interval planes = window_.axes[0].TapsOf(row.plane);
  const Interval lines = window_.axes[1].TapsOf(row.line);
  // The output columns whose taps along the width all miss the padding.
  Interval inside = width.Interior() & columns;
  if (inside.size() == 0) inside = {columns.first, columns.first};
  const auto patch_at = [&](int64_t column) {
    return AddBytes(patches, static_cast<size_t>(column - columns.first) * patch_bytes_);
  };
  const auto clear = [&](Interval part) {
    std::memset(patch_at(part.first), 0, static_cast<size_t>(part.size()) * patch_bytes_);
  };
  if (planes.size() < window_.axes[0].taps || lines.size() < window_.axes[1].taps) {
    clear(columns);
  } else {
    clear({columns.first, inside.first});
    clear({inside.last, columns.last});
  }
  // Where taps adjoin in the input, a whole line of them is one run.
  const bool adjoin = width.dilation == 1 && tap_bytes_ == pixel_bytes_;
  for (int64_t plane = planes.first; plane < planes.last; ++plane) {
    for (int64_t line = lines.first; line < lines.last; ++line) {
      const void* source = AddBytes(
          input_, window_.InputPixel(row, plane, line) * pixel_bytes_ + group * tap_bytes_);
      const auto copy = [&](Interval part, Interval taps) {
        meter_.Add(kPatchCopyWork + 10 * static_cast<size_t>(part.size()));
        if (part.size() == 0 || taps.size() == 0) return;
        const int64_t tap = (plane * window_.axes[1].taps + line) * width.taps + taps.first;
        kernels_.copy_runs(
            {AddBytes(source,
                      static_cast<size_t>(width.Position(part.first, taps.first)) * pixel_bytes_),
             width.stride * static_cast<ptrdiff_t>(pixel_bytes_),
             AddBytes(patch_at(part.first), static_cast<size_t>(tap) * tap_bytes_),
             static_cast<ptrdiff_t>(patch_bytes_), static_cast<size_t>(part.size()),
             static_cast<size_t>(taps.size()) * tap_bytes_});
      };
      if (!adjoin) {
        for (int64_t tap = 0; tap < width.taps; ++tap)
          copy(width.OutputsOf(tap) & columns, {tap, tap + 1});
        continue;
      }
      for (int64_t column = columns.first; column < inside.first; ++column)
        copy({column, column + 1}, width.TapsOf(column));
      copy(inside, {0, width.taps});
      for (int64_t column = inside.last; column < columns.last; ++column)
        copy({column, column + 1}, width.TapsOf(column));
    }
  }
}

}  // namespace lanewise
