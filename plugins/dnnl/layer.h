/* Describes one Conv, MatMul or Gemm. The oneDNN back end fills it in when compiling, and its
 * routine reads it at run time. Shapes are not here: they come with the tensors, in each run. */
#ifndef MODELC_DNNL_LAYER_H
#define MODELC_DNNL_LAYER_H

#include <stdint.h>

#define LAYER_MAX_SPATIAL_AXES 3

/* The routine's inputs are the source, the weights and perhaps a bias. */
struct Layer {
  int64_t isConvolution;
  int64_t hasConstantWeights;

  /* Of a matrix product. */
  int64_t hasTransposedWeights;

  /* Of a convolution. */
  int64_t groups;
  int64_t strides[LAYER_MAX_SPATIAL_AXES];
  int64_t gaps[LAYER_MAX_SPATIAL_AXES]; /* oneDNN counts dilations from 0. */
  int64_t padsBefore[LAYER_MAX_SPATIAL_AXES];
  int64_t padsAfter[LAYER_MAX_SPATIAL_AXES];
};

#endif
