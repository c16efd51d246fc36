#include "dispatch/product/grouped.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "dispatch/product/matmul.h"

namespace lanewise {
namespace {

// Rows of C that have one group, and make one product.
using GroupBand = std::span<const size_t>;

// The numbers of C's rows, sorted by group.
std::vector<size_t> RowsByGroup(const GroupedProduct& p) {
  std::vector<size_t> rows(p.groups.size());
  std::vector<size_t> starts(p.group_count + 1);
  ForEachWithChecks(rows.size(), [&](size_t row) { ++starts[p.groups[row] + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  ForEachWithChecks(rows.size(), [&](size_t row) { rows[starts[p.groups[row]]++] = row; });
  return rows;
}

// Cuts each group's rows into bands of about equal size.
std::vector<GroupBand> CutIntoBands(const GroupedProduct& p, std::span<const size_t> rows) {
  // This many rows repay the reading of B, and bound the scratch memory.
  constexpr size_t kMostRows = 192;
  std::vector<GroupBand> bands;
  while (!rows.empty()) {
    const size_t group = p.groups[rows[0]];
    const auto left = static_cast<size_t>(
        std::ranges::partition_point(rows, [&](size_t row) { return p.groups[row] == group; }) -
        rows.begin());
    bands.push_back(rows.first(DivideUp(left, DivideUp(left, kMostRows))));
    rows = rows.subspan(bands.back().size());
  }
  return bands;
}

// Gathers a band's rows of A, has them multiplied, and scatters the results. Each thread needs its
// own.
class BandGatherer {
 public:
  BandGatherer(Device& device, const GroupedProduct& product)
      : p_(product),
        widen_(device.kernels(), p_.types.c, ComputeType(p_.types.c)),
        a_(device),
        c_(device),
        bias_(device) {}

  template <class MultiplyBand>
  void Run(GroupBand band, const MultiplyBand& multiply) {
    const size_t a_bytes = p_.depth * ElementSize(p_.types.a);
    const size_t c_bytes = p_.columns * ElementSize(p_.types.c);
    const auto row_of_a = [&](size_t i) { return AddBytes(p_.a, band[i] / p_.choices * a_bytes); };
    const auto row_of_c = [&](size_t i) { return AddBytes(p_.c, band[i] * c_bytes); };
    const size_t group = p_.groups[band[0]];
    Product product{.types = p_.types,
                    .rows = band.size(),
                    .depth = p_.depth,
                    .columns = p_.columns,
                    .a = {row_of_a(0), p_.depth},
                    .b = p_.b(group),
                    .c = row_of_c(0),
                    .c_stride = p_.columns};
    if (p_.bias != nullptr) {
      void* bias = bias_.Reserve(ComputeType(p_.types.c), p_.columns);
      widen_(AddBytes(p_.bias, group * c_bytes), p_.columns, bias);
      product.epilogue.finishing.bias = bias;
    }
    if (band.size() == 1) return multiply(product);

    void* gathered = a_.Reserve(band.size() * a_bytes);
    for (size_t i = 0; i < band.size() && a_bytes != 0; ++i)
      std::memcpy(AddBytes(gathered, i * a_bytes), row_of_a(i), a_bytes);
    product.a.data = gathered;
    product.c = c_.Reserve(band.size() * c_bytes);
    multiply(product);
    for (size_t i = 0; i < band.size(); ++i)
      std::memcpy(row_of_c(i), AddBytes(product.c, i * c_bytes), c_bytes);
  }

 private:
  const GroupedProduct& p_;
  BlockCaster widen_;
  Scratch a_;
  Scratch c_;
  Scratch bias_;
};

}  // namespace

void MultiplyByGroups(Device& device, const GroupedProduct& product) {
  if (product.groups.empty() || product.columns == 0) return;
  // Empty matrices take no memory, so `group_count` could be too large for RowsByGroup's table.
  if (product.depth == 0 && product.bias == nullptr) {
    const size_t size = ElementSize(product.types.c);
    ParallelForRuns(device, product.groups.size() * product.columns, 1,
                    [&](size_t first, size_t count) {
                      std::memset(AddBytes(product.c, first * size), 0, count * size);
                    });
    return;
  }
  const std::vector<size_t> rows = RowsByGroup(product);
  const std::vector<GroupBand> bands = CutIntoBands(product, rows);
  const size_t work = ProductWork(product.types.c, DivideUp(rows.size(), bands.size()),
                                  product.depth, product.columns);
  // Too few bands cannot keep all threads busy, so the threads then share each product, unless the
  // products are too brief to repay a handover each.
  const size_t threads = device.threads();
  const size_t time_by_bands = DivideUp(bands.size(), threads) * work + work / 2;
  if (bands.size() < 4 * threads &&
      bands.size() * (work / threads + Device::kLeastFollowingWork) < time_by_bands) {
    BandGatherer gatherer(device, product);
    for (const GroupBand band : bands) {
      CheckInterruption();
      gatherer.Run(band, [&](const Product& one) { Multiply(device, one); });
    }
    return;
  }
  device.ParallelFor(bands.size(), work, [&](size_t begin, size_t end) {
    BandGatherer gatherer(device, product);
    Multiplier multiplier(device, product.types);
    for (size_t i = begin; i < end; ++i)
      gatherer.Run(bands[i], [&](const Product& one) { multiplier.Run(one); });
  });
}

}  // namespace lanewise
