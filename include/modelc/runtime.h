/* The C interface of every library that modelc compiles. It works from C99 and C++.
 *
 * The interface only grows: functions are appended to ModelcApi and fields to the structs that
 * start with `size`. Zero such a struct and set `size` to its sizeof; zero is always the default.
 */
#ifndef MODELC_RUNTIME_H
#define MODELC_RUNTIME_H

#include <dlpack/dlpack.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MODELC_ABI_VERSION 1

/* Later versions may add codes. Anything but MODELC_OK is a failure. */
typedef int32_t ModelcStatus;
enum {
  MODELC_OK = 0,
  MODELC_INVALID_ARGUMENT = 1,   /* A null pointer, a wrong count, a bad option. */
  MODELC_INVALID_TENSOR = 2,     /* A tensor's type, shape, device or buffer is wrong. */
  MODELC_INDEX_OUT_OF_RANGE = 3, /* The data held a bad index. The outputs mean nothing. */
  MODELC_OUT_OF_MEMORY = 4,
  MODELC_UNSUPPORTED_CPU = 5,  /* The CPU lacks instructions that the library was built for. */
  MODELC_CUDA_UNAVAILABLE = 6, /* No driver, no GPU, or no code for this GPU. */
  MODELC_CUDA_FAILED = 7,
  MODELC_STOPPED = 8,       /* The run was cancelled, timed out, or ended by a callback. */
  MODELC_PLUGIN_FAILED = 9, /* A routine that a plug-in linked in, or cuBLAS, reported an error. */
  MODELC_BAD_WEIGHTS = 10   /* The weights file is missing, cut short, or of another build. */
};

/* The last parameter of every function that can fail. It may be null, and is written only on
 * failure. */
typedef struct ModelcError {
  char message[1024];
} ModelcError;

/* Holds the weights. Any number of threads may use one at once. */
typedef struct ModelcModel ModelcModel;
/* Holds a workspace, threads and states. One thread at a time may use it; contexts run
 * concurrently. */
typedef struct ModelcContext ModelcContext;

typedef int32_t ModelcSide;
/* MODELC_STATE lists what --state keeps in the context, by the names of the model's inputs. */
enum { MODELC_INPUT = 0, MODELC_OUTPUT = 1, MODELC_STATE = 2 };

/* An input, output or state. Strings live as long as the library is loaded. */
typedef struct ModelcPort {
  size_t size;
  const char *name;
  DLDataType dtype;
  int32_t device_type; /* kDLCPU or kDLCUDA: where a buffer is used without a copy. */
  int64_t rank;
  int64_t owned_by_context; /* Not zero for an output whose shape depends on the data. */
  /* Not zero if it holds strings. It is then uint8, and along its last axis each string is UTF-8,
   * padded with zeros. */
  int64_t is_string;
} ModelcPort;

typedef struct ModelcAxis {
  size_t size;
  int64_t extent;   /* -1 if dynamic. */
  const char *text; /* "3", "batch", "2*length". Input axes with the same text must be equal. */
  int64_t min;      /* The extent lies in [min, max]. */
  int64_t max;
} ModelcAxis;

typedef struct ModelcModelOptions {
  size_t size;
  int64_t cuda_device;      /* The GPU's ordinal. */
  const char *weights_file; /* For a library that has one. Null: it lies beside the library. */
  const char *cpu_level;    /* One that the graph JSON lists. Null: that of best_cpu_level. */
} ModelcModelOptions;

typedef struct ModelcContextOptions {
  size_t size;
  int64_t threads; /* Counting the caller's. 0: what the affinity mask and cgroup quota allow. */
} ModelcContextOptions;

/* A kernel call that has just finished. */
typedef struct ModelcCall {
  size_t size;
  int64_t index;        /* Into the graph JSON's `kernels`. */
  DLDevice device;      /* Where the outputs are. */
  void *const *outputs; /* That entry's outputs, valid until the observer returns. */
  size_t output_count;
} ModelcCall;

/* Returns 0 to go on, or anything else to end the run. It must not use the running context. */
typedef int32_t (*ModelcObserver)(void *user_data, const ModelcCall *call);

/* Returns 0 to go on, or anything else to end the run. It must not use the running context. */
typedef int32_t (*ModelcPoll)(void *user_data);

/* Memory for a run's intermediate values, with any alignment and any contents. */
typedef struct ModelcWorkspace {
  void *data; /* Null: the context provides it. */
  size_t bytes;
} ModelcWorkspace;

