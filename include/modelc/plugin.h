/* The C interface of modelc's plug-ins. It works from C99 and C++, and needs no other header.
 *
 * A plug-in is a shared library that exports `modelc_plugin`. It may be a back end, define
 * operators and add passes. modelc calls it from one thread, while compiling; the routines that it
 * names are linked into the compiled library, and run there.
 *
 * A function that can fail returns null, or else a message that stays valid until its next call.
 * Whatever modelc passes to a function is valid until that function returns.
 */
#ifndef MODELC_PLUGIN_H
#define MODELC_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MODELC_PLUGIN_VERSION 1

/* Element types have ONNX's numbers (TensorProto.DataType); these are the usual ones. */
typedef int64_t ModelcType;
enum {
  MODELC_FLOAT32 = 1,
  MODELC_UINT8 = 2,
  MODELC_INT8 = 3,
  MODELC_INT32 = 6,
  MODELC_INT64 = 7,
  MODELC_BOOL = 9,
  MODELC_FLOAT16 = 10,
  MODELC_FLOAT64 = 11,
  MODELC_BFLOAT16 = 16
};

typedef int32_t ModelcDevice;
enum { MODELC_HOST = 0, MODELC_CUDA = 1 };

/* ---- What runs in the compiled library ---- */

/* Dense and row-major, with only its element's alignment. It may be empty. */
typedef struct ModelcTensor {
  void *data;
  const int64_t *shape;
  size_t rank;
  ModelcType type;
} ModelcTensor;

typedef struct ModelcArguments {
  const ModelcTensor *inputs;
  size_t input_count;
  const ModelcTensor *outputs;
  size_t output_count;
  int64_t threads;   /* How many the context may use. */
  void *cuda_stream; /* For work on the GPU: the CUstream to put it on. Its context is current. */
} ModelcArguments;

/* Each call in a model has a state of its own in each context. Contexts run concurrently. */
typedef struct ModelcRoutine {
  /* Optional; without it the state is `data`, which is constant and aligned for any type. */
  const char *(*create)(const void *data, size_t data_bytes, void **state);
  const char *(*run)(void *state, const ModelcArguments *arguments);
  void (*destroy)(void *state); /* Optional. */
} ModelcRoutine;

/* ---- The graph ---- */

/* An integer that may depend on the model's dynamic dimensions. Equal pointers mean equal sizes. */
typedef struct ModelcSize ModelcSize;
typedef struct ModelcNode ModelcNode;

/* A tensor of the graph. Within one call, the same tensor always has the same address. */
typedef struct ModelcValue {
  const char *name;
  ModelcType type;
  size_t rank;
  const int64_t *shape; /* -1 where it is dynamic. */
  const ModelcSize *const *extents;
  const void *data; /* Null unless it is a constant. */
  /* These two count only the nodes of the ModelcGraph at hand; being its output counts as a use. */
  const ModelcNode *producer;
  size_t use_count;
} ModelcValue;

/* One of the four pointers is set, unless `count` is 0. A single number is a list of one. */
typedef struct ModelcAttribute {
  const char *name;
  size_t count;
  const int64_t *ints;
  const double *floats;
  const char *const *strings;
  const ModelcValue *tensor;
  int32_t is_list;
} ModelcAttribute;

/* An ONNX node. Attributes that the model leaves out are not listed. */
struct ModelcNode {
  const char *name;
  const char *op_type;              /* "Conv", or with its domain, "com.acme.Twist". */
  int64_t opset;                    /* Of the default domain. */
  const ModelcValue *const *inputs; /* Null where one is omitted. */
  size_t input_count;
  const ModelcValue *const *outputs; /* Null where one is omitted or unused. */
  size_t output_count;
  const ModelcAttribute *attributes;
  size_t attribute_count;
};

/* The whole model, or a region. Each node comes after those that it reads from. */
typedef struct ModelcGraph {
  const ModelcNode *const *nodes;
  size_t node_count;
  const ModelcValue *const *inputs; /* Other than constants. */
  size_t input_count;
  const ModelcValue *const *outputs;
  size_t output_count;
} ModelcGraph;

/* ---- What a plug-in builds ---- */

/* A routine or, if `cuda_body` is set, a CUDA kernel. Fields that are not needed stay zero. */
typedef struct ModelcCode {
  /* A C identifier: the symbol of a `const ModelcRoutine`, or what to call the kernel. */
  const char *name;

  const void *data; /* Copied into the library, for the routine's `create`. */
  size_t data_bytes;
  /* Objects, archives and shared libraries to link. A relative path starts at the plug-in's folder.
   */
  const char *const *files;
  size_t file_count;
  const void *object; /* The contents of one more object file. */
  size_t object_bytes;

  /* The statements of a kernel. They see the tensors as in0, in1... and out0..., each with load(i)
   * and store(i, value); `sizes` as size0, size1...; and blockIdx.x and threadIdx.x. */
  const char *cuda_body;
  const ModelcSize *const *sizes;
  size_t size_count;
  const ModelcSize *blocks;
  int64_t threads;
} ModelcCode;

