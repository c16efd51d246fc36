/* Runs the digit classifier from C, on memory of our own. */
#include <lanewise/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  uint8_t pixels[8][8] = {{0}};
  for (int row = 0; row < 8; ++row) pixels[row][3] = pixels[row][4] = 16; /* A stroke: a 1. */
  float probabilities[10];
  const int64_t input_dims[] = {1, 64};
  const int64_t output_dims[] = {1, 10};

  lw_session* session = NULL;
  lw_tensor* input = NULL;
  lw_tensor* output = NULL;
  const int failed =
      lw_session_create(argc > 1 ? argv[1] : "examples/digits/model.onnx", NULL, &session) ||
      lw_tensor_borrow_const(LW_UINT8, input_dims, 2, pixels, sizeof pixels, &input) ||
      lw_tensor_borrow(LW_FLOAT32, output_dims, 2, probabilities, sizeof probabilities, &output) ||
      lw_session_run(session, (const lw_tensor*[]){input}, 1, &output, 1);
  lw_tensor_release(output);
  lw_tensor_release(input);
  lw_session_release(session);
  if (failed) {
    fprintf(stderr, "%s\n", lw_last_error());
    return 1;
  }
  printf("It is a 1 with probability %.3f\n", probabilities[1]);
  return probabilities[1] > 0.5f ? 0 : 1;
}
