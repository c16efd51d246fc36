#include "dispatch/signal/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "dispatch/elementwise/block_caster.h"
#include "dispatch/scratch.h"
#include "dispatch/signal/unit_roots.h"

namespace lanewise {
namespace {

using Complex = std::complex<double>;
// See FourierTerm.
using RealMap = std::array<double, 4>;

constexpr RealMap kKeep = {1, 0, 0, 1};
constexpr RealMap kKeepReal = {1, 0, 0, 0};
constexpr RealMap kConjugate = {1, 0, 0, -1};
constexpr RealMap kExchange = {0, 1, 1, 0};

RealMap TimesComplex(Complex z) { return {z.real(), -z.imag(), z.imag(), z.real()}; }

// The map that applies `first` and then `second`.
RealMap Composed(const RealMap& first, const RealMap& second) {
  return {second[0] * first[0] + second[1] * first[2], second[0] * first[1] + second[1] * first[3],
          second[2] * first[0] + second[3] * first[2], second[2] * first[1] + second[3] * first[3]};
}

size_t PassesLength(size_t core_length) {
  const bool is_smooth = FourierPasses::SmoothLength(core_length) == core_length;
  return is_smooth ? core_length : FourierPasses::SmoothLength(2 * core_length - 1);
}

}  // namespace

// Works out the mixes in float64.
class FourierPlan::Planner {
 public:
  Planner(Device& device, FourierPlan& plan)
      : device_(device), plan_(plan), kind_(plan.kind_), core_(plan.core_length_) {}

  void Run() {
    if (plan_.passes_.length() != core_) PlanConvolution();
    if (plan_.pairs_)
      roots_ = Roots(kind_.length, core_ + 1, [&](size_t k) { return k % kind_.length; });
    const bool untangles = plan_.pairs_ && !kind_.is_inverse;
    const bool tangles = plan_.pairs_ && kind_.is_inverse;
    // Exchanging the parts before and after a forward transform makes it an inverse.
    const RealMap turn = kind_.is_inverse ? kExchange : kKeep;
    const double scale = kind_.is_inverse ? 1 / static_cast<double>(kind_.length) : 1;

    plan_.before_ = MakeMix(core_, tangles ? 2 : 1, [&](size_t row) {
      Row terms = tangles ? Tangle(row) : Row{Read(row)};
      for (Term& term : terms) term.matrix = Composed(Composed(term.matrix, turn), Chirp(row));
      return terms;
    });
    plan_.after_ =
        MakeMix(tangles ? core_ : kind_.output_length(), untangles ? 2 : 1, [&](size_t row) {
          Row terms =
              untangles ? Untangle(row) : Row{Term{row, Composed(turn, TimesComplex(scale))}};
          for (Term& term : terms) {
            if (chirp_.defined())
              term.matrix = Composed(Composed(kExchange, Chirp(term.row)), term.matrix);
            if (!kind_.is_inverse && kind_.parts == 1 && 2 * row % kind_.length == 0)
              term.matrix = Composed(term.matrix, {1, 0, -kind_.tilt, 0});
          }
          return terms;
        });
  }

 private:
  using Term = FourierTerm<double>;
  using Row = std::array<Term, 2>;

  Tensor Roots(size_t period, size_t count, const std::function<size_t(size_t)>& turn_of) {
    Tensor roots =
        device_.cache().Allocate(ElementType::kFloat64, {static_cast<int64_t>(count), 2});
    auto* values = static_cast<Complex*>(roots.mutable_data());
    ForEachUnitRoot(device_, period, count, turn_of,
                    [&](size_t i, Complex root) { values[i] = root; });
    return roots;
  }
  static Complex At(const Tensor& roots, size_t i) {
    return static_cast<const Complex*>(roots.data())[i];
  }

  RealMap Chirp(size_t i) const { return chirp_.defined() ? TimesComplex(At(chirp_, i)) : kKeep; }

  // With c[j] = e^(-pi i j^2 / n), a transform is c times the convolution of c x with c's
  // conjugate. The mix between the two transforms multiplies by that conjugate's spectrum, and
  // starts an inverse.
  void PlanConvolution() {
    chirp_ = Roots(2 * core_, core_, [&](size_t j) {
      return static_cast<size_t>(static_cast<__uint128_t>(j) * j % (2 * core_));
    });
    const size_t length = plan_.passes_.length();
    const size_t plane = length + kFourierSlack;
    Tensor memory =
        device_.cache().Allocate(ElementType::kFloat64, {4, static_cast<int64_t>(plane)});
    const std::span filter = memory.mutable_values<double>();
    ForEachWithChecks(filter.size(), [&](size_t i) { filter[i] = 0; });
    ForEachWithChecks(core_, [&](size_t j) {
      const size_t mirror = (length - j) % length;
      filter[j] = filter[mirror] = At(chirp_, j).real() / static_cast<double>(length);
      filter[plane + j] = filter[plane + mirror] =
          -At(chirp_, j).imag() / static_cast<double>(length);
    });
    ComplexRows rows{filter.data(), 1, plane};
    void* spare = &filter[2 * plane];
    WorkMeter meter;
    FourierPasses(device_, ElementType::kFloat64, length)
        .Run(device_.kernels(), rows, spare, meter);
    const auto* spectrum = static_cast<const double*>(rows.data);
    plan_.between_ = MakeMix(length, 1, [&](size_t k) {
      return Row{Term{k, Composed(TimesComplex({spectrum[k], spectrum[plane + k]}), kExchange)}};
    });
  }

