/* Reads lines of CITY,KILOGRAMS, and prints for each its label and the probability of each class.
 * README.md says how to build it. */
#include "parcels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The classes are "early", "late" and "on time": the graph JSON lists them as `labels`. */
enum { Classes = 3, LongestLine = 256, LongestLabel = 64 };

static const DLDataType byteType = {kDLUInt, 8, 1};
static const DLDataType floatType = {kDLFloat, 32, 1};

static DLTensor tensor(void *data, DLDataType type, int64_t *shape, int32_t rank) {
  const DLTensor result = {
      .data = data, .device = {kDLCPU, 0}, .ndim = rank, .dtype = type, .shape = shape};
  return result;
}

static ModelcStatus refuse(ModelcError *error, const char *message) {
  snprintf(error->message, sizeof error->message, "%s", message);
  return MODELC_INVALID_ARGUMENT;
}

static ModelcStatus predict(const ModelcApi *api, ModelcContext *context, char *line,
                            ModelcError *error) {
  char *comma = strrchr(line, ',');
  char *end = NULL;
  float kilograms = comma ? strtof(comma + 1, &end) : 0;
  if (!comma || end == comma + 1 || strspn(end, "\r\n") != strlen(end))
    return refuse(error, "each line must be CITY,KILOGRAMS");

  /* A string tensor has one more axis, for its UTF-8 bytes. With several rows, pad the shorter
   * strings with zeros. */
  int64_t cityShape[] = {1, 1, comma - line};
  int64_t kilogramsShape[] = {1, 1};
  const DLTensor inputs[] = {tensor(line, byteType, cityShape, 3),
                             tensor(&kilograms, floatType, kilogramsShape, 2)};

  /* The model says how wide its labels are. The longest has no zero after it. */
  int64_t labelShape[2];
  ModelcStatus status = api->output_shape(context, inputs, 2, 0, labelShape, error);
  if (status != MODELC_OK)
    return status;
  if (labelShape[1] > LongestLabel)
    return refuse(error, "the model's labels are too long");

  char label[LongestLabel];
  float probabilities[Classes];
  int64_t probabilitiesShape[] = {1, Classes};
  const DLTensor outputs[] = {tensor(label, byteType, labelShape, 2),
                              tensor(probabilities, floatType, probabilitiesShape, 2)};
  status = api->run(context, inputs, 2, outputs, 2, NULL, error);
  if (status != MODELC_OK)
    return status;

  printf("%.*s", (int)labelShape[1], label);
  for (int i = 0; i < Classes; ++i)
    printf(",%.6f", probabilities[i]);
  printf("\n");
  return MODELC_OK;
}

int main(void) {
  const ModelcApi *api = parcels_get_api(MODELC_ABI_VERSION);
  if (!api) {
    fprintf(stderr, "error: parcels.so is older than parcels.h\n");
    return 1;
  }

  ModelcModel *model = NULL;
  ModelcContext *context = NULL;
  ModelcError error;
  ModelcStatus status = api->create_model(NULL, &model, &error);
  if (status == MODELC_OK)
    status = api->create_context(model, NULL, &context, &error);
  char line[LongestLine];
  while (status == MODELC_OK && fgets(line, sizeof line, stdin))
    status = predict(api, context, line, &error);
  api->release_context(context);
  api->release_model(model);
  if (status != MODELC_OK) {
    fprintf(stderr, "error: %s\n", error.message);
    return 1;
  }
  return 0;
}
