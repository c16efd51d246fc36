// How a Session or a Context computes.
#ifndef LANEWISE_OPTIONS_H_
#define LANEWISE_OPTIONS_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "lanewise/export.h"
#include "lanewise/isa.h"
#include "lanewise/precision.h"

namespace lanewise {

// A host's own threads, used in place of lanewise's pool.
class LANEWISE_API Executor {
 public:
  virtual ~Executor() = default;

  // How many tasks can run at once.
  virtual size_t concurrency() const = 0;

  // Calls task(0) to task(count - 1), on any threads and in any order, and returns when all have.
  // Tasks neither throw nor wait for each other. Concurrent runs call this concurrently.
  virtual void ParallelFor(size_t count, const std::function<void(size_t)>& task) = 0;
};

inline constexpr size_t kMaxThreads = 1024;

struct LANEWISE_LAYOUT(2) Options {
  // Absent for DefaultIsa(). One that the CPU lacks is an error.
  std::optional<Isa> isa{};
  // The most threads that one run uses, the caller included. 0 for DefaultThreadCount().
  size_t threads = 0;
  // If set, `threads` is ignored and lanewise starts none.
  std::shared_ptr<Executor> executor{};
  // Treats subnormal numbers as zero. That is faster on some CPUs, but results may then differ
  // between architectures.
  bool flush_to_zero = false;
  // The most idle memory kept for later runs.
  size_t cache_bytes = size_t{1} << 30;
  // If false, a Session runs the graph as it is written: no rewrites, and no weights packed ahead
  // of time.
  bool optimize = true;
  // The most bytes of weights, buffers and results that are held at once. A load or a run that
  // needs more throws Error, and a Session stays usable. 0 for the machine's memory, or the
  // cgroup's limit if that is lower.
  size_t memory_limit = 0;
  // Lets a Session use Winograd's method for 3 x 3 convolutions. It is up to twice as fast, but an
  // output's rounding error scales with the largest input within 4 pixels, even outside its window.
  bool winograd = true;
  // Refuses external data that a symbolic link places outside the model's folder. A model in the
  // Hugging Face cache may still link to its own repository's blobs/.
  bool confine_external_data = false;

  // Lets the CPU's best ISA use the features that refine it, such as VNNI. They change no result.
  bool cpu_features = true;
  // Absent for DefaultPrecision().
  std::optional<Precision> precision{};
  // Asks the executor for its concurrency at each use and not just once, so that it may change from
  // run to run. Within one run the answer must stay the same, in its tasks too.
  bool concurrency_varies = false;
};

// As many as the process's CPU affinity and cgroup quota allow.
LANEWISE_API size_t DefaultThreadCount();

}  // namespace lanewise

#endif  // LANEWISE_OPTIONS_H_
