/* Stands in for the header that modelc writes, so that the C example can be checked unbuilt. */
#ifndef PARCELS_H
#define PARCELS_H

#include "modelc/runtime.h"

const ModelcApi *parcels_get_api(uint32_t version);

#endif
