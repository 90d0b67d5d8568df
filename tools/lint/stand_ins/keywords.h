/* Stands in for the header that modelc writes, so that the C example can be checked unbuilt. */
#ifndef KEYWORDS_H
#define KEYWORDS_H

#include "modelc/runtime.h"

const ModelcApi *keywords_get_api(uint32_t version); // NOLINT(*-naming)

#define KEYWORDS_WORKSPACE_BYTES 16384

#endif
