// A host that uses a protobuf and a Highway of its own, before and after it runs the digit
// classifier. `tools/dev test-packages` builds it with other versions than lanewise's.
#include <google/protobuf/descriptor.pb.h>
#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>
#include <lanewise/c_api.h>

#include <cstdio>

static_assert(GOOGLE_PROTOBUF_VERSION >= 4000000, "lanewise's own protobuf would hide a mix-up");

namespace {

bool ProtobufWorks() {
  google::protobuf::FileDescriptorProto sent;
  sent.add_message_type()->set_name("Greeting");
  google::protobuf::FileDescriptorProto received;
  return received.ParseFromString(sent.SerializeAsString()) &&
         received.message_type(0).name() == "Greeting";
}

bool HighwayWorks() {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  const auto lanes = hwy::AllocateAligned<float>(hn::Lanes(d));
  hn::Store(hn::Sqrt(hn::Set(d, 9.0f)), d, lanes.get());
  return lanes[0] == 3 && hwy::SupportedTargets() != 0;
}

bool LanewiseWorks(const char* model) {
  uint8_t pixels[8][8] = {};
  for (auto& row : pixels) row[3] = row[4] = 16;  // A stroke: a 1.
  float probabilities[10] = {};
  const int64_t input_dims[] = {1, 64};
  const int64_t output_dims[] = {1, 10};
  lw_session* session = nullptr;
  lw_tensor* input = nullptr;
  lw_tensor* output = nullptr;
  const bool failed =
      lw_session_create(model, nullptr, &session) ||
      lw_tensor_borrow_const(LW_UINT8, input_dims, 2, pixels, sizeof pixels, &input) ||
      lw_tensor_borrow(LW_FLOAT32, output_dims, 2, probabilities, sizeof probabilities, &output) ||
      lw_session_run(session, &input, 1, &output, 1);
  if (failed) std::fprintf(stderr, "%s\n", lw_last_error());
  lw_tensor_release(output);
  lw_tensor_release(input);
  lw_session_release(session);
  return !failed && probabilities[1] > 0.5f;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !ProtobufWorks() || !HighwayWorks() || !LanewiseWorks(argv[1]) ||
      !ProtobufWorks() || !HighwayWorks()) {
    return 1;
  }
  // A host may shut its protobuf down, and lanewise's must live on.
  google::protobuf::ShutdownProtobufLibrary();
  if (!LanewiseWorks(argv[1])) return 1;
  std::printf("lanewise ran beside protobuf %d and Highway %d.%d.%d\n", GOOGLE_PROTOBUF_VERSION,
              HWY_MAJOR, HWY_MINOR, HWY_PATCH);
}
