#include "dispatch/product/parts_of_c.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "dispatch/cpu.h"

namespace lanewise {
namespace {

// Several tasks for each thread let the others make up for one that is late or slow.
constexpr size_t kMostTasksPerThread = 4;
// Packing a B costs as much as reading it this many times.
constexpr size_t kPackingCost = 4;

// Cutting between rows has B read again, and cutting between columns has A read again. Of a few
// grids, this returns the one that should keep the busiest thread for the shortest time.
PartsOfC QuickestGrid(const Product& p, const ProductKernel& kernel, size_t count, size_t threads) {
  // Reading an operand costs as much as this many more rows or columns.
  constexpr size_t kReading = 14;
  const size_t width = kernel.panel_width();
  const size_t panels = DivideUp(p.columns, width);
  PartsOfC quickest{{p.rows}, {p.columns}};
  double shortest = std::numeric_limits<double>::infinity();
  for (size_t each = kMostTasksPerThread; each != 0; each /= 2) {
    const size_t parts = DivideUp(each * threads, count);
    for (const size_t across : {std::min(parts, panels), std::gcd(parts, panels), size_t{1}}) {
      const EvenParts columns(p.columns, width, across);
      const PartsOfC grid{{p.rows, kernel.tile_rows(), parts / columns.count()}, columns};
      const size_t rows = grid.rows.Longest();
      // One row of tiles reads B in place, which is cheap while that part of B stays in L2.
      const bool packs = !p.b.packed && (rows > kernel.tile_rows() ||
                                         p.depth * columns.Longest() * ElementSize(p.types.b) >
                                             L2CacheBytes() / 2);
      // The other threads wait about half a task for the last.
      const double time = (static_cast<double>(DivideUp(count * grid.count(), threads)) + 0.5) *
                          static_cast<double>((rows + (packs ? kPackingCost : 1) * kReading) *
                                              (columns.Longest() + kReading));
      if (time >= shortest) continue;
      shortest = time;
      quickest = grid;
    }
  }
  return quickest;
}

}  // namespace

PartsOfC CutForThreads(const Device& device, const Product& p, size_t count) {
  const size_t threads = device.threads();
  const size_t wanted = DivideUp(kMostTasksPerThread * threads, count);
  if (wanted == 1 || !WorthThreads(device, p, count)) return {{p.rows}, {p.columns}};
  const ProductKernel kernel = ChooseProductKernel(device, p.types);
  // A tall product is cut between rows, like the steps around it, so each thread finds its rows in
  // its own cache.
  if (p.rows > p.columns * (p.b.packed ? 1 : kPackingCost))
    return {{p.rows, kernel.tile_rows(), p.b.packed ? wanted : wanted / 2}, {p.columns}};
  if (p.rows > kernel.tile_rows()) return QuickestGrid(p, kernel, count, threads);
  // One row of tiles can be cut only between columns, and may be too brief to repay a search.
  const size_t panels = DivideUp(p.columns, kernel.panel_width());
  const size_t across =
      RoundUp(DivideUp(panels, DivideUp(panels, wanted)), DivideUp(threads, count));
  return {{p.rows}, {p.columns, kernel.panel_width(), across}};
}

}  // namespace lanewise
