// Reading a panel of blockwise weights, and storing its results.
#if defined(LANEWISE_KERNELS_BLOCKWISE_PANEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_BLOCKWISE_PANEL_INL_H_
#undef LANEWISE_KERNELS_BLOCKWISE_PANEL_INL_H_
#else
#define LANEWISE_KERNELS_BLOCKWISE_PANEL_INL_H_
#endif

#include "kernels/blockwise/blockwise_kernels.h"
#include "kernels/product/finishing-inl.h"
#include "kernels/product/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

#if !HWY_HAVE_SCALABLE

using FloatTag = ScalableTag<float>;
using FloatVec = Vec<FloatTag>;

inline constexpr size_t kLanes = MaxLanes(FloatTag());
inline constexpr size_t kPanelVectors = 2;
inline constexpr size_t kPanelWidth = kPanelVectors * kLanes;
inline constexpr size_t kTileRows = kHas32Registers ? 8 : 4;

// A position in a panel, which moves group by group.
class PanelCursor {
 public:
  HWY_INLINE PanelCursor(const BlockwiseFormat& format, const uint8_t* panel, size_t depth = 0)
      : panel_(panel),
        zero_points_offset_(format.has_zero_points() ? format.zero_points_offset(kPanelWidth) : 0),
        scale_type_(format.scale_type),
        block_depth_(format.block_depth),
        at_(depth == 0 ? 0 : depth / block_depth_ * kPanelWidth),
        left_in_block_(block_depth_ - (depth == 0 ? 0 : depth % block_depth_)) {}

  HWY_INLINE void Advance(size_t depths) {
    left_in_block_ -= depths;
    if (left_in_block_ != 0) return;
    left_in_block_ = block_depth_;
    at_ += kPanelWidth;
  }

  // The same position in the panel that lies `bytes` further on.
  HWY_INLINE PanelCursor Shifted(size_t bytes) const {
    PanelCursor shifted = *this;
    shifted.panel_ += bytes;
    return shifted;
  }

  HWY_INLINE ElementType scale_type() const { return scale_type_; }
  // A caller that has branched on scale_type() passes that type.
  template <typename Known = void>
  HWY_INLINE void LoadScales(FloatVec (&scales)[kPanelVectors]) const {
    if constexpr (!std::is_void_v<Known>) return LoadAs<Known>(panel_, scales);
    if (scale_type_ == ElementType::kBFloat16) return LoadAs<hwy::bfloat16_t>(panel_, scales);
    if (scale_type_ == ElementType::kFloat16) return LoadAs<hwy::float16_t>(panel_, scales);
    LoadAs<float>(panel_, scales);
  }

  HWY_INLINE bool has_zero_points() const { return zero_points_offset_ != 0; }
  HWY_INLINE LaneVec ByteZeroPoints(size_t vector) const {
    return PromoteTo(LaneTag(), LoadU(Rebind<uint8_t, LaneTag>(),
                                      panel_ + zero_points_offset_ + at_ + vector * kLanes));
  }

  HWY_INLINE void LoadZeroPoints(const BlockwiseFormat& format,
                                 FloatVec (&zero_points)[kPanelVectors]) const {
    if (format.zero_point_type == ElementType::kFloat32)
      return LoadAs<float>(panel_ + zero_points_offset_, zero_points);
    HWY_UNROLL(2)
    for (size_t v = 0; v < kPanelVectors; ++v) {
      zero_points[v] =
          ConvertTo(FloatTag(), has_zero_points() ? ByteZeroPoints(v)
                                                  : Set(LaneTag(), format.shared_zero_point));
    }
  }

 private:
  template <typename T>
  HWY_INLINE void LoadAs(const uint8_t* table, FloatVec (&values)[kPanelVectors]) const {
    HWY_UNROLL(2)
    for (size_t v = 0; v < kPanelVectors; ++v) {
      const auto stored =
          LoadU(Rebind<T, FloatTag>(), reinterpret_cast<const T*>(table) + at_ + v * kLanes);
      if constexpr (std::is_same_v<T, float>) {
        values[v] = stored;
      } else {
        values[v] = PromoteTo(FloatTag(), stored);
      }
    }
  }

  const uint8_t* panel_;
  size_t zero_points_offset_;
  ElementType scale_type_;
  size_t block_depth_;
  // The index of the block's first scale.
  size_t at_;
  size_t left_in_block_;
};

HWY_INLINE const int32_t* WordsOf(const BlockwiseFormat& format, const uint8_t* panel) {
  return reinterpret_cast<const int32_t*>(panel + format.words_offset(kPanelWidth));
}

// Fetches the weights that are read next into L2, a few lines for each group.
class WeightStream {
 public:
  // Keeps `lead` bytes ahead of `panels`, while each of them is read `passes` times.
  WeightStream(const BlockwiseFormat& format, const uint8_t* panels, size_t lead, size_t passes)
      : next_(reinterpret_cast<uintptr_t>(panels) + lead),
        goal_(next_),
        step_(DivideUp(format.panel_bytes(kPanelWidth), HWY_MAX(format.groups() * passes, 1))) {}

  // For a panel that is multiplied as it arrives. Its scales come first, and are passed at once.
  static WeightStream JustAhead(const BlockwiseFormat& format, const uint8_t* panels,
                                size_t passes) {
    constexpr size_t kLead = 3072;
    return {format, panels, format.words_offset(kPanelWidth) + kLead, passes};
  }

  HWY_INLINE void Step() {
    for (goal_ += step_; next_ < goal_; next_ += kAlignment) Fetch<2>(next_);
  }

 private:
  uintptr_t next_;
  uintptr_t goal_;
  size_t step_;
};

// Finishes and stores one vector of C, of which some lanes or all may lie past the last column.
HWY_INLINE void FinishAt(const PanelProduct& p, size_t row, size_t column, FloatVec sum) {
  const size_t offset = row * p.c_stride + column;
  if (HWY_LIKELY(column + kLanes <= p.columns)) {
    FinishVectors(TileAccess<FloatTag, 1>(), p.finishing, column, offset, 0, p.c,
                  std::index_sequence<0>(), sum);
  } else if (column < p.columns) {
    FinishPart(FloatTag(), sum, p.finishing, column, offset, p.columns - column, p.c);
  }
}

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_BLOCKWISE_PANEL_INL_H_