  // Position j of the input. A one-sided spectrum continues as its conjugate, backward, and the
  // bins that are their own mirror images count as real.
  Term Read(size_t j) const {
    const bool is_half = kind_.is_inverse && kind_.is_one_sided;
    const bool mirrors = is_half && j > kind_.length / 2;
    const bool is_real =
        (kind_.parts == 1 && (is_half || !plan_.pairs_)) || (is_half && 2 * j % kind_.length == 0);
    return {mirrors ? kind_.length - j : j, is_real ? kKeepReal : mirrors ? kConjugate : kKeep};
  }

  // With w = e^(-2 pi i k / n) and h = n / 2, a real signal's spectrum X follows from Z, that of
  // its pairs:  X[k] = (1 - i w) / 2 Z[k] + (1 + i w) / 2 conj(Z[h - k]).
  Row Untangle(size_t bin) const {
    const size_t k = std::min(bin, kind_.length - bin);
    const Complex iw(-At(roots_, k).imag(), At(roots_, k).real());
    Row terms = {Term{k % core_, TimesComplex((1.0 - iw) / 2.0)},
                 Term{(core_ - k) % core_, Composed(kConjugate, TimesComplex((1.0 + iw) / 2.0))}};
    for (Term& term : terms) term.matrix = Composed(term.matrix, k == bin ? kKeep : kConjugate);
    return terms;
  }

  // The reverse:  2 Z[k] = (1 + i / w) X[k] + (1 - i / w) conj(X[h - k]).
  Row Tangle(size_t k) const {
    const Complex i_over_w(At(roots_, k).imag(), At(roots_, k).real());
    Row terms = {Read(k), Read(core_ - k)};
    terms[0].matrix = Composed(terms[0].matrix, TimesComplex(1.0 + i_over_w));
    terms[1].matrix = Composed(Composed(terms[1].matrix, kConjugate), TimesComplex(1.0 - i_over_w));
    return terms;
  }

  Mix MakeMix(size_t rows, size_t terms_each, const std::function<Row(size_t)>& terms_of) {
    const bool is_wide = plan_.type_ == ElementType::kFloat64;
    const size_t size = is_wide ? sizeof(Term) : sizeof(FourierTerm<float>);
    Tensor table = device_.cache().Allocate(
        ElementType::kUint8, {static_cast<int64_t>(rows), static_cast<int64_t>(terms_each * size)});
    ForEachWithChecks(rows, [&](size_t row) {
      const Row terms = terms_of(row);
      for (size_t i = 0; i < terms_each; ++i) {
        FourierTerm<float> narrow{terms[i].row};
        std::ranges::transform(terms[i].matrix, narrow.matrix.begin(),
                               [](double x) { return static_cast<float>(x); });
        std::memcpy(AddBytes(table.mutable_data(), (row * terms_each + i) * size),
                    is_wide ? static_cast<const void*>(&terms[i]) : &narrow, size);
      }
    });
    return {table, rows, terms_each};
  }

  Device& device_;
  FourierPlan& plan_;
  const FourierKind& kind_;
  size_t core_;
  Tensor chirp_;
  Tensor roots_;
};

// Transforms blocks of signals on one thread, in two buffers that each hold a block in any form.
class FourierPlan::BlockRunner {
 public:
  BlockRunner(Device& device, const FourierPlan& plan, const Mix& before, size_t most_width)
      : kernels_(device.kernels()),
        plan_(plan),
        before_(before),
        size_(ElementSize(plan.type_)),
        plane_(RoundUp(std::max(plan.passes_.length(), plan.kind_.length) * most_width, 16) +
               kFourierSlack + 16),
        scratch_(device),
        used_(scratch_.Reserve(plan.type_, 4 * plane_)),
        spare_(AddBytes(used_, 2 * plane_ * size_)) {}