/* One call in the plan of a region. */
typedef struct ModelcStep {
  ModelcCode code;
  const ModelcValue *const *inputs;
  size_t input_count;
  const ModelcValue *const *outputs;
  size_t output_count;
  const ModelcNode *const *nodes; /* Those that it does the work of; none means the whole region. */
  size_t node_count;
} ModelcStep;

/* Each function copies what it is given. After a mistake they all do nothing and return null or 0,
 * and modelc reports it once the plug-in returns, so only a result that is read needs checking. */
typedef struct ModelcBuilder ModelcBuilder;
struct ModelcBuilder {
  const ModelcSize *(*number)(ModelcBuilder *self, int64_t value);
  /* `operation` is '+', '-', '*', '/' or '%'. Division rounds down. */
  const ModelcSize *(*combine)(ModelcBuilder *self, const ModelcSize *left, char operation,
                               const ModelcSize *right);
  const ModelcValue *(*constant)(ModelcBuilder *self, const ModelcTensor *contents);
  /* A new tensor: an output of an operator, or a temporary of a region. */
  const ModelcValue *(*tensor)(ModelcBuilder *self, ModelcType type,
                               const ModelcSize *const *extents, size_t rank);

  /* While defining an operator: its outputs, in order, and its code for a device. That code gets
   * the node's inputs, less those omitted, and these outputs. */
  void (*add_output)(ModelcBuilder *self, const ModelcValue *tensor);
  void (*implement)(ModelcBuilder *self, ModelcDevice device, const ModelcCode *code);

  /* While compiling a region. Steps run in the order they are added. */
  void (*add_step)(ModelcBuilder *self, const ModelcStep *step);

  /* In a pass. The first checks and adds a node, of which it reads all but `outputs`; an opset of 0
   * is the newest. It returns 1, and the `output_count` results. The second makes the old
   * nodes and later ones read `replacement` instead, which must have the same type and shape. */
  int32_t (*add_node)(ModelcBuilder *self, const ModelcNode *node, const ModelcValue **results);
  void (*replace)(ModelcBuilder *self, const ModelcValue *value, const ModelcValue *replacement);
};

/* ---- The plug-in ---- */

typedef struct ModelcOperator {
  const char *op_type;
  /* Called for each node of this type, whose outputs are still null. */
  const char *(*define)(void *self, const ModelcNode *node, ModelcBuilder *builder);
  /* Optional: lets the interpreter run it, with the `data` of its code for the host. */
  const ModelcRoutine *reference;
} ModelcOperator;

typedef struct ModelcPass {
  const char *name;
  const char *(*run)(void *self, const ModelcGraph *graph, ModelcBuilder *builder);
} ModelcPass;

typedef struct ModelcOption {
  const char *key;
  const char *value;
} ModelcOption;

typedef struct ModelcSetup {
  const char *triple;          /* What the library is compiled for, in LLVM's names. */
  const char *cpu;             /* Of several CPU levels, one that they all include. */
  const ModelcOption *options; /* From --backend-option, in order. */
  size_t option_count;
} ModelcSetup;

/* All but the first two fields are optional. */
typedef struct ModelcPlugin {
  uint32_t version; /* MODELC_PLUGIN_VERSION. */
  const char *name; /* For --place, --backend-option and the dump. */

  /* `*self` is passed to every other function. Without `open`, any option is an error. */
  const char *(*open)(const ModelcSetup *setup, void **self);
  void (*close)(void *self);

  /* A back end has `refuse_node` and `compile_region`. To refuse is to return the reason, and
   * whatever is refused goes to the next back end. */
  ModelcDevice device; /* Where its tensors live. */
  const char *(*refuse_node)(void *self, const ModelcNode *node);
  const char *(*refuse_region)(void *self, const ModelcGraph *region);
  const char *(*compile_region)(void *self, const ModelcGraph *region, ModelcBuilder *builder);

  const ModelcOperator *operators;
  size_t operator_count;
  const ModelcPass *passes;
  size_t pass_count;
} ModelcPlugin;

__attribute__((visibility("default"))) extern const ModelcPlugin modelc_plugin;

#ifdef __cplusplus
}
#endif

#endif
