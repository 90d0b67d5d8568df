/* Scores each second of features that the board reads, and prints the scores on a line. */
#include "board.h"
#include "keywords.h"

enum { Frames = 49, Coefficients = 10, Classes = 12 };

static char workspace[KEYWORDS_WORKSPACE_BYTES];
static int8_t features[Frames * Coefficients];
static int8_t scores[Classes];
static ModelcError error;

static DLTensor int8Tensor(int8_t *data, int64_t *shape, int32_t rank) {
  const DLTensor tensor = {
      .data = data, .device = {kDLCPU, 0}, .ndim = rank, .dtype = {kDLInt, 8, 1}, .shape = shape};
  return tensor;
}

/* In 256ths, with three digits each. */
static void printScores(void) {
  for (int i = 0; i < Classes; ++i) {
    const int score = scores[i] + 128;
    const char text[] = {(char)('0' + (score / 100)), (char)('0' + (score / 10 % 10)),
                         (char)('0' + (score % 10)), i + 1 < Classes ? ' ' : '\n'};
    boardWrite(text, sizeof text);
  }
}

int main(void) {
  int64_t featuresShape[] = {1, Frames, Coefficients, 1};
  int64_t scoresShape[] = {1, Classes};
  const DLTensor input = int8Tensor(features, featuresShape, 4);
  const DLTensor output = int8Tensor(scores, scoresShape, 2);
  const ModelcRunOptions options = {.size = sizeof options,
                                    .host_workspace = {workspace, sizeof workspace}};

  const ModelcApi *api = keywords_get_api(MODELC_ABI_VERSION);
  ModelcModel *model = NULL;
  ModelcContext *context = NULL;
  ModelcStatus status = api->create_model(NULL, &model, &error);
  if (status == MODELC_OK)
    status = api->create_context(model, NULL, &context, &error);
  while (status == MODELC_OK && boardRead(features, sizeof features)) {
    status = api->run(context, &input, 1, &output, 1, &options, &error);
    if (status == MODELC_OK)
      printScores();
  }
  boardWrite(error.message, __builtin_strlen(error.message));
  return status;
}
