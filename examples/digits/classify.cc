// Classifies handwritten digits on each ISA of this CPU.
#include <lanewise/lanewise.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

constexpr size_t kDigits = 10;

size_t CountCorrect(std::span<const float> probabilities, std::span<const uint8_t> labels) {
  size_t correct = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const auto row = probabilities.subspan(i * kDigits, kDigits);
    if (std::ranges::max_element(row) - row.begin() == labels[i]) ++correct;
  }
  return correct;
}

double MedianMicroseconds(const lanewise::Session& session, const lanewise::NamedTensors& inputs) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  const auto deadline = Clock::now() + std::chrono::milliseconds(100);
  do {
    const auto start = Clock::now();
    session.Run(inputs);
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  } while (Clock::now() < deadline);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

bool Classify(const std::filesystem::path& folder) {
  const lanewise::NamedTensors inputs = {{"pixels", lanewise::LoadNpy(folder / "images.npy")}};
  const lanewise::Tensor labels = lanewise::LoadNpy(folder / "labels.npy");
  std::printf("Classifying %zu handwritten digits on one thread of %s\nISA chosen: %s\n\n",
              labels.size(), lanewise::CpuName().c_str(), ToString(lanewise::DefaultIsa()).c_str());
  std::printf("%-10s%10s%14s\n", "ISA", "accuracy", "time for all");
  bool accurate = true;
  for (const lanewise::Isa isa : lanewise::AvailableIsas()) {
    const lanewise::Session session(folder / "model.onnx", {.isa = isa, .threads = 1});
    const size_t correct =
        CountCorrect(session.Run(inputs)[0].values<float>(), labels.values<uint8_t>());
    const double percent =
        100.0 * static_cast<double>(correct) / static_cast<double>(labels.size());
    std::printf("%-10s%9.1f%%%11.0f us\n", ToString(isa).c_str(), percent,
                MedianMicroseconds(session, inputs));
    accurate = accurate && percent > 95;
  }
  return accurate;
}

}  // namespace

int main(int argc, char** argv) try {
  return Classify(argc > 1 ? argv[1] : "examples/digits") ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
