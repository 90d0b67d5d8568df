/* What a program needs of the board. Here the debugger or the emulator serves it, by semihosting.
 */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>

/* Reads on in the host's file input.raw, which stands in for a sensor. False at its end. */
bool boardRead(void *data, size_t bytes);
/* Writes to the host's standard output. */
void boardWrite(const void *data, size_t bytes);
_Noreturn void boardExit(bool succeeded);

#endif
