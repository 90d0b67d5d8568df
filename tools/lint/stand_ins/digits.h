/* Stands in for the header that modelc writes, so that the C example can be checked unbuilt. */
#ifndef DIGITS_H
#define DIGITS_H

#include "modelc/runtime.h"

const ModelcApi *digits_get_api(uint32_t version); // NOLINT(*-naming)

#endif
