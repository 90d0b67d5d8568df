/* Stands in for the header that modelc writes, so that the C example can be checked unbuilt. */
#ifndef MODEL_H
#define MODEL_H

#include "modelc/runtime.h"

const ModelcApi *model_get_api(uint32_t version); // NOLINT(*-naming)

#define MODEL_WORKSPACE_BYTES 16384

#endif