  void Run(const MatrixView& signals, const BlockCaster& narrow, void* results) {
    const FourierKind& kind = plan_.kind_;
    const size_t width = signals.rows;
    if (signals.columns != 0) kernels_.transpose[size_](signals, used_, width);
    Clear(used_, signals.columns * width, kind.input_length() * kind.parts * width + kFourierSlack);
    const bool is_complex = kind.parts == 2 || (plan_.pairs_ && !kind.is_inverse);
    ComplexRows rows = {used_, (is_complex ? 2 : 1) * width, is_complex ? width : 0};
    ApplyMix(before_, rows, width, width, plane_);
    for (const size_t part : {size_t{0}, plane_})
      Clear(used_, part + before_.rows * width,
            part + plan_.passes_.length() * width + kFourierSlack);
    RunPasses(rows);
    if (plan_.between_.rows != 0) {
      ApplyMix(plan_.between_, rows, width, width, plane_);
      RunPasses(rows);
    }
    // The imaginary parts of a real result go to the second plane, which nothing reads.
    const bool gives_pairs = kind.output_parts() == 2 || plan_.pairs_;
    ApplyMix(plan_.after_, rows, width, (gives_pairs ? 2 : 1) * width,
             gives_pairs ? width : plane_);
    const size_t length = kind.output_length() * kind.output_parts();
    kernels_.transpose[size_]({used_, length, width, width},
                              narrow.changes_bits() ? spare_ : results, length);
    if (narrow.changes_bits()) narrow(spare_, length * width, results);
  }

 private:
  void Clear(void* buffer, size_t first, size_t last) const {
    std::memset(AddBytes(buffer, first * size_), 0, (last - first) * size_);
  }

  // These two leave `rows` describing their result, which is in `used_`.
  void ApplyMix(const Mix& mix, ComplexRows& rows, size_t width, size_t stride, size_t imaginary) {
    const ComplexRows output{spare_, stride, imaginary};
    kernels_.fourier.mix[TypeIndex(plan_.type_)](
        {mix.rows, width, mix.terms.data(), mix.terms_each, rows, output});
    std::swap(used_, spare_);
    rows = output;
    meter_.Add(mix.rows * width * 4 * kUncachedWork);
  }
  void RunPasses(ComplexRows& rows) {
    plan_.passes_.Run(kernels_, rows, spare_, meter_);
    used_ = rows.data;
  }

  const KernelTable& kernels_;
  const FourierPlan& plan_;
  const Mix& before_;
  size_t size_;
  // Half a buffer, in elements.
  size_t plane_;
  Scratch scratch_;
  void* used_;
  void* spare_;
  WorkMeter meter_;
};

FourierPlan::FourierPlan(Device& device, ElementType type, const FourierKind& kind)
    : type_(type),
      kind_(kind),
      pairs_(kind.length % 2 == 0 && (kind.is_inverse ? kind.is_one_sided : kind.parts == 1)),
      core_length_(pairs_ ? kind.length / 2 : kind.length),
      passes_(device, type, PassesLength(core_length_)) {
  Planner(device, *this).Run();
}

template <typename T>
FourierPlan::Mix FourierPlan::Windowed(Device& device, const T* window) const {
  Mix mix{device.cache().Allocate(ElementType::kUint8, before_.terms.shape()), before_.rows};
  auto* terms = static_cast<FourierTerm<T>*>(mix.terms.mutable_data());
  ForEachWithChecks(mix.rows, [&](size_t row) {
    terms[row] = static_cast<const FourierTerm<T>*>(before_.terms.data())[row];
    for (size_t i = 0; i < 4; ++i) terms[row].matrix[i] *= window[pairs_ ? 2 * row + i % 2 : row];
  });
  return mix;
}

void FourierPlan::Run(Device& device, const Signals& signals, const void* window,
                      Tensor& output) const {
  const Mix before = window == nullptr ? before_
                     : type_ == ElementType::kFloat32
                         ? Windowed(device, static_cast<const float*>(window))
                         : Windowed(device, static_cast<const double*>(window));
  const size_t size = ElementSize(type_);
  // A block is a cache line wide. Short signals take more, to spread the cost of the calls, and
  // very long ones fewer, to stay in the caches.
  const size_t length = passes_.length();
  const size_t line = kAlignment / size;
  const size_t wanted = length <= 8192    ? line * std::clamp<size_t>(64 / length, 1, 16)
                        : length <= 32768 ? 4
                                          : 1;
  const size_t width = std::min(signals.count, wanted);
  const size_t blocks = DivideUp(signals.count, width);
  const size_t columns = std::min(signals.length, kind_.input_length()) * kind_.parts;
  const size_t result_bytes =
      kind_.output_length() * kind_.output_parts() * ElementSize(output.type());
  const BlockCaster narrow(device.kernels(), type_, output.type());
  void* results = output.mutable_data();
  const size_t work =
      std::max<size_t>(width, 4) * length * (10 + static_cast<size_t>(std::bit_width(length)));
  device.ParallelFor(signals.batches * blocks, work, [&](size_t begin, size_t end) {
    BlockRunner runner(device, *this, before, width);
    for (size_t task = begin; task < end; ++task) {
      const size_t batch = task / blocks;
      const size_t first = task % blocks * width;
      runner.Run(
          {AddBytes(signals.data, (batch * signals.batch_stride + first * signals.stride) * size),
           std::min(width, signals.count - first), columns, signals.stride},
          narrow, AddBytes(results, (batch * signals.count + first) * result_bytes));
    }
  });
}

}  // namespace lanewise