typedef struct ModelcRunOptions {
  size_t size;
  /* A cudaStream_t or CUstream; for the default stream pass cudaStreamLegacy. With a stream, `run`
   * may return before the GPU is done, and the stream must live until the next `wait`. */
  void *cuda_stream;
  ModelcWorkspace host_workspace;
  ModelcWorkspace cuda_workspace;
  ModelcObserver observer;
  void *observer_data;

  /* Three ways to end a run with MODELC_STOPPED. The run looks at them before each kernel on the
   * CPU and each trip of a loop. */
  const volatile int32_t *cancel; /* Any thread or signal handler may make this other than 0. */
  double timeout_seconds;         /* 0: none. */
  ModelcPoll poll;                /* Called on the caller's thread after each 0.1 s of the run. */
  void *poll_data;

  /* Random operators draw the same numbers in all runs that have the same seed. */
  uint64_t seed;
} ModelcRunOptions;

/* Options may be null. Tensors come in port order and are dense and row-major. */
typedef struct ModelcApi {
  size_t size;
  uint64_t version; /* The library's MODELC_ABI_VERSION. */

  /* These need no model, so they work on any CPU and without a GPU. */
  const char *(*name)(void);
  const char *(*graph_json)(void); /* Null in WebAssembly and on a microcontroller. */
  size_t (*port_count)(ModelcSide side);
  ModelcStatus (*describe_port)(ModelcSide side, size_t index, ModelcPort *port,
                                ModelcError *error);
  ModelcStatus (*describe_axis)(ModelcSide side, size_t port_index, size_t index, ModelcAxis *axis,
                                ModelcError *error);

  /* Releasing null does nothing. A model lives on until its last context is released. */
  ModelcStatus (*create_model)(const ModelcModelOptions *options, ModelcModel **model,
                               ModelcError *error);
  void (*release_model)(ModelcModel *model);
  ModelcStatus (*create_context)(ModelcModel *model, const ModelcContextOptions *options,
                                 ModelcContext **context, ModelcError *error);
  void (*release_context)(ModelcContext *context);

  /* These two read only the inputs' types and shapes. `shape` has room for the output's rank, and
   * gets -1 where the data decides. */
  ModelcStatus (*output_shape)(ModelcContext *context, const DLTensor *inputs, size_t input_count,
                               size_t output_index, int64_t *shape, ModelcError *error);
  ModelcStatus (*workspace_size)(ModelcContext *context, const DLTensor *inputs, size_t input_count,
                                 int32_t device_type, size_t *bytes, ModelcError *error);

  /* Fills the outputs' buffers, which must not overlap each other or an input. */
  ModelcStatus (*run)(ModelcContext *context, const DLTensor *inputs, size_t input_count,
                      const DLTensor *outputs, size_t output_count, const ModelcRunOptions *options,
                      ModelcError *error);
  /* Waits for runs on the caller's stream, and reports a bad index that any of them met. */
  ModelcStatus (*wait)(ModelcContext *context, ModelcError *error);

  /* Describes an output that the context owns; `run` ignores its entry in `outputs`. The data is on
   * the host, and lasts like the shape until the context's next run. */
  ModelcStatus (*owned_output)(ModelcContext *context, size_t output_index, DLTensor *tensor,
                               ModelcError *error);

  /* Older libraries end here: check `size` before using what follows. */

  /* How much of ModelcRunOptions the library knows. */
  size_t (*run_options_size)(void);

  /* Empties the states that grow and zeroes the others. The next run may have another batch. */
  ModelcStatus (*reset_state)(ModelcContext *context, ModelcError *error);
  /* Keeps the first `length` positions of the states that grow. */
  ModelcStatus (*truncate_state)(ModelcContext *context, int64_t length, ModelcError *error);
  /* How many positions they hold; 0 if no state grows. */
  ModelcStatus (*state_length)(ModelcContext *context, int64_t *length, ModelcError *error);
  /* `shape` has room for the state's rank. */
  ModelcStatus (*state_shape)(ModelcContext *context, const char *name, int64_t *shape,
                              ModelcError *error);
  /* Copies a state into a tensor of that shape. */
  ModelcStatus (*get_state)(ModelcContext *context, const char *name, const DLTensor *tensor,
                            ModelcError *error);
  /* Replaces a state with a copy of the tensor. The next run checks that the states agree. */
  ModelcStatus (*set_state)(ModelcContext *context, const char *name, const DLTensor *tensor,
                            ModelcError *error);

  /* The name of the best of the library's CPU levels that this machine can run, or null if there is
   * none. It needs no model. */
  const char *(*best_cpu_level)(void);
} ModelcApi;

/* Pass MODELC_ABI_VERSION. Returns null if the library is older than that. */
const ModelcApi *modelc_get_api(uint32_t version);

#ifdef __cplusplus
}
#endif

#endif
