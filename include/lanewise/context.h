#ifndef LANEWISE_CONTEXT_H_
#define LANEWISE_CONTEXT_H_

#include <memory>
#include <string>
#include <vector>

#include "lanewise/options.h"

namespace lanewise {

class Device;

// What Operators and Sessions compute with. All that are made with one Context, or with its copies,
// share its ISA, its threads, its idle buffers, its memory limit, and one copy of each weight that
// they have in common. Any number of threads may use it at once.
class LANEWISE_API Context {
 public:
  explicit Context(const Options& options = {});

  Isa isa() const;
  // The features in use beyond the ISA's own: "avx512-vnni", "avx-vnni" or "dotprod".
  std::vector<std::string> cpu_features() const;
  Precision precision() const;
  size_t threads() const;
  // What counts against Options::memory_limit now.
  size_t memory_bytes() const;

  // Gives idle memory back to the system.
  void trim() const;

 private:
  friend class Operator;
  friend class Session;

  std::shared_ptr<Device> device_;
};

}  // namespace lanewise

#endif  // LANEWISE_CONTEXT_H_
