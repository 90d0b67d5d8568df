/* run_raw INPUT OUTPUT runs the model that it is linked with, on files of bare float32, and
 * prints its CPU level. */
#include "modelc/runtime.h"

#include <stdio.h>

enum { MostAxes = 8, MostElements = 1 << 16 };

typedef struct Buffer {
  float elements[MostElements];
  int64_t shape[MostAxes];
  size_t count;
} Buffer;

static DLTensor describe(const ModelcApi *api, ModelcSide side, Buffer *buffer) {
  ModelcPort port = {.size = sizeof port};
  api->describe_port(side, 0, &port, NULL);
  buffer->count = 1;
  for (int64_t i = 0; i < port.rank; ++i) {
    ModelcAxis axis = {.size = sizeof axis};
    api->describe_axis(side, 0, i, &axis, NULL);
    buffer->count *= buffer->shape[i] = axis.extent;
  }
  return (DLTensor){
      buffer->elements, {kDLCPU, 0}, (int32_t)port.rank, port.dtype, buffer->shape, NULL, 0};
}

static int transfer(const char *path, const char *mode, Buffer *buffer) {
  FILE *file = fopen(path, mode);
  if (!file)
    return 0;
  const size_t count = *mode == 'r' ? fread(buffer->elements, sizeof(float), buffer->count, file)
                                    : fwrite(buffer->elements, sizeof(float), buffer->count, file);
  return fclose(file) == 0 && count == buffer->count;
}

int main(int argc, char **argv) {
  static Buffer x, y;
  const ModelcApi *api = modelc_get_api(MODELC_ABI_VERSION);
  const DLTensor input = describe(api, MODELC_INPUT, &x), output = describe(api, MODELC_OUTPUT, &y);
  const ModelcContextOptions options = {.size = sizeof options, .threads = 3};
  ModelcModel *model = NULL;
  ModelcContext *context = NULL;
  ModelcError error = {"cannot read or write a file"};
  if (argc == 3 && transfer(argv[1], "rb", &x) && !api->create_model(NULL, &model, &error) &&
      !api->create_context(model, &options, &context, &error) &&
      !api->run(context, &input, 1, &output, 1, NULL, &error) && transfer(argv[2], "wb", &y))
    return puts(api->best_cpu_level()) < 0;
  puts(error.message);
  return 1;
}
