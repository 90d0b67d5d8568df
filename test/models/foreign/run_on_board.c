/* Runs model.a on the tensors of input.raw; see foreign_library.cpp. */
#include "board.h"
#include "model.h"

static const ModelcApi *api;
static ModelcContext *context;
static ModelcError error;
static char *nextFree;

static void quit(const char *message) {
  boardWrite(message, __builtin_strlen(message));
  boardExit(false);
}

static void check(ModelcStatus status) {
  if (status != MODELC_OK)
    quit(error.message);
}

/* With contents that a kernel would not take for zeros. */
static void *allocate(size_t bytes) {
  char *start = nextFree;
  nextFree += (bytes + 7) / 8 * 8;
  return __builtin_memset(start, 0xff, nextFree - start);
}

static size_t bytesOf(const DLTensor *tensor) {
  int64_t bytes = (tensor->dtype.bits + 7) / 8;
  for (int i = 0; i < tensor->ndim; ++i)
    bytes *= tensor->shape[i] < 0 ? 0 : tensor->shape[i];
  return (size_t)bytes;
}

static ModelcPort portAt(ModelcSide side, size_t index) {
  ModelcPort port = {.size = sizeof port};
  check(api->describe_port(side, index, &port, &error));
  return port;
}

/* Field by field, so that the padding after a short enum is not zero. */
static DLTensor *describeAll(ModelcSide side) {
  DLTensor *tensors = allocate(api->port_count(side) * sizeof *tensors);
  for (size_t i = 0; i < api->port_count(side); ++i) {
    const ModelcPort port = portAt(side, i);
    tensors[i].device.device_type = kDLCPU;
    tensors[i].ndim = (int32_t)port.rank;
    tensors[i].dtype = port.dtype;
    tensors[i].shape = allocate(port.rank * sizeof(int64_t));
    tensors[i].strides = NULL;
    tensors[i].byte_offset = 0;
  }
  return tensors;
}

/* Fails if a run writes further below this frame than STACK_BYTES. */
static ModelcStatus runWatched(const DLTensor *inputs, const DLTensor *outputs,
                               const ModelcRunOptions *options) {
  enum { Watched = 1024, Paint = 0xa5 };
  volatile unsigned char *end = NULL;
  __asm__ volatile("mov %0, sp" : "=r"(end));
  end -= STACK_BYTES;
  for (int i = 1; i <= Watched; ++i)
    end[-i] = Paint;
  const ModelcStatus status = api->run(context, inputs, api->port_count(MODELC_INPUT), outputs,
                                       api->port_count(MODELC_OUTPUT), options, &error);
  for (int i = 1; i <= Watched; ++i)
    if (end[-i] != Paint)
      quit("the stack has overflowed");
  return status;
}

/* Writing a message takes the most stack. */
static void checkRefusal(DLTensor *inputs, const DLTensor *outputs,
                         const ModelcRunOptions *options) {
  for (int axis = 0; axis < inputs->ndim; ++axis) {
    const int64_t extent = inputs->shape[axis];
    inputs->shape[axis] = INT32_MAX;
    if (runWatched(inputs, outputs, options) != MODELC_INVALID_TENSOR)
      quit("a wrong shape was taken");
    inputs->shape[axis] = extent;
  }
}

static void runOnce(void) {
  nextFree = (char *)0x21000000;
  const size_t inputCount = api->port_count(MODELC_INPUT);
  const size_t outputCount = api->port_count(MODELC_OUTPUT);
  DLTensor *inputs = describeAll(MODELC_INPUT);
  DLTensor *outputs = describeAll(MODELC_OUTPUT);
  for (DLTensor *input = inputs; input != inputs + inputCount; ++input) {
    int64_t rank = 0;
    boardRead(&rank, sizeof rank);
    boardRead(input->shape, rank * sizeof(int64_t));
    input->data = allocate(bytesOf(input));
    boardRead(input->data, bytesOf(input));
  }
  for (size_t i = 0; i < outputCount; ++i) {
    check(api->output_shape(context, inputs, inputCount, i, outputs[i].shape, &error));
    outputs[i].data = allocate(bytesOf(&outputs[i]));
  }

  /* It is at an odd address, and must not be overrun. */
  static ModelcRunOptions options = {.size = sizeof options};
  char *workspace = (char *)allocate(MODEL_WORKSPACE_BYTES + 2) + 1;
  options.host_workspace = (ModelcWorkspace){workspace, MODEL_WORKSPACE_BYTES};
  if (inputCount > 0)
    checkRefusal(inputs, outputs, &options);
  check(runWatched(inputs, outputs, &options));
  if ((unsigned char)(workspace[-1] & workspace[MODEL_WORKSPACE_BYTES]) != 0xff)
    quit("the workspace was overrun");

  for (size_t i = 0; i < outputCount; ++i) {
    if (portAt(MODELC_OUTPUT, i).owned_by_context)
      check(api->owned_output(context, i, &outputs[i], &error));
    const int64_t rank = outputs[i].ndim;
    boardWrite(&rank, sizeof rank);
    boardWrite(outputs[i].shape, rank * sizeof(int64_t));
    boardWrite(outputs[i].data, bytesOf(&outputs[i]));
  }
}

int main(void) {
  api = model_get_api(MODELC_ABI_VERSION);
  /* Releasing gives all the static memory back. */
  for (int i = 0; i < 3; ++i) {
    ModelcModel *model = NULL;
    api->release_context(context);
    check(api->create_model(NULL, &model, &error));
    check(api->create_context(model, NULL, &context, &error));
    api->release_model(model);
  }
  int64_t runs = 0;
  boardRead(&runs, sizeof runs);
  for (; runs > 0; --runs)
    runOnce();
  return 0;
}
